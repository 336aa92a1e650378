"""What every back end gives, and how the right one is found."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any, ClassVar

from cogbench.backends.model_record import record_of
from cogbench.engines.interface import Engine
from cogbench.errors import CogbenchError
from cogbench.finetune.lora_info import LoraInfo, read_lora_info
from cogbench.internals.lm_eval import Arguments, arguments_of
from cogbench.methods import METHODS
from cogbench.methods.method import Predictor
from cogbench.provenance import ModelRecord, last_part
from cogbench.spec.schema import Settings
from cogbench.task import Task

logger = logging.getLogger(__name__)

_BY_CLASS_NAME: dict[str, type["Backend"]] = {}


class Backend(ABC):
    """One of lm-eval's models, as cogbench uses it. Defining a subclass registers it.

    Attributes:
        lm_classes: the names of the lm-eval classes that it serves, with their subclasses.
        arguments: the model's --model_args.
    """

    lm_classes: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        _BY_CLASS_NAME.update(dict.fromkeys(vars(cls).get("lm_classes", ()), cls))

    def __init__(self, lm: Any, arguments: Arguments) -> None:
        self.lm, self.arguments = lm, arguments

    @classmethod
    def default_arguments(cls, given: Arguments) -> Arguments:
        """More --model_args for a model that is about to be loaded for cogbench's tasks alone."""
        return {}

    @abstractmethod
    def engines(self) -> list[Engine]:
        """A new engine or, where the model has replicas, one for each."""

    def predictors(self, task: Task, settings: Settings) -> list[Predictor]:
        return [METHODS[task.spec.method](task.spec, settings).on(engine) for engine in self.engines()]

    @cached_property
    def record(self) -> ModelRecord:
        """It goes into the run's provenance, and is the key of its stored answers."""
        name = getattr(self.lm, "model", None)
        return record_of(self.lm, self.arguments, name if isinstance(name, str) else self.arguments.get("pretrained"))

    def adapter_info(self) -> LoraInfo | None:
        """What the model's adapter has learnt, if `cogbench train` made it."""
        record = self.record
        if info := read_lora_info(record.adapter, record.adapter_revision):
            name, commit = info.base_model
            # A copy of the weights may have any name, so a difference is no proof of a slip.
            same_name = last_part(name) == last_part(record.model or "")
            if not (commit == record.revision if commit and record.revision else same_name):
                logger.warning("The adapter was trained on %s. Is this the same model?", info.recipe.language_model)
        return info

    def served_model(self) -> str | None:
        """The model's name as its server gives it now. The record cannot know it, since that takes a request."""
        return None

    def close(self) -> None:  # noqa: B027 - most back ends hold nothing
        """Free what the back end has started."""


def backend_for(lm_class: type) -> type[Backend]:
    """The back end of the nearest class that has one."""
    for ancestor in lm_class.__mro__:
        if ancestor.__name__ in _BY_CLASS_NAME:
            return _BY_CLASS_NAME[ancestor.__name__]
    raise CogbenchError("The model must be a name, or one of lm-eval's, such as lm_eval.models.huggingface.HFLM(NAME).")


@contextmanager
def open_backend(lm: Any, model_args: Arguments | None = None) -> Iterator[Backend]:
    with closing(backend_for(type(lm))(lm, (model_args or {}) | arguments_of(lm))) as backend:
        yield backend
