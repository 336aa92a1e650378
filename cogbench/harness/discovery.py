"""Adds the built-in tasks to every TaskManager that includes lm-eval's own."""

import inspect
from functools import wraps
from pathlib import Path
from typing import Any

from cogbench.resources import TASK_CONFIGS


def include_builtin_tasks(manager_class: Any) -> None:
    initialise = manager_class.__init__
    signature = inspect.signature(initialise)

    @wraps(initialise)
    def initialise_with_builtins(manager: Any, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(manager, *args, **kwargs)
        given = bound.arguments.get("include_path")
        paths = list(given) if isinstance(given, list | tuple) else [given] if given else []
        if bound.arguments.get("include_defaults", True) and TASK_CONFIGS not in (
            Path(path).resolve() for path in paths
        ):
            # First, so that a user's task of the same name wins.
            bound.arguments["include_path"] = [TASK_CONFIGS, *paths]
        initialise(*bound.args, **bound.kwargs)
        manager.include_path = given

    manager_class.__init__ = initialise_with_builtins
