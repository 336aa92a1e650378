"""A run on chosen situations, as the benchmarks time it."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cogbench import Predictions, Task
from cogbench.backends import Backend
from cogbench.running.run import Run
from cogbench.running.settings import DEFAULT_SEED, settle_settings


def run_on(task: Task, backend: Backend, situations: Sequence[int], resume_in: Path | None = None) -> Predictions:
    with TemporaryDirectory() as folder:
        settings = settle_settings(task, {}, {}, DEFAULT_SEED)
        return Run(task, backend, settings, situations, resume_in or Path(folder)).finish()


def spread(task: Task, count: int) -> list[int]:
    """So many situations from all over the corpus."""
    return [int((i + 0.5) * len(task.survey.situations) / count) for i in range(count)]


def warmed_up(task: Task, backend: Backend) -> Backend:
    """Keep one engine for every run, so that its first self-check is paid here, as loading is."""
    engines = backend.engines()
    backend.engines = lambda: engines
    run_on(task, backend, [0])
    return backend
