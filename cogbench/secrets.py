"""Keeping keys out of results files, into which lm-eval copies --model_args as they are."""

import re
from typing import Any

_SECRET_NAME = re.compile(
    r"(?!.*(think_end|bos|eos|pad|prefix)_token)(.*[_-])?"
    r"((api)?keys?|key_id|token|secret|password|credentials?|headers?|auth|authorization)",
    re.IGNORECASE,
)
_SECRET_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=\?)\S+")
REDACTED = "[redacted]"


def is_secret(name: object) -> bool:
    return bool(_SECRET_NAME.fullmatch(str(name)))


def secrets_in(url: str) -> list[str]:
    return [part.partition("=")[2] or part for found in _SECRET_IN_URL.findall(url) for part in found.split("&")]


def redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: REDACTED if is_secret(key) else redacted(item) for key, item in value.items()}
    if isinstance(value, str) and re.match(r"https?://", value):
        return _SECRET_IN_URL.sub(REDACTED, value)
    return value
