"""A run from Python."""

from pathlib import Path
from typing import Any

from cogbench.backends import open_backend
from cogbench.predictions import Predictions
from cogbench.running.folders import UNFINISHED, default_runs_folder
from cogbench.running.run import Run
from cogbench.running.settings import DEFAULT_SEED, settle_settings
from cogbench.task import Task, load_task


def predict(
    task: Task | str, lm: Any, limit: int | None = None, cache: str | Path | None = None, **settings: Any
) -> Predictions:
    """Run one of lm-eval's models on the first `limit` situations. `settings` are those of --gen_kwargs.

    A stopped call goes on where it was. A `cache` folder also keeps the work of a finished one.
    """
    task = task if isinstance(task, Task) else load_task(task)
    situations, folder = task.first_situations(limit), Path(cache or default_runs_folder() / UNFINISHED)
    with open_backend(lm) as backend:
        run = Run(task, backend, settle_settings(task, backend.arguments, settings, DEFAULT_SEED), situations, folder)
        predictions = run.finish()
    if not cache:
        run.forget_stored_work()
    return predictions
