"""Loading a model by its name, as the `lm_eval` command would."""

import inspect
from functools import cached_property
from pathlib import Path
from typing import Any

from lm_eval.api.registry import get_model
from safetensors import SafetensorError

from cogbench.backends import backend_for
from cogbench.backends.encoder import EncoderLM
from cogbench.errors import CogbenchError
from cogbench.finetune.locations import checkpoint_folder, is_checkpoint
from cogbench.finetune.lora_info import LoraInfo, read_lora_info
from cogbench.internals.lm_eval import arguments_of

# The command's default, which stands for the CPU where there is no GPU.
_DEVICE = "cuda:0"
_ENCODER = "cogbench-encoder"
_ADAPTER_ARGUMENTS = {"hf": "peft", "vllm": "lora_local_path"}
_LOADING_ERRORS = (AssertionError, ImportError, OSError, RuntimeError, SafetensorError, TypeError, ValueError)
# An adapter for another model gets a line for each of its weights.
_LINES_OF_A_REASON = 8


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
        if not self._is_loaded and Path(model).is_dir() and (info := read_lora_info(str(model))):
            self._put_on_base_model(str(model), info)

    def _put_on_base_model(self, adapter: str, info: LoraInfo) -> None:
        """An adapter's folder stands for its base model with the adapter."""
        self._model, commit = info.base_model
        self._backend = self._backend or "hf"
        if not (argument := _ADAPTER_ARGUMENTS.get(self._backend)):
            raise CogbenchError(f"{adapter} is an adapter, which runs with --model {' or '.join(_ADAPTER_ARGUMENTS)}.")
        if not commit:
            raise CogbenchError(
                f"{adapter} is an adapter for the local model {self._model}. Give that folder as the model, and "
                f"{argument}={adapter} in `model_args`."
            )
        self.arguments = {"revision": commit, argument: adapter} | self.arguments

    @cached_property
    def adapter_info(self) -> LoraInfo | None:
        """What the model's adapter has learnt, if `cogbench train` made it."""
        given = arguments_of(self._model) if self._is_loaded else self.arguments
        adapter = next((str(given[name]) for name in _ADAPTER_ARGUMENTS.values() if given.get(name)), None)
        return read_lora_info(adapter, given.get("revision"))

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
        except _LOADING_ERRORS as error:
            reason = "\n".join(str(error).splitlines()[:_LINES_OF_A_REASON])
            raise CogbenchError(
                f"Cannot load {name} with backend={backend!r}. Check the name, `backend` (--model) and `model_args`."
                f"\n{reason}"
            ) from None
