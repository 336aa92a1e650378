"""Calling a transformers model, and hooks that change or watch it for a while."""

import inspect
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from transformers import GradientCheckpointingLayer

from cogbench.engines import progress
from cogbench.internals.torch import fast_linear


def without_adapter_wrapper(model: Any) -> Any:
    """The model inside PEFT's wrapper, with the adapter's layers still in it."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def cache_argument(model: Any) -> str:
    arguments = inspect.signature(model.forward).parameters
    return next((name for name in ("cache", "cache_params") if name in arguments), "past_key_values")


def fast_kernels(device: torch.device, autocast: torch.dtype | None) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, autocast) if autocast else fast_linear(device)


@contextmanager
def logits_only_at(model: Any, lengths: Sequence[int], tail: int) -> Iterator[None]:
    """Run the output layer only on each row's last `tail` tokens. The logits then have the shape (1, those, tokens)."""
    rows = torch.arange(len(lengths)).repeat_interleave(tail)
    places = (torch.tensor(lengths)[:, None] + torch.arange(-tail, 0)).flatten().clamp(min=0)

    def select(_: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        return inputs[0][rows, places][None]

    with model.get_output_embeddings().register_forward_pre_hook(select):
        yield


def last_layer_parts(model: Any) -> list[torch.nn.Module]:
    """The parts of the last layer whose result for a token reaches no other token: all but its keys and values."""
    last = getattr(model.get_decoder(), "layers", [])[-1:]
    names = ("self_attn.q_proj", "self_attn.o_proj", "mlp")
    return [part for layer in last for name, part in layer.named_modules() if name in names]


@contextmanager
def only_at(parts: Sequence[torch.nn.Module], rows: torch.Tensor, tokens: int) -> Iterator[None]:
    """Run these parts only on some `rows` of one sequence of so many `tokens`. The other rows get zeros."""

    def select(_: Any, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return inputs[0][:, rows.to(inputs[0].device)], *inputs[1:]

    def spread(_: Any, __: Any, output: Any) -> Any:
        if isinstance(output, tuple):  # A mixture of experts adds its router's scores.
            return spread(_, __, output[0]), *output[1:]
        return output.new_zeros(1, tokens, output.shape[-1]).index_copy_(1, rows.to(output.device), output)

    with ExitStack() as hooks:
        for part in parts:
            hooks.enter_context(part.register_forward_pre_hook(select))
            hooks.enter_context(part.register_forward_hook(spread))
        yield


@contextmanager
def float32_logits(model: Any, tokens: Collection[int]) -> Iterator[None]:
    """Compute these tokens' logits in float32. In bfloat16, logits near 20 lie 0.125 apart."""
    head = model.get_output_embeddings()
    if type(head) is not torch.nn.Linear or head.weight.is_meta:
        yield
        return
    index = torch.tensor(sorted(tokens), device=head.weight.device)
    weight = head.weight[index].float()
    bias = None if head.bias is None else head.bias[index].float()

    def refine(_: Any, inputs: tuple[torch.Tensor], logits: torch.Tensor) -> torch.Tensor:
        if logits.dtype != torch.float32:
            with torch.autocast(weight.device.type, enabled=False):
                precise = torch.nn.functional.linear(inputs[0].to(weight), weight, bias)
            logits = logits.float()
            logits[..., index.to(logits.device)] = precise.to(logits.device)
        return logits

    with head.register_forward_hook(refine):
        yield


@contextmanager
def jittered_embeddings(model: Any, dtype: torch.dtype, random: torch.Generator) -> Iterator[None]:
    """Add noise of the size of `dtype`'s rounding to the embeddings, to show how far rounding moves the answers."""

    def jitter(_: Any, __: Any, embedded: torch.Tensor) -> torch.Tensor:
        noise = (torch.rand(embedded.shape, generator=random) - 0.5) * torch.finfo(dtype).eps
        return (embedded.float() * (1 + noise.to(embedded.device))).to(embedded.dtype)

    with model.get_input_embeddings().register_forward_hook(jitter):
        yield


@contextmanager
def progress_by_layer(model: Any) -> Iterator[None]:
    """Report progress after each layer, because one pass of a large model on a CPU takes many seconds."""
    layers = [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda *_: progress.advance(1 / len(layers))))
        yield
