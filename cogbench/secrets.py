"""Which of a user's parameters may be written to a record. Any other text could be a key or an address."""

import re
from typing import Any

NOT_RECORDED = "[not recorded]"

# The parameters whose text is recorded: of models, of chat templates, of requests, and of lm-eval's metadata.
_HARMLESS_NAME = re.compile(
    r"pretrained|model|(tokenizer_|code_)?revision|subfolder|peft|delta|lora_local_path|gguf_file|backend|device"
    r"|tokenizer(_backend|_mode|_path)?|(\w+_)?dtype|quantization|quant_method|load_format|attn_implementation"
    r"|rope_type|think_end_token|eos_string|batch_size|distributed_executor_backend|truncation_side"
    r"|reasoning(_effort|_format)?|effort|type|verbosity|service_tier|until|stop|order|only|quantizations"
    r"|version|config_source"
)
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w{0,39}|\d{1,7}")
_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([\w.:\[\]-]+)(?:[/?#].*)?")

_SECRET_NAME = re.compile(
    r"(?!.*(think_end|bos|eos|pad|prefix)_token)(.*[_-])?"
    r"((api)?keys?|key_id|token|secret|password|credentials?|headers?|auth|authorization)",
    re.IGNORECASE,
)
_SECRET_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=\?)\S+")


def is_secret(name: object) -> bool:
    return bool(_SECRET_NAME.fullmatch(str(name)))


def secrets_in(url: str) -> list[str]:
    return [part.partition("=")[2] or part for found in _SECRET_IN_URL.findall(url) for part in found.split("&")]


def allowed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Keep numbers, switches and the text of parameters that are known to be harmless, at any depth.

    Of a server's address, only the host is kept.
    """
    return {
        str(name) if _PLAIN_NAME.fullmatch(str(name)) else NOT_RECORDED: _allowed_value(str(name), value)
        for name, value in parameters.items()
    }


def _allowed_value(name: str, value: Any) -> Any:
    if is_secret(name):
        return NOT_RECORDED
    if isinstance(value, dict):
        return allowed(value)
    if isinstance(value, list | tuple):
        return [_allowed_value(name, item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    if not isinstance(value, str):
        return NOT_RECORDED
    if url := _URL.fullmatch(value):
        return url[1] + url[2] if name == "base_url" else NOT_RECORDED
    return value if _HARMLESS_NAME.fullmatch(name) else NOT_RECORDED
