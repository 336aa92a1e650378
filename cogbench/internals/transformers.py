"""The private parts of transformers that cogbench uses."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


def is_stateful(model: Any) -> bool:
    """Whether some layers carry a recurrent state."""
    return getattr(model, "_is_stateful", False)


@contextmanager
def masked_attention(model: Any, name: str) -> Iterator[None]:
    """Use the attention function `name`, or else SDPA: flash attention takes no custom mask.

    Eager attention stays, since a model may have its reasons for it.
    """
    own = model.config._attn_implementation
    stand_in = name if getattr(model, "_supports_attention_backend", False) else "sdpa"
    if own in ("eager", stand_in):
        yield
        return
    model.set_attn_implementation(stand_in)
    try:
        yield
    finally:
        model.set_attn_implementation(own)


def fork_cache(cache: Any) -> Any:
    """A cache of keys and values that shares its tensors with the given one."""
    forked = copy.copy(cache)
    forked.layers = [copy.copy(layer) for layer in cache.layers]
    return forked


def keep_in_cache(cache: Any, flags: NDArray[np.bool_]) -> None:
    """Drop the keys and values of the tokens whose flag is off."""
    count, kept = int(flags.sum()), torch.from_numpy(np.flatnonzero(flags))
    for layer in cache.layers:
        # Without waiting for a GPU, which is still at work on the last pass.
        index = slice(count) if flags[:count].all() else kept.to(layer.keys.device, non_blocking=layer.keys.is_cuda)
        layer.keys, layer.values = layer.keys[:, :, index], layer.values[:, :, index]


def with_output_layer(model: Any, layer: torch.nn.Module) -> Any:
    """A copy of the model that shares all its other layers."""
    changed = copy.copy(model)
    changed._modules = model._modules | {"lm_head": layer}
    return changed


def mistral_tokenizer_folder(tokenizer: Any) -> Path | None:
    """Where a tokenizer in Mistral's own format was loaded from. None for any other tokenizer."""
    if type(tokenizer).__name__ not in ("MistralCommonBackend", "MistralTokenizer"):
        return None
    return Path(getattr(tokenizer, "transformers_tokenizer", tokenizer)._tokenizer_path).parent
