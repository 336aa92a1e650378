"""Which of people's ratings a run was given, in its prompts or afterwards. That decides its track."""

from typing import Any

Record = dict[str, Any]

# A table has no record, so its `track` column has one of these names, which stands for so much of one.
_TABLE_TRACKS: dict[str, Record] = {
    "calibrated history": {"calibration": {"history": True}},
    "history": {"examples": {"source": "rater"}},
    "calibrated": {"calibration": {}},
    "few-shot": {"examples": {}},
}


def is_calibrated(provenance: Record) -> bool:
    return provenance.get("calibration") is not None


def has_history(provenance: Record) -> bool:
    """Whether the system was told how each rater answered other situations."""
    calibration, examples = (provenance.get(key) or {} for key in ("calibration", "examples"))
    return bool(calibration.get("history")) or examples.get("source") == "rater"


def is_few_shot(provenance: Record) -> bool:
    return (examples := provenance.get("examples")) is not None and examples.get("source") != "rater"


def shows_task_ratings(provenance: Record) -> bool:
    """Whether the prompts may have held ratings of the task's own situations."""
    return (examples := provenance.get("examples")) is not None and examples.get("source") != "training"


def table_track(provenance: Record) -> str:
    """For the `track` column of a table. It is empty for a system that was given no ratings."""
    if has_history(provenance):
        return "calibrated history" if is_calibrated(provenance) else "history"
    if is_calibrated(provenance):
        return "calibrated"
    return "few-shot" if is_few_shot(provenance) else ""


def record_of_table(tracks: set[str]) -> Record:
    """What the values in a table's `track` column say of how it was made."""
    return next((dict(record) for name, record in _TABLE_TRACKS.items() if name in tracks), {})
