"""A run's record: the key of its stored work, and its Predictions with their provenance."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from cogbench import __version__
from cogbench.fewshot import examples_record
from cogbench.files import json_hash
from cogbench.finetune.lora_info import LoraInfo
from cogbench.methods.method import Predictor
from cogbench.predictions import NOISE_COLUMN, Predictions
from cogbench.provenance import ModelRecord
from cogbench.running.journal import SituationResult
from cogbench.secrets import is_secret
from cogbench.spec.schema import Settings
from cogbench.task import Task

Results = dict[int, SituationResult]
"""By the situation's position in the survey."""


def journal_key(task: Task, model: ModelRecord, predictor: Predictor, settings: Settings) -> str:
    """Hash the model, method and settings. A stored result is reused only under the same hash."""
    spec = task.spec
    extra = {name: value for name, value in settings.extra_body.items() if not is_secret(name)}
    asking = [__version__, spec.metadata.version, spec.method, repr(spec.answers), spec.rating_label, repr(extra)]
    asking += examples_record(spec).values()
    return json_hash([model.model_sha256, model.revision, predictor.settings_in_effect(), asking])


def to_predictions(
    task: Task, model: ModelRecord, predictor: Predictor, results: Results, adapter: LoraInfo | None
) -> Predictions:
    spec, survey = task.spec, task.survey
    provenance = {
        "task": spec.task,
        "task_version": spec.metadata.version,
        "description": spec.description,
        "method": spec.method,
        **examples_record(spec),
        **asdict(model),
        "temperature": predictor.scoring_temperature,
        **predictor.settings_in_effect(),
        **predictor.findings(),
        **(adapter.provenance(survey.situations["text"].iloc[list(results)]) if adapter else {}),
        **_merged(results.values()),
        "data_sha256": survey.fingerprint,
        "texts_sha256": survey.texts_fingerprint,
        "prompts_sha256": json_hash([one.prompts_hash for one in results.values()]),
    }
    if spec.option_order:
        provenance["option_order"] = "by-dimension" if isinstance(spec.option_order, dict) else spec.option_order
    values, valid, asked, noise = (
        np.concatenate([getattr(one, name) for one in results.values()])
        for name in ("values", "valid", "asked", "noise")
    )
    rows = task.questionnaire.keys(list(results)).assign(valid=valid, asked=asked)
    return Predictions(
        scale=survey.scale,
        rows=rows.assign(**{NOISE_COLUMN: noise}) if noise.any() else rows,
        values=values,
        kind=predictor.kind,
        temperature=predictor.scoring_temperature,
        partial=len(results) < len(survey.situations),
        provenance=provenance,
        source=f"the run of {spec.task}",
    ).tied_to(survey)


def _merged(results: Iterable[SituationResult]) -> dict[str, Any]:
    """A fast path may have been given up, or a server may have changed while the run was stopped."""
    merged: dict[str, Any] = {}
    shares = defaultdict(list)
    for result in results:
        for name, value in result.report.items():
            earlier = merged.setdefault(name, value)
            if isinstance(value, str) and value not in earlier.split("; then "):
                merged[name] = f"{earlier}; then {value}"
            elif isinstance(value, float):  # A share. Each situation weighs as much as it was asked.
                shares[name].append((value, result.asked.sum()))
            elif isinstance(value, list):
                merged[name] = list(dict.fromkeys(earlier + value))
            elif isinstance(value, dict):
                merged[name] = {key: item for key, item in earlier.items() if value.get(key) == item}
    for name, pairs in shares.items():
        values, weights = np.transpose(pairs)
        merged[name] = float(f"{np.average(values, weights=weights):.4g}")
    return merged
