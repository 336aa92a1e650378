"""A bundle is two files in results/TASK: a run's Predictions, and a JSON record with their scores."""

import hashlib
import math
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from pydantic import BaseModel

from cogbench.errors import CogbenchError, listing
from cogbench.files import read_versioned, write_text
from cogbench.predictions import Predictions
from cogbench.provenance import Provenance, ShownExamples
from cogbench.publishing.systems import Track, provenance_of, track_of
from cogbench.scoring.metrics import METRICS
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.spec.schema import MethodName
from cogbench.task import Task, list_tasks, load_task

FORMAT_VERSION = 1
MAIN_BOARD = "cogapp_envent"
# How standard errors are computed: 1 counted situations alone, and 2 counts raters too.
STDERR_VERSION = 2
# Every bundle of format 1 has these. The list must not follow the registry, or a new metric would fail older bundles.
_REQUIRED = ("cramer", "cramer_stderr", "skill", "wasserstein", "mean_mae", "var_mae", "valid_rate", "failed_cells")


class Bundle(BaseModel):
    format_version: int = FORMAT_VERSION
    system: str
    task: str
    track: Track
    method: str
    scores: dict[str, float | bool | int | None]
    stderr_version: int = 1
    provenance: dict[str, Any]
    predictions_sha256: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_versioned(path, FORMAT_VERSION, cls.model_validate, "Publish the run again.")

    @property
    def record(self) -> Provenance:
        return Provenance.model_validate(self.provenance)

    def still_holds(self, key: str) -> bool:
        """Whether today's cogbench would give this key of `scores` the same meaning."""
        return self.stderr_version == STDERR_VERSION or not key.endswith("_stderr")


def board_of(task: str) -> str:
    """Tasks that differ only in the method or in their examples share a table."""
    return re.sub(f"(_fewshot|_fewshot_similar|_history)?(_({'|'.join(get_args(MethodName))}))?$", "", task)


def bundle_paths(folder: Path) -> list[Path]:
    if not (paths := sorted(folder.glob("*/*.json"))):
        raise CogbenchError(f"{folder} holds no bundle. Run this in a clone, or name the folder with --results.")
    if stray := [path for path in folder.glob("*/*.parquet") if path.with_suffix(".json") not in paths]:
        raise CogbenchError(f"{stray[0]} has no record beside it. Move it out of {folder}, and publish it from there.")
    return paths


def write_bundle(path: Path, run: Predictions, system: str) -> Path:
    """Write the Predictions and then the record. The record holds their hash, so a half-written bundle is noticed."""
    values: Any = run.values.astype(np.float32)
    task = builtin_task(run.provenance["task"])
    # Only a run of today's version of the task is known to have been asked today's questions.
    if not run.dimensions and run.provenance["task_version"] == task.spec.metadata.version:
        run = run.tied_to(task.survey)
    stored = path.with_suffix(".parquet")
    replace(run, values=values, provenance=provenance_of(run).to_dict()).save(stored, replace=True)
    write_text(path, _bundle(stored, Predictions.load(stored), system).model_dump_json(indent=1) + "\n")
    return path


def verify(path: Path) -> None:
    """Recompute a bundle from its predictions. Raise an error if it differs, or if the data is unavailable."""
    bundle = Bundle.read(path)
    fresh = _bundle(path.with_suffix(".parquet"), _stored_run(path), bundle.system)
    compared = [key for key in Bundle.model_fields if key not in ("scores", "stderr_version")]
    differing = [key for key in compared if getattr(fresh, key) != getattr(bundle, key)]
    scored = filter(bundle.still_holds, dict.fromkeys([*_REQUIRED, *bundle.scores]))
    differing += [key for key in scored if not _agree(key, fresh.scores.get(key), bundle.scores.get(key))]
    if differing:
        raise CogbenchError(f"{path} does not follow from its predictions: {listing(differing)}. Publish it again.")


def refresh(path: Path) -> None:
    """Write a bundle again from its own predictions, with today's scores and today's allow-list."""
    write_bundle(path, _stored_run(path), Bundle.read(path).system)


builtin_tasks = cache(list_tasks)


@cache
def builtin_task(name: str) -> Task:
    return load_task(name)


def task_identity(task: Task) -> dict[str, Any]:
    return {"task": task.name, "task_version": task.spec.metadata.version, "data_sha256": task.survey.fingerprint}


def check_publishable(run: Predictions, *, is_published: bool = False) -> None:
    """Refuse a run that others could not check. One that `is_published` may be of an older version of its task."""
    made, source = run.provenance, run.source
    name = str(made.get("task", ""))
    if name.startswith("cogapp_sample"):
        raise CogbenchError(f"{source} is a run of the embedded sample, which is model-labelled and no benchmark.")
    if run.partial:
        raise CogbenchError(f"{source} is a partial run. Run the whole task, without --limit or --samples.")
    if name not in builtin_tasks() or not made.get("method"):
        raise CogbenchError(f"{source} is not a run of a built-in task, so others could not check it.")
    expected = task_identity(builtin_task(name))
    if is_published and 0 < (provenance_of(run).task_version or 0) < expected["task_version"]:
        del expected["task_version"]
    elif not made.get("baseline"):
        shown = provenance_of(run).examples or ShownExamples(count=0)
        expected["prompts_sha256"] = _prompts_sha256(name, shown.count, shown.seed)
    if differing := [key for key, value in expected.items() if made.get(key) != value]:
        raise CogbenchError(f"{source} differs from today's {name} in {listing(differing)}. Run the task again.")
    if made.get("texts_seen_in_training"):
        raise CogbenchError(f"{source} is from a model that was trained on texts of {name}, so it is no test.")
    Evaluation(builtin_task(name).survey, run)


@cache
def _prompts_sha256(name: str, examples: int | None = None, seed: int | None = None) -> str:
    task = builtin_task(name).with_fewshot(examples, seed)
    return task.questionnaire.fingerprint(task.first_situations(None))


def _agree(key: str, ours: float | None, theirs: float | None) -> bool:
    """Whether two values of a score are equal, up to what can differ between machines."""
    if ours is None or theirs is None:
        return ours is theirs
    is_seeded = any(key == name + suffix for name in METRICS if METRICS[name].seeded for suffix in SUFFIXES)
    if key.endswith("_df"):
        return math.isclose(ours, theirs, rel_tol=0.05 if is_seeded else 1e-4)
    return math.isclose(ours, theirs, abs_tol=1e-3 if is_seeded else 1e-6)


def _stored_run(path: Path) -> Predictions:
    run = Predictions.load(path.with_suffix(".parquet"))
    check_publishable(run, is_published=True)
    return run


def _bundle(stored: Path, predictions: Predictions, system: str) -> Bundle:
    made = predictions.provenance
    return Bundle(
        system=system,
        task=made["task"],
        track=track_of(made),
        method=made["method"],
        scores=builtin_task(made["task"]).score(predictions),
        stderr_version=STDERR_VERSION,
        provenance=made,
        predictions_sha256=hashlib.sha256(stored.read_bytes()).hexdigest(),
    )
