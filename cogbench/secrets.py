"""Keeping keys out of results files, into which lm-eval copies --model_args as they are."""

import re
from typing import Any

_SECRET_NAME = re.compile(
    r"(?!.*(think_end|bos|eos|pad|prefix)_token)(.*[_-])?"
    r"(key|apikey|token|secret|password|credentials?|headers?|auth|authorization)",
    re.IGNORECASE,
)
_SECRET_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<=\?)\S+")
REDACTED = "[redacted]"


def redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: REDACTED if _SECRET_NAME.fullmatch(str(key)) else redacted(item) for key, item in value.items()}
    if isinstance(value, str) and re.match(r"https?://", value):
        return _SECRET_IN_URL.sub(REDACTED, value)
    return value
