"""What a row of the leaderboard opens to: its model, revision, settings and training data, in plain words."""

from cogbench.provenance import Provenance
from cogbench.publishing.changed_settings import described, settings_of
from cogbench.publishing.repeating import LOADERS, SERVERS
from cogbench.spec.schema import TaskSpec

_BASELINES = {
    "uniform": "None: every answer is equally likely.",
    "majority": "None: every text gets the dimension's most frequent rating.",
    "prior": "None: every text gets the dimension's overall distribution.",
}
_TRAINING_TASKS = {"envent_writers": "the writers' own ratings in crowd-enVent"}
_EXAMPLES = {
    "training": "Its prompts showed ratings of the corpus's training texts.",
    "task": "Its prompts showed ratings of the task's other situations.",
    "rater": "Its prompts showed each rater's own answers about other situations.",
}


def details_of(record: Provenance, spec: TaskSpec) -> dict[str, str]:
    """Each fact under its heading. One that does not apply is left out."""
    details = {
        "Model": _model(record),
        "Revision": None if record.baseline else _revision(record),
        "Settings": None if record.baseline else _settings(record, spec),
        "Training data": " ".join(filter(None, [_training_data(record), _examples(record), _calibration(record)])),
        "Run with": _software(record),
    }
    return {heading: text for heading, text in details.items() if text}


def _model(record: Provenance) -> str:
    if record.baseline:
        return _BASELINES.get(record.baseline, record.baseline)
    parts = [record.model or "Not named"]
    if record.adapter:
        parts.append(f"with the adapter {record.adapter}")
    if record.checkpoint and record.checkpoint.recipe and record.checkpoint.recipe.encoder:
        parts.append(f"fine-tuned from {' and '.join(record.checkpoint.recipe.encoder_names)}")
    if record.served_model not in (None, record.model):
        parts.append(f"served as {record.served_model}")
    return ", ".join(parts)


def _revision(record: Provenance) -> str:
    missing = "None: the weights are local" if record.local else "Not recorded"
    return (record.revision or missing) + f", adapter {record.adapter_revision}" * bool(record.adapter_revision)


def _settings(record: Provenance, spec: TaskSpec) -> str:
    main = {name: getattr(record, name) for name in ("method", "temperature", "samples", "seed", "dtype")}
    stated = {name: value for name, value in main.items() if value is not None}
    return ", ".join(described(stated | settings_of(record, spec)))


def _training_data(record: Provenance) -> str:
    if record.baseline:
        return "None." if record.baseline == "uniform" else "This task's own ratings, pooled over its texts."
    if record.checkpoint and (data := record.checkpoint.data) and data.task:
        source = _TRAINING_TASKS.get(data.task, f"the ratings of {data.task}")
        return f"{data.train:,} examples from {source}." if data.train else f"From {source}."
    if record.training_data:
        return f"As its publisher declares: {record.training_data.rstrip('.')}."
    return "No ratings, as its publisher declares." if record.trained_on else "No training on ratings is declared."


def _examples(record: Provenance) -> str | None:
    return _EXAMPLES.get(str(record.examples and record.examples.source))


def _calibration(record: Provenance) -> str | None:
    if record.calibration is None:
        return None
    fitted_on = record.calibration.fitted_on
    learnt = f"Its calibrator has learnt from the ratings of {(fitted_on and fitted_on.task) or record.task}"
    return learnt + ", and knows each rater's answers about other situations" * bool(record.calibration.history) + "."


def _software(record: Provenance) -> str:
    backend = record.backend and (LOADERS | SERVERS).get(record.backend, record.backend)
    where = " on ".join(filter(None, [backend, record.device]))
    return ", ".join(filter(None, [where, *(f"{name} {version}" for name, version in (record.versions or {}).items())]))
