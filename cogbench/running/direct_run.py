"""A run that cogbench starts itself, without lm-eval's evaluator."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cogbench.backends import open_backend
from cogbench.predictions import Predictions
from cogbench.running.folders import UNFINISHED, default_runs_folder
from cogbench.running.named_models import NamedModel
from cogbench.running.run import Run
from cogbench.running.settings import DEFAULT_SEED, settle_settings
from cogbench.task import Task


@contextmanager
def direct_run(
    task: Task, model: NamedModel, settings: dict[str, Any], limit: int | None = None, cache: str | Path | None = None
) -> Iterator[Predictions]:
    """The stored work is deleted once the block has put the Predictions to use, unless it lies in a `cache`."""
    situations, folder = task.first_situations(limit), Path(cache or default_runs_folder() / UNFINISHED)
    settle_settings(task, model.arguments, settings, DEFAULT_SEED)  # A slip is found before a model is loaded.
    with open_backend(model.load()) as backend:
        run = Run(task, backend, settle_settings(task, backend.arguments, settings, DEFAULT_SEED), situations, folder)
        predictions = run.finish()
    yield predictions
    if not cache:
        run.forget_stored_work()
