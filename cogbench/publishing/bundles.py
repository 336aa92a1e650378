"""A bundle is two files in results/TASK: a run's Predictions, and a JSON record with their scores."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from pydantic import BaseModel

from cogbench.errors import CogbenchError, listing
from cogbench.files import json_hash, read_text, read_versioned, write_text
from cogbench.predictions import Predictions
from cogbench.prompting.questions import prompts_hash
from cogbench.publishing.records import Track, public, system_of, track_of
from cogbench.scoring.baselines import BASELINES
from cogbench.scoring.cell_scores import CELL_METRICS
from cogbench.scoring.summary import Evaluation
from cogbench.spec.schema import MethodName
from cogbench.task import Task, list_tasks, load_task

FORMAT_VERSION = 1
_ALWAYS_SCORED = (*CELL_METRICS, "cramer_stderr", "skill", "valid_rate", "failed_cells")
# Some figures are seeded estimates, and another NumPy may draw other numbers.
_TOLERANCES = {"mean_mae": 1e-3, "var_mae": 1e-3}


class Bundle(BaseModel):
    format_version: int = FORMAT_VERSION
    system: str
    task: str
    track: Track
    method: str
    scores: dict[str, float | bool | int | None]
    provenance: dict[str, Any]
    predictions_sha256: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_versioned(path, FORMAT_VERSION, cls.model_validate, "Publish the run again.")


def board_of(task: str) -> str:
    """Tasks that differ only in the method are ranked together."""
    return re.sub(f"_({'|'.join(get_args(MethodName))})$", "", task)


def find_runs(run: Path) -> list[Path]:
    """A Predictions file, those that one of lm-eval's results files names, or all in a folder."""
    if run.suffix == ".json":
        try:
            configs = json.loads(read_text(run))["configs"].values()
            found = [run.parent / config["cogbench"]["predictions"] for config in configs if "cogbench" in config]
        except (ValueError, KeyError, TypeError):
            found = []
    else:
        found = sorted(run.rglob("*.parquet")) if run.is_dir() else [run]
    if not (found := [path for path in found if not path.exists() or Predictions.is_stored_in(path)]):
        raise CogbenchError(
            f"{run} holds no run's Predictions. Give the --output_path of lm_eval, or a file from it or from "
            "`cogbench calibrate`. A table cannot be published, since it does not say how it was made."
        )
    return found


def publish(runs: list[Predictions], folder: Path, name: str | None, *, replacing: bool) -> Iterator[Path]:
    """All the runs are checked before any is written. A task's first bundle brings the baselines with it."""
    planned: dict[Path, tuple[Predictions, str]] = {}
    for run in runs:
        _check_publishable(run)
        if not (system := name or system_of(run.provenance)):
            raise CogbenchError(f"{run.source} does not name its model. Give --name.")
        path = _path(folder, run.provenance, system)
        if path.stem.lower() in BASELINES and path.stem != run.provenance.get("baseline"):
            raise CogbenchError(f"{system} is the name of a baseline. Give another --name.")
        if path in planned:
            raise CogbenchError(f"{planned[path][0].source} and {run.source} are the same system and task. Give one.")
        if path.exists() and not replacing:
            raise CogbenchError(f"{path} exists. Give another --name, or --replace.")
        planned[path] = run, system
    for path, (run, system) in planned.items():
        yield _write(path, run, system)
        task = _task(board_of(run.provenance["task"]))
        for baseline in BASELINES:
            if not (own := _path(folder, _identity(task), baseline)).exists():
                plain = task.baseline(baseline)
                yield _write(own, replace(plain, provenance=plain.provenance | _identity(task)), baseline)


def bundle_paths(folder: Path) -> list[Path]:
    if not (paths := sorted(folder.glob("*/*.json"))):
        raise CogbenchError(f"{folder} holds no bundle. Run this in a clone, or name the folder with --results.")
    if stray := [path for path in folder.glob("*/*.parquet") if path.with_suffix(".json") not in paths]:
        raise CogbenchError(f"{stray[0]} has no record beside it. Publish it with `cogbench publish`.")
    return paths


def verify(path: Path) -> None:
    """Recompute a bundle from its predictions. Data that cannot be had is an error, like any other."""
    bundle, stored = Bundle.read(path), path.with_suffix(".parquet")
    predictions = Predictions.load(stored)
    _check_publishable(predictions)
    fresh = _bundle(stored, predictions, bundle.system)
    differing = [key for key in Bundle.model_fields if key != "scores" and getattr(fresh, key) != getattr(bundle, key)]
    # A later release may add metrics, which an older bundle lacks.
    for key in dict.fromkeys([*_ALWAYS_SCORED, *bundle.scores]):
        ours, theirs = fresh.scores.get(key), bundle.scores.get(key)
        tolerance = _TOLERANCES.get(key.removesuffix("_stderr").removesuffix("_tuned"), 1e-6)
        if ours != theirs and (ours is None or theirs is None or not math.isclose(ours, theirs, abs_tol=tolerance)):
            differing.append(key)
    if differing:
        raise CogbenchError(f"{path} does not follow from its predictions: {listing(differing)}. Publish it again.")


_builtin_tasks = cache(list_tasks)


@cache
def _task(name: str) -> Task:
    return load_task(name)


@cache
def _prompts_sha256(name: str) -> str:
    task = _task(name)
    return json_hash([prompts_hash(task.questionnaire.about(i)) for i in task.first_situations(None)])


def _identity(task: Task) -> dict[str, Any]:
    return {"task": task.name, "task_version": task.spec.metadata.version, "data_sha256": task.survey.fingerprint}


def _check_publishable(run: Predictions) -> None:
    made, source = run.provenance, run.source
    name = str(made.get("task", ""))
    if name.startswith("cogapp_sample"):
        raise CogbenchError(f"{source} is a run of the embedded sample, which is model-labelled and no benchmark.")
    if run.partial:
        raise CogbenchError(f"{source} is a partial run. Run the whole task, without --limit or --samples.")
    if name not in _builtin_tasks() or "method" not in made:
        raise CogbenchError(f"{source} is not a run of a built-in task, so others could not check it.")
    expected = _identity(_task(name))
    if "baseline" not in made:
        expected["prompts_sha256"] = _prompts_sha256(name)
    if differing := [key for key, value in expected.items() if made.get(key) != value]:
        raise CogbenchError(f"{source} differs from today's {name} in {listing(differing)}. Run the task again.")
    if made.get("texts_seen_in_training"):
        raise CogbenchError(f"{source} is from an encoder that was trained on texts of {name}, so it is no test.")
    Evaluation(_task(name).survey, run)


def _path(folder: Path, provenance: dict[str, Any], system: str) -> Path:
    stem = re.sub(r"[^\w.+-]+", "-", system).strip("-.")[:100] or "system"
    return folder / provenance["task"] / f"{stem}{'-calibrated' * ('calibration' in provenance)}.json"


def _write(path: Path, run: Predictions, system: str) -> Path:
    """The record comes last and holds the other file's hash, so half a bundle never passes for a whole one."""
    values: Any = run.values.astype(np.float32)
    replace(run, values=values, provenance=public(run.provenance)).save(stored := path.with_suffix(".parquet"))
    write_text(path, _bundle(stored, Predictions.load(stored), system).model_dump_json(indent=1) + "\n")
    return path


def _bundle(stored: Path, predictions: Predictions, system: str) -> Bundle:
    made = predictions.provenance
    return Bundle(
        system=system,
        task=made["task"],
        track=track_of(made),
        method=made["method"],
        scores=_task(made["task"]).score(predictions),
        provenance=made,
        predictions_sha256=hashlib.sha256(stored.read_bytes()).hexdigest(),
    )
