"""Sorting the runs of a report on several tasks: which task each is of, and which are of the same system."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cogbench.errors import CogbenchError, listing
from cogbench.predictions import Predictions
from cogbench.provenance import Provenance
from cogbench.publishing.bundles import board_of
from cogbench.publishing.row_names import with_settings
from cogbench.publishing.systems import is_same_model, provenance_of, system_of, track_of
from cogbench.run_files import find_runs
from cogbench.scoring.alignment import align
from cogbench.scoring.baselines import BASELINES
from cogbench.task import RunLike, Task


@dataclass
class System:
    """A row of the report. `record` is None if its runs do not say which model made them. `runs` are by task."""

    name: str
    track: str | None
    record: Provenance | None
    runs: list[tuple[Task, Predictions]] = field(default_factory=list)

    def is_same(self, other: "System") -> bool:
        if not (self.record and other.record) or (self.name, self.track) != (other.name, other.track):
            return False
        return is_same_model(self.record, other.record) is not False

    def drop_trials(self) -> list[str]:
        """An output folder often holds a first try with --limit. Returns the tasks that had one."""
        whole = {task for task, run in self.runs if not run.partial}
        trials = [task.name for task, run in self.runs if run.partial and task in whole]
        self.runs = [(task, run) for task, run in self.runs if not (run.partial and task in whole)]
        return list(dict.fromkeys(trials))

    def check_one_run_each(self) -> None:
        for task, count in Counter(task for task, _ in self.runs).items():
            if count > 1:
                problem = (
                    f"There are {count} runs of {self.name} on {task.name}. Give only one of them, or the "
                    "results_DATE.json of the lm-eval command whose runs you want:"
                )
                raise CogbenchError("\n  ".join([problem, *(run.source for own, run in self.runs if own is task)]))


@dataclass(frozen=True)
class Lineup:
    """The `tasks` that have a run, the `systems`, and `notes` on what was left out."""

    tasks: list[Task]
    systems: list[System]
    notes: list[str]


def line_up(
    tasks: list[Task], given: Sequence[RunLike], names: Sequence[str], *, reworded: bool, encoding: str
) -> Lineup:
    runs: list[tuple[Task, Predictions]] = []
    left_out: list[str] = []
    for source in given:
        if isinstance(source, str) and source in BASELINES:
            runs += [(task, task.baseline(source)) for task in tasks]
            continue
        is_named_alone = not isinstance(source, str | Path) or find_runs(Path(source)) == [Path(source)]
        for run in _opened(source):
            of_task = str(run.provenance.get("task", "")) if isinstance(run, Predictions) else ""
            if task := column_for(of_task, tasks):
                runs.append((task, task.read_predictions(run, reworded=reworded)))
            elif is_named_alone:
                runs.append(_on_the_task_that_fits(run, tasks, reworded=reworded, encoding=encoding))
            else:
                left_out.append(of_task or "no recorded task")
    others = listing(dict.fromkeys(left_out), 30)
    if not runs:
        found = f" The runs are of {others}." * bool(others)
        raise CogbenchError(f"A report needs at least one run of {listing(task.name for task in tasks)}.{found}")
    shown = [task for task in tasks if any(own is task for own, _ in runs)]
    notes = [f"Runs of other tasks are left out: {others}."] * bool(others)
    if without := [task.name for task in tasks if task not in shown]:
        notes.append(f"There is no run of {listing(without, 30)}.")
    # Every table has the baselines anyway.
    systems = _systems([pair for pair in runs if not pair[1].provenance.get("baseline")], names)
    for system in systems:
        if trials := system.drop_trials():
            notes.append(f"Partial runs of {system.name} are left out where it has a whole one: {listing(trials, 30)}.")
        system.check_one_run_each()
    return Lineup(shown, systems, notes)


def column_for(name: str, tasks: list[Task]) -> Task | None:
    """The task under which a result on the task `name` stands: itself, or else the one whose method it changes."""
    return next((task for wanted in (name, board_of(name)) for task in tasks if task.name == wanted), None)


def _opened(source: RunLike) -> list[RunLike]:
    """A table stays unread, since it can be read only as the answer to a task."""
    if not isinstance(source, str | Path):
        return [source]
    return [Predictions.load(path) if Predictions.is_stored_in(path) else path for path in find_runs(Path(source))]


def _on_the_task_that_fits(
    run: RunLike, tasks: list[Task], *, reworded: bool, encoding: str
) -> tuple[Task, Predictions]:
    fits = []
    reasons: dict[str, str] = {}
    for task in tasks:
        try:
            predictions = task.read_predictions(run, encoding, reworded=reworded)
            align(task.survey, predictions)
            fits.append((task, predictions))
        except CogbenchError as error:
            reasons.setdefault(str(error), task.name)
    if not fits:
        lines = [f"{name}: {reason}" for reason, name in reasons.items()]
        raise CogbenchError("\n  ".join(["A run fits none of the tasks.", *lines]))
    if len(fits) > 1:
        raise CogbenchError(
            f"{fits[0][1].source} does not say which of these tasks it is a run of: "
            f"{listing(task.name for task, _ in fits)}. Name only one of them."
        )
    return fits[0]


def _systems(runs: list[tuple[Task, Predictions]], names: Sequence[str]) -> list[System]:
    systems: list[System] = []
    for task, run in runs:
        own = _system_of(task, run)
        if not (same := next(filter(own.is_same, systems), None)):
            systems.append(same := own)
        same.runs.append((task, run))
    systems = _renamed(systems, names) if names else systems
    _tell_apart(systems)
    return systems


def _system_of(task: Task, run: Predictions) -> System:
    made, record = run.provenance, provenance_of(run)
    model = system_of(made)
    name = with_settings(model or Path(run.source).stem, record, task.spec)
    return System(name, track_of(made) if made else None, record if model else None)


def _renamed(systems: list[System], names: Sequence[str]) -> list[System]:
    """Systems that get the same name become one row, as do one system's CSVs for several tasks."""
    if len(names) != len(systems):
        raise CogbenchError(
            "Give one name (--name) for each system, in the same order. "
            f"The systems are {listing((system.name for system in systems), 30)}."
        )
    joined: dict[tuple[str, str | None], System] = {}
    for name, system in zip(names, systems, strict=True):
        joined.setdefault((name, system.track), System(name, system.track, system.record)).runs += system.runs
    return list(joined.values())


def _tell_apart(systems: list[System]) -> None:
    names = [system.name for system in systems]
    for system in systems:
        namesakes = [other.track for other, name in zip(systems, names, strict=True) if name == system.name]
        if len(set(namesakes)) > 1 and system.track not in (None, "prompted"):
            system.name += f", {system.track}"
    taken = Counter([*(system.name for system in systems), *BASELINES])
    for number, system in enumerate(systems, 1):
        system.name += f" ({number})" * (taken[system.name] > 1)
