"""What a run's provenance says of its system: its name, its track, and whether two runs used the same model."""

from typing import Any, Literal

from cogbench.predictions import Predictions
from cogbench.provenance import Provenance, last_part
from cogbench.secrets import NOT_RECORDED
from cogbench.tracks import has_history, is_calibrated, is_few_shot

Track = Literal["baseline", "prompted", "few-shot", "fine-tuned", "calibrated", "history"]


def public(provenance: dict[str, Any]) -> dict[str, Any]:
    return Provenance.model_validate(provenance).to_dict()


def provenance_of(run: Predictions) -> Provenance:
    """A run's provenance, with the temperature that it is scored at. A user may have changed that after the run."""
    scored_at = {} if run.temperature is None or not run.provenance else {"temperature": run.temperature}
    return Provenance.model_validate(run.provenance | scored_at)


def track_of(provenance: dict[str, Any]) -> Track:
    """A system that fits several tracks is on the last of them in `Track`."""
    if has_history(provenance):
        return "history"
    if is_calibrated(provenance):
        return "calibrated"
    if provenance.get("baseline"):
        return "baseline"
    if knows_its_training(provenance) or provenance.get("trained_on") == "other-texts":
        return "fine-tuned"
    return "few-shot" if is_few_shot(provenance) else "prompted"


def knows_its_training(provenance: dict[str, Any]) -> bool:
    """Whether `cogbench train` made the model: an encoder, or a language model's adapter."""
    return provenance.get("method") == "encoder" or provenance.get("checkpoint") is not None


def system_of(provenance: dict[str, Any]) -> str | None:
    """The short name, without the owners."""
    names = names_of(Provenance.model_validate(provenance))
    return "+".join(map(last_part, names)) if names and NOT_RECORDED not in names else None


def names_of(record: Provenance) -> list[str]:
    return [name for name in (record.baseline, record.model, record.adapter) if name]


def needs_declaration(record: Provenance) -> bool:
    """Whether only its publisher can say what the model was trained on. OpenAI names a fine-tuned model `ft:...`."""
    is_own = record.local or record.adapter or not record.model or record.model.startswith("ft:")
    return bool(is_own) and record.method != "baseline" and not knows_its_training(record.to_dict())


def is_pinned(record: Provenance) -> bool:
    """Whether names and commits on the hub identify all the weights."""
    return bool(record.revision and not record.local and (record.adapter_revision or not record.adapter))


def is_same_model(a: Provenance, b: Provenance) -> bool | None:
    """Returns None if the records cannot tell. Release 0.2.0 kept only the last part of a folder or an adapter."""
    if any(getattr(a, key) != getattr(b, key) for key in ("baseline", "model", "revision", "checkpoint")):
        return False
    if differ_in(a, b, "served_model"):
        return False
    if is_pinned(a) and is_pinned(b):
        return (a.adapter, a.adapter_revision) == (b.adapter, b.adapter_revision)
    if last_part(a.adapter or "") != last_part(b.adapter or "") or differ_in(a, b, "adapter_revision"):
        return False
    if hashes := [key for key in ("model_sha256", "paths_sha256") if getattr(a, key) and getattr(b, key)]:
        return not differ_in(a, b, *hashes)
    return None if needs_declaration(a) else True


def differ_in(a: Provenance, b: Provenance, *keys: str) -> bool:
    """Whether the records differ in any of these keys. A key that one of them lacks does not count."""
    return any(len({getattr(a, key), getattr(b, key)} - {None}) > 1 for key in keys)
