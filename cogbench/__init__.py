"""Does a language model give the same distribution of appraisal ratings as a panel of people?

`predict` runs a model on a task, and `score` holds the result against the task's raters. `compare` tests two runs,
`calibrate` corrects one, and `report` writes a page. `list_tasks` and `load_task` show what there is to run.
Bad input raises a `CogbenchError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cogbench.api.analysing import calibrate, compare, score
    from cogbench.api.predicting import predict
    from cogbench.api.reporting import report
    from cogbench.errors import CogbenchError
    from cogbench.predictions import Predictions
    from cogbench.survey import Survey
    from cogbench.task import Task, list_tasks, load_task

__version__ = "0.3.0"
__all__ = [
    "CogbenchError", "Predictions", "Survey", "Task",
    "calibrate", "compare", "list_tasks", "load_task", "predict", "report", "score",
]  # fmt: skip

# Imported on first use, so that `cogbench --help` and lm-eval's start do not wait for pandas or torch.
_HOMES = {
    "api.analysing": ("calibrate", "compare", "score"),
    "api.predicting": ("predict",),
    "api.reporting": ("report",),
    "errors": ("CogbenchError",),
    "predictions": ("Predictions",),
    "survey": ("Survey",),
    "task": ("Task", "list_tasks", "load_task"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"cogbench.{home}"), name)
    raise AttributeError(f"module 'cogbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
