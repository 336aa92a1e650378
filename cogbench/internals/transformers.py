"""The private parts of transformers that cogbench uses."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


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


@contextmanager
def short_chunks(model: Any, size: int) -> Iterator[None]:
    """Let recurrent layers scan in chunks of this size, which changes no result.

    They pad each row to whole chunks, and their own, of 64 to 256 tokens, are several times as long as a statement.
    """

    def with_size(_: Any, arguments: Any, options: dict[str, Any]) -> Any:
        return arguments, options | {"chunk_size": size}

    with ExitStack() as changes:
        for layer in model.modules():
            if hasattr(layer, "A_log") and hasattr(layer, "chunk_size"):  # Mamba-2
                changes.callback(setattr, layer, "chunk_size", layer.chunk_size)
                layer.chunk_size = size
            elif type(layer).__name__.endswith("GatedDeltaNet") and inspect.getfullargspec(layer.forward).varkw:
                changes.enter_context(layer.register_forward_pre_hook(with_size, with_kwargs=True))
        yield


def with_output_layer(model: Any, layer: torch.nn.Module) -> Any:
    """A copy of the model that shares all its other layers."""
    changed = copy.copy(model)
    changed._modules = model._modules | {"lm_head": layer}
    return changed


def plain_norms(model: torch.nn.Module) -> list[Any]:
    """The model's RMS norms on a GPU that one fused kernel can replace. Each takes six kernels of its own."""

    def is_plain(norm: Any) -> bool:
        # A norm with a `forward` of its own has a fused kernel already, or a hook that moves it between devices.
        if (
            "forward" in vars(norm)
            or not hasattr(norm, "variance_epsilon")
            or not type(norm).__name__.endswith("RMSNorm")
        ):
            return False
        weight = getattr(norm, "weight", None)
        if weight is None or not weight.is_cuda or weight.ndim != 1 or norm.forward.__code__.co_argcount != 2:
            return False
        probe = torch.linspace(-1, 2, len(weight)).to(weight)[None, None]
        return torch.allclose(norm(probe), _fused_norm(norm, probe), rtol=2**-6)

    with torch.inference_mode():
        return [*filter(is_plain, model.modules())]


@contextmanager
def fused_norms(norms: list[Any]) -> Iterator[None]:
    for norm in norms:
        norm.forward = partial(_fused_norm, norm)
    try:
        yield
    finally:
        for norm in norms:
            del norm.forward


def _fused_norm(norm: Any, states: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(states, norm.weight.shape, norm.weight, norm.variance_epsilon)


class TrainerHooks:
    """Gives public names to two private methods of `Trainer`. Inherit from this first, and then from `Trainer`.

    Attributes:
        train_sampler: returns the order of the training examples.
        while_saving: returns a context in which each checkpoint is written.
    """

    train_sampler: Callable[..., torch.utils.data.Sampler[int]]
    while_saving: Callable[..., AbstractContextManager[None]]

    def _get_train_sampler(self, *_: Any) -> torch.utils.data.Sampler[int]:
        return self.train_sampler()

    def _save_checkpoint(self, *arguments: Any, **options: Any) -> None:
        with self.while_saving():
            super()._save_checkpoint(*arguments, **options)  # type: ignore[misc]


def use_at_most_one_gpu(training_arguments: Any) -> None:
    """Without a launcher, the Trainer would spread each step over all GPUs, and so multiply the batch size."""
    training_arguments._n_gpu = min(training_arguments.n_gpu, 1)


def mistral_tokenizer_folder(tokenizer: Any) -> Path | None:
    """Where a tokenizer in Mistral's own format was loaded from. None for any other tokenizer."""
    if type(tokenizer).__name__ not in ("MistralCommonBackend", "MistralTokenizer"):
        return None
    return Path(getattr(tokenizer, "transformers_tokenizer", tokenizer)._tokenizer_path).parent


def skip_distant_positions(encoder: Any) -> None:
    """Let DeBERTa compute only the relative positions that occur in its input, which changes no result.

    Each layer would project all 512 of them and attend to each, however short the text is.
    """

    def nearby_only(own_span: int, attention: Any, arguments: Any, options: dict[str, Any]) -> Any:
        span = attention.pos_ebd_size = min(own_span, arguments[0].shape[1])
        return arguments, options | {"rel_embeddings": options["rel_embeddings"][own_span - span : own_span + span]}

    for layer in encoder.modules():
        if type(layer).__module__.endswith("modeling_deberta_v2") and hasattr(layer, "pos_ebd_size"):
            layer.register_forward_pre_hook(partial(nearby_only, layer.pos_ebd_size), with_kwargs=True)
