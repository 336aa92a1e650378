"""What a report on one task calls each of its runs."""

from pathlib import Path

from cogbench.errors import CogbenchError, listing
from cogbench.predictions import Predictions
from cogbench.publishing.row_names import with_settings
from cogbench.publishing.systems import provenance_of, system_of
from cogbench.rendering.figures import PEOPLE
from cogbench.scoring.baselines import BASELINES
from cogbench.spec.schema import TaskSpec
from cogbench.tracks import table_track


def by_name(runs: list[Predictions], given: list[str], spec: TaskSpec) -> dict[str, Predictions]:
    """Runs that would share a name are told apart by the task that they ran, by their settings, or else by a number."""
    if not runs:
        raise CogbenchError("A report needs at least one run.")
    if given and len(given) != len(runs):
        sources = listing(run.source for run in runs)
        raise CogbenchError(f"Give one name (--name) for each run, in the same order. The runs are {sources}.")
    names, tasks = given or [*map(_own_name, runs)], [run.provenance.get("task") for run in runs]
    names = [
        f"{name} on {task}" if task and names.count(name) > 1 and len(set(tasks)) > 1 else name
        for name, task in zip(names, tasks, strict=True)
    ]
    names = [
        with_settings(name, provenance_of(run), spec) if names.count(name) > 1 else name
        for name, run in zip(names, runs, strict=True)
    ]
    taken = [*names, PEOPLE, *BASELINES]
    names = [f"{name} ({number})" if taken.count(name) > 1 else name for number, name in enumerate(names, 1)]
    return dict(zip(names, runs, strict=True))


def _own_name(run: Predictions) -> str:
    system, track = system_of(run.provenance), table_track(run.provenance)
    return ", ".join(filter(None, [system, track])) if system else Path(run.source).stem
