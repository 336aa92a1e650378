"""What may be told of a run: its system, its track, and its provenance without keys or local paths."""

import hashlib
import re
from pathlib import PureWindowsPath
from typing import Any, Literal

from cogbench.secrets import redacted

Track = Literal["baseline", "prompted", "fine-tuned", "calibrated"]

_LOCAL_PATH = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]|file:")
_LOAD_THEIR_OWN_WEIGHTS = ("HFLM", "VLLM", "EncoderLM")


def track_of(provenance: dict[str, Any]) -> Track:
    if "calibration" in provenance:
        return "calibrated"
    if "baseline" in provenance:
        return "baseline"
    return "fine-tuned" if provenance.get("method") == "encoder" else "prompted"


def system_of(provenance: dict[str, Any]) -> str | None:
    record = public(provenance)
    parts = [_last_part(record[key]) for key in ("baseline", "model", "adapter") if record.get(key)]
    return "+".join(parts) or None


def public(provenance: dict[str, Any]) -> dict[str, Any]:
    record = _without_paths(redacted(provenance))
    # A hub model has a revision. Without one, "runs/best" is a folder, though it looks like a name.
    if record.get("backend") in _LOAD_THEIR_OWN_WEIGHTS and record.get("model") and not record.get("revision"):
        record["model"] = _last_part(record["model"])
    if record.get("adapter"):
        record["adapter"] = _last_part(record["adapter"])
    if (fitted_on := record.get("calibration", {}).get("fitted_on", {})).get("model"):
        fitted_on["model"] = _last_part(fitted_on["model"])
    if template := provenance.get("chat_template"):
        del record["chat_template"]
        record["chat_template_sha256"] = hashlib.sha256(template.encode()).hexdigest()
    return dict(record)


def _last_part(name: str) -> str:
    return PureWindowsPath(name).name if re.fullmatch(r"[^<>]*", name) else name


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_without_paths, value)]
    return _last_part(value) if isinstance(value, str) and _LOCAL_PATH.match(value) else value
