"""Does a language model give the same distribution of appraisal ratings as a panel of people?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cogbench.errors import CogbenchError
    from cogbench.predictions import Predictions
    from cogbench.running.predict import predict
    from cogbench.survey import Survey
    from cogbench.task import Task, list_tasks, load_task

__version__ = "0.2.0"
__all__ = ["CogbenchError", "Predictions", "Survey", "Task", "list_tasks", "load_task", "predict"]

# Imported on first use, so that `cogbench --help` and lm-eval's start do not wait for pandas or torch.
_HOMES = {
    "CogbenchError": "errors",
    "Predictions": "predictions",
    "Survey": "survey",
    "Task": "task",
    "list_tasks": "task",
    "load_task": "task",
    "predict": "running.predict",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cogbench' has no attribute {name!r}")
    return getattr(import_module(f"cogbench.{_HOMES[name]}"), name)
