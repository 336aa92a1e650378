"""Which of a user's parameters may be written to a record. Any other text could be a key or an address."""

import re
from typing import Any

NOT_RECORDED = "[not recorded]"

# The parameters whose text is recorded: of models, of chat templates, of requests, and of lm-eval's metadata.
_HARMLESS_NAME = re.compile(
    r"pretrained|model|(tokenizer_|code_)?revision|subfolder|peft|delta|lora_local_path|gguf_file|backend|device"
    r"|tokenizer(_backend|_mode|_path)?|(\w+_)?dtype|quantization|quant_method|load_format|attn_implementation"
    r"|rope_type|think_end_token|eos_string|batch_size|distributed_executor_backend|truncation_side"
    r"|reasoning(_effort|_format)?|verbosity|service_tier|until|stop|config_source"
)
# The parameters that hold others, and the names within each that are harmless only there.
_CONTAINERS = {
    **dict.fromkeys(("extra_body", "hf_overrides", "text_config", "quantization_config", "logit_bias"), ()),
    **dict.fromkeys(("chat_template_args", "chat_template_kwargs", "model_kwargs", "compilation_config"), ()),
    **dict.fromkeys(("thinking", "response_format", "rope_scaling", "rope_parameters"), ("type",)),
    **dict.fromkeys(("reasoning", "output_config"), ("effort",)),
    "provider": ("order", "only", "quantizations"),
}
_VERSION = re.compile(r"v?\d[\d.]{0,15}")
# A number as long as this may be a telephone's or an account's.
_LONG_NUMBER = 10**7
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


def allowed(parameters: dict[str, Any], container: str = "") -> dict[str, Any]:
    """Keep switches, short numbers, and the text of parameters that are known to be harmless.

    Of a server's address, only the host is kept.
    """
    return {
        str(name) if _PLAIN_NAME.fullmatch(str(name)) else NOT_RECORDED: _allowed_value(str(name), value, container)
        for name, value in parameters.items()
    }


def _allowed_value(name: str, value: Any, container: str) -> Any:
    if is_secret(name):
        return NOT_RECORDED
    if isinstance(value, dict):
        return allowed(value, name) if name in _CONTAINERS or not value else NOT_RECORDED
    if isinstance(value, list | tuple):
        return [_allowed_value(name, item, container) for item in value]
    if value is None or isinstance(value, int | float):
        return value if not isinstance(value, int) or abs(value) < _LONG_NUMBER or name == "seed" else NOT_RECORDED
    if not isinstance(value, str):
        return NOT_RECORDED
    if url := _URL.fullmatch(value):
        return url[1] + url[2] if name == "base_url" else NOT_RECORDED
    is_known = _HARMLESS_NAME.fullmatch(name) or name in _CONTAINERS.get(container, ())
    return value if is_known or (name == "version" and _VERSION.fullmatch(value)) else NOT_RECORDED
