"""Publishing runs: choose the bundle that each is written to, and record what its model was trained on."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from cogbench.errors import CogbenchError, listing
from cogbench.predictions import Predictions
from cogbench.provenance import Provenance
from cogbench.publishing.bundles import Bundle, board_of, builtin_task, check_publishable, task_identity, write_bundle
from cogbench.publishing.changed_settings import described, settings_of
from cogbench.publishing.systems import (
    differ_in,
    is_same_model,
    knows_its_training,
    needs_declaration,
    provenance_of,
    system_of,
)
from cogbench.run_files import find_runs
from cogbench.scoring.baselines import BASELINES
from cogbench.secrets import NOT_RECORDED
from cogbench.tracks import table_track

Declaration = dict[str, str]
"""A provenance's `trained_on` and `training_data`."""

_LONGEST_STEM = 100
# Two runs of one model differ by this much between machines.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Submission:
    run: Predictions
    system: str
    path: Path

    def declaring(self, answer: Declaration) -> Self:
        provenance = self.run.provenance | {"training_data": None} | answer
        return replace(self, run=replace(self.run, provenance=provenance))


def stored_runs(path: Path) -> list[Predictions]:
    found = find_runs(path)
    if any(one.exists() and not Predictions.is_stored_in(one) for one in found):
        raise CogbenchError(
            f"{path} holds no run's Predictions. Give the --output_path of lm_eval, or a file from it or from "
            "`cogbench calibrate`. A table cannot be published, since it does not say how it was made."
        )
    return [Predictions.load(one) for one in found]


def plan(runs: list[Predictions], folder: Path, name: str | None, *, replacing: bool) -> list[Submission]:
    """Check all the runs and give each its bundle. Nothing is written yet."""
    planned: list[Submission] = []
    for run in runs:
        check_publishable(run)
        _check_shapes(run)
        if not (system := name or system_of(run.provenance)):
            raise CogbenchError(f"{run.source} does not name its model. Give --name.")
        if _stem(system).lower() in BASELINES and system != run.provenance.get("baseline"):
            raise CogbenchError(f"{system} is the name of a baseline. Give another --name.")
        if twins := [other.run.source for other in planned if _is_same_system(run, other.run)]:
            raise CogbenchError(f"{twins[0]} and {run.source} are the same system and task. Give one.")
        place = folder / run.provenance["task"]
        if own := _own_bundle(run, place, name):
            _check_replaceable(own, runs, replacing=replacing)
            planned.append(Submission(run, Bundle.read(own).system, own))
        else:
            taken = [*place.glob("*.*"), *(other.path for other in planned if other.path.parent == place)]
            planned.append(Submission(run, system, place / f"{_free_stem(run, system, taken)}.json"))
        if sum(other.path == planned[-1].path for other in planned) > 1:
            raise CogbenchError(f"Two of the runs would replace {planned[-1].path}. Give one.")
    return planned


def declared(
    planned: list[Submission], folder: Path, given: Declaration | None, ask: Callable[[str, str], Declaration]
) -> list[Submission]:
    """Add what each model was trained on: `given`, or else `ask(model, tasks)` where the run does not tell."""
    unknown = [one for one in planned if not knows_its_training(one.run.provenance)]
    models = _by_model([one for one in unknown if one.run.provenance["method"] != "baseline"])
    if given and "training_data" in given and len(models) > 1:
        raise CogbenchError("--trained-on other-texts describes one model, and these are several. Publish them apart.")
    # A model that was declared fine-tuned must not pass for a prompted one the next time.
    published = [Bundle.read(path).record for path in folder.glob("*/*.json")]
    fine_tuned = [record for record in published if record.trained_on == "other-texts"]
    answered: dict[Path, Submission] = {}
    for own in models:
        record = provenance_of(own[0].run)
        is_in_doubt = needs_declaration(record) or any(is_same_model(record, other) for other in fine_tuned)
        answer = given
        if not given and is_in_doubt and not all(one.run.provenance.get("trained_on") for one in own):
            answer = ask(own[0].system, listing(dict.fromkeys(one.run.provenance["task"] for one in own)))
        if answer:
            answered |= {one.path: one.declaring(answer) for one in own}
    return [answered.get(one.path, one) for one in planned]


def publish(planned: list[Submission], folder: Path) -> Iterator[Path]:
    """Write the bundles, and those of the task's baselines if they are missing."""
    for one in planned:
        yield write_bundle(one.path, one.run, one.system)
        task = builtin_task(board_of(one.run.provenance["task"]))
        for baseline in BASELINES:
            path = folder / task.name / f"{baseline}.json"
            if not path.exists() and not _is_published_from(path, [other.run for other in planned]):
                plain = task.baseline(baseline)
                yield write_bundle(path, replace(plain, provenance=plain.provenance | task_identity(task)), baseline)


def _by_model(submissions: list[Submission]) -> list[list[Submission]]:
    groups: list[list[Submission]] = []
    for one in submissions:
        record = provenance_of(one.run)
        if same := [group for group in groups if is_same_model(record, provenance_of(group[0].run)) is not False]:
            same[0].append(one)
        else:
            groups.append([one])
    return groups


def _check_shapes(run: Predictions) -> None:
    """Refuse a setting that the record cannot hold, because the leaderboard's row would not show it."""
    kept = provenance_of(run).to_dict()
    if lost := [key for key in Provenance.model_fields if run.provenance.get(key) and key not in kept]:
        raise CogbenchError(f"The provenance of {run.source} has {listing(lost)} in an unknown form. Run it again.")


def _check_replaceable(path: Path, runs: list[Predictions], *, replacing: bool) -> None:
    if _is_published_from(path, runs):
        raise CogbenchError(
            f"{path.with_suffix('.parquet')} is published already, and would be written over. To score it again, "
            "run `cogbench leaderboard --refresh`. To publish it again, give a copy."
        )
    if not replacing:
        raise CogbenchError(f"{path} exists, and is this system with the same settings. To replace it, add --replace.")


def _is_published_from(path: Path, runs: list[Predictions]) -> bool:
    stored = path.with_suffix(".parquet")
    return stored.exists() and any(Path(run.source).exists() and stored.samefile(run.source) for run in runs)


def _own_bundle(run: Predictions, place: Path, name: str | None) -> Path | None:
    """The published bundle of this system, if any. Under another --name it gets a new one, as for a second seed."""
    record, found = provenance_of(run), {}
    for path in sorted(place.glob("*.json")):
        bundle = Bundle.read(path)
        may_be_own = name in (None, bundle.system) and is_same_model(record, bundle.record) is not False
        if may_be_own and _is_same_system(run, Predictions.load(path.with_suffix(".parquet"))):
            found[bundle.system] = path
    if own := found.get(system_of(run.provenance) or ""):
        return own
    if len(found) > 1:
        raise CogbenchError(f"{run.source} is published as {listing(found)}. Say which is meant with --name.")
    return next(iter(found.values()), None)


def _is_same_system(run: Predictions, other: Predictions) -> bool:
    """Whether the model, settings and task are the same. If the records cannot tell, the predictions are compared."""
    a, b = provenance_of(run), provenance_of(other)
    if a.task != b.task or table_track(run.provenance) != table_track(other.provenance):
        return False
    ours, theirs = (settings_of(record, builtin_task(str(a.task)).spec) for record in (a, b))
    # Asking for the precision that the other run had anyway is no difference.
    if not differ_in(a, b, "dtype"):
        ours["dtype"] = theirs["dtype"] = None
    same_model = is_same_model(a, b)
    if same_model is False or ours != theirs or differ_in(a, b, "chat_template_sha256"):
        return False
    if same_model and NOT_RECORDED not in json.dumps([ours, a.model]):
        return True
    return run.values.shape == other.values.shape and np.allclose(run.values, other.values, atol=_ROUNDING)


def _free_stem(run: Predictions, system: str, taken: list[Path]) -> str:
    """The system's name and settings, numbered if another bundle has them. Some file systems ignore letter case."""
    record = provenance_of(run)
    settings = described(settings_of(record, builtin_task(str(record.task)).spec))
    stem = _stem(" ".join([system, *settings])) + "-calibrated" * (record.calibration is not None)
    stem += "-history" * bool(record.calibration and record.calibration.history)
    used = {unicodedata.normalize("NFC", path.stem).casefold() for path in taken}
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(one for one in candidates if one.casefold() not in used)


def _stem(name: str) -> str:
    plain = re.sub(r"[^\w.+-]+", "-", unicodedata.normalize("NFC", name))
    return plain.encode()[:_LONGEST_STEM].decode(errors="ignore").strip("-.") or "system"
