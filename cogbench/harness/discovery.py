"""Makes cogbench's tasks and its model known to lm-eval."""

import inspect
from functools import wraps
from pathlib import Path
from typing import Any

from cogbench.resources import TASK_CONFIGS


def register_encoder() -> None:
    """By name alone: nothing heavy is imported unless it is used."""
    import lm_eval.models  # noqa: F401 - lm-eval adds its own models only to an empty registry
    from lm_eval.api.registry import model_registry

    model_registry.register("cogbench-encoder", target="cogbench.harness.encoder:EncoderLM")


def include_builtin_tasks(manager_class: Any) -> None:
    """In every TaskManager that includes lm-eval's own tasks."""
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
