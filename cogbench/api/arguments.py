"""What the functions accept as a task and as a run."""

from pathlib import Path

from cogbench.predictions import Predictions
from cogbench.run_files import runs_on
from cogbench.scoring.baselines import BASELINES
from cogbench.task import RunLike, Task, load_task

TaskLike = Task | str | Path


def as_task(task: TaskLike) -> Task:
    return task if isinstance(task, Task) else load_task(task)


def as_runs(task: Task, run: RunLike, *, reworded: bool, encoding: str = "utf-8") -> list[Predictions]:
    """All the task's runs in an output folder, or else the one run."""
    found = runs_on(task.name, Path(run)) if isinstance(run, str | Path) and run not in BASELINES else [run]
    return [task.read_predictions(one, encoding, reworded=reworded) for one in found]
