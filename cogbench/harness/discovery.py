"""Makes cogbench's tasks and its model known to lm-eval. startup.py calls these as lm-eval is imported."""

import logging
from pathlib import Path
from typing import Any

from cogbench.harness.messages import clear_errors, is_sound_advice
from cogbench.internals import lm_eval as internals
from cogbench.resources import TASK_CONFIGS


def include_builtin_tasks(manager_class: Any) -> None:
    internals.always_include(manager_class, TASK_CONFIGS)
    internals.check_task_files_first(_check_size)
    internals.find_yaml_in_any_case(manager_class)
    logging.getLogger("lm_eval.evaluator").addFilter(is_sound_advice)


def register_encoder() -> None:
    """By name alone: nothing heavy is imported unless it is used."""
    import lm_eval.models  # noqa: F401 - lm-eval adds its own models only to an empty registry
    from lm_eval.api.registry import model_registry

    model_registry.register("cogbench-encoder", target="cogbench.backends.encoder:EncoderLM")


def watch_models(lm_class: Any) -> None:
    internals.remember_arguments(lm_class)
    internals.add_default_arguments(lm_class, _default_arguments)


def _check_size(path: Path) -> None:
    """lm-eval logs a task before cogbench sees it, and would write out every alias in it."""
    text = path.read_bytes() if path.is_file() else b""
    if b"cogbench.harness" in text and b"*" in text:
        from cogbench.spec.yaml_files import read_yaml

        with clear_errors():
            read_yaml(path)


def _default_arguments(lm_class: type, given: internals.Arguments) -> internals.Arguments:
    """Other tasks get the model that they would get without cogbench."""
    if not internals.Invocation.current().runs_only("AppraisalTask"):
        return {}
    from cogbench.backends import backend_for

    return backend_for(lm_class).default_arguments(given)
