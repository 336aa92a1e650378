"""Loading a model by its name, as the `lm_eval` command would."""

import inspect
from pathlib import Path
from typing import Any

from lm_eval.api.registry import get_model

from cogbench.backends import backend_for
from cogbench.errors import CogbenchError

# The command's default, which stands for the CPU where there is no GPU.
_DEVICE = "cuda:0"


def loaded_model(lm: Any, backend: str | None, model_args: dict[str, Any] | None) -> Any:
    """`lm` itself, unless it is a name or a folder."""
    if not isinstance(lm, str | Path):
        if backend or model_args:
            raise CogbenchError("`backend` and `model_args` go with a model's name. This model is loaded already.")
        return lm
    backend = backend or ("cogbench-encoder" if Path(lm, "cogbench.json").is_file() else "hf")
    try:
        lm_class = get_model(backend)
        # lm-eval's API models call the name `model`, and those that load weights call it `pretrained`.
        has_weights = "pretrained" in inspect.signature(lm_class).parameters or backend in ("hf", "vllm")
        named = {"pretrained": str(lm), "device": _DEVICE} if has_weights else {"model": str(lm)}
        arguments = named | (model_args or {})
        return lm_class(**arguments | backend_for(lm_class).default_arguments(arguments))
    except (ImportError, OSError, TypeError, ValueError) as error:
        raise CogbenchError(
            f"Cannot load {lm} with backend={backend!r}. Check the name, `backend` and `model_args`.\n{error}"
        ) from None
