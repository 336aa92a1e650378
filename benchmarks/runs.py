"""A run on chosen situations, as the benchmarks time it."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cogbench import Predictions, Task
from cogbench.backends import Backend
from cogbench.running.run import Run
from cogbench.running.settings import DEFAULT_SEED, settle_settings


def run_on(task: Task, backend: Backend, situations: Sequence[int]) -> Predictions:
    with TemporaryDirectory() as folder:
        return Run(task, backend, settle_settings(task, {}, {}, DEFAULT_SEED), situations, Path(folder)).finish()


def warmed_up(task: Task, backend: Backend) -> Backend:
    """Keep one engine for every run, so that its first self-check is paid here, as loading is."""
    engines = backend.engines()
    backend.engines = lambda: engines
    run_on(task, backend, [0])
    return backend
