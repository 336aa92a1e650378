"""What the functions accept as a task and as a run."""

from pathlib import Path

from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.run_files import runs_on
from cogbench.scoring.baselines import BASELINES
from cogbench.spec.groups import task_paths
from cogbench.task import RunLike, Task, load_task

TaskLike = Task | str | Path


def as_task(task: TaskLike) -> Task:
    return task if isinstance(task, Task) else load_task(task)


def as_tasks(given: TaskLike | list[TaskLike] | tuple[TaskLike, ...]) -> list[Task]:
    """A group stands for its tasks. A task that comes twice is taken once."""
    tasks: dict[str, Task] = {}
    for one in given if isinstance(given, list | tuple) else [given]:
        for task in [one] if isinstance(one, Task) else map(load_task, task_paths(one)):
            if (first := tasks.setdefault(task.name, task)).path.resolve() != task.path.resolve():
                raise CogbenchError(f"{first.path} and {task.path} are both called {task.name}. Rename one.")
    if not tasks:
        raise CogbenchError("Name at least one task.")
    return list(tasks.values())


def as_runs(task: Task, run: RunLike, *, reworded: bool, encoding: str = "utf-8") -> list[Predictions]:
    """All the task's runs in an output folder, or else the one run."""
    found = runs_on(task.name, Path(run)) if isinstance(run, str | Path) and run not in BASELINES else [run]
    return [task.read_predictions(one, encoding, reworded=reworded) for one in found]
