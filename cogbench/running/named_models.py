"""Loading a model by its name, as the `lm_eval` command would."""

import inspect
from functools import cached_property
from pathlib import Path
from typing import Any

from lm_eval.api.registry import get_model

from cogbench.backends import backend_for
from cogbench.backends.encoder import EncoderLM
from cogbench.errors import CogbenchError
from cogbench.finetune.locations import checkpoint_folder, is_checkpoint

# The command's default, which stands for the CPU where there is no GPU.
_DEVICE = "cuda:0"
_ENCODER = "cogbench-encoder"


class NamedModel:
    """A model that is yet to be loaded, or one that lm-eval has loaded already.

    Attributes:
        arguments: as in lm-eval's --model_args.
    """

    def __init__(self, model: Any, backend: str | None = None, arguments: dict[str, Any] | None = None) -> None:
        self._model, self._backend, self.arguments = model, backend, arguments or {}
        self._is_loaded = not isinstance(model, str | Path)
        if self._is_loaded and (backend or arguments):
            raise CogbenchError("`backend` and `model_args` go with a model's name. This model is loaded already.")
        for key in ("pretrained", "model"):
            if str(self.arguments.get(key, model)) != str(model):
                raise CogbenchError(f"The model is {model}, and `model_args` has another `{key}`. Remove that one.")

    @cached_property
    def backend(self) -> str:
        """As in lm-eval's --model."""
        return self._backend or (_ENCODER if is_checkpoint(str(self._model), self.arguments.get("revision")) else "hf")

    @cached_property
    def checkpoint(self) -> Path | None:
        """An encoder's folder. A language model has none."""
        if isinstance(self._model, EncoderLM):
            return checkpoint_folder(self._model.pretrained, self._model.revision)
        if self._is_loaded or self.backend != _ENCODER:
            return None
        return checkpoint_folder(str(self._model), self.arguments.get("revision"))

    def load(self) -> Any:
        if self._is_loaded:
            return self._model
        name, backend = str(self._model), self.backend
        try:
            lm_class = EncoderLM if backend == _ENCODER else get_model(backend)
            # lm-eval's API models call the name `model`, and those that load weights call it `pretrained`.
            has_weights = "pretrained" in inspect.signature(lm_class).parameters or backend in ("hf", "vllm")
            arguments = ({"pretrained": name, "device": _DEVICE} if has_weights else {"model": name}) | self.arguments
            return lm_class(**arguments | backend_for(lm_class).default_arguments(arguments))
        except (AssertionError, ImportError, OSError, TypeError, ValueError) as error:
            raise CogbenchError(
                f"Cannot load {name} with backend={backend!r}. Check the name, `backend` (--model) and `model_args`."
                f"\n{error}"
            ) from None
