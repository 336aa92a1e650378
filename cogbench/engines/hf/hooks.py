"""Hooks that change or watch a transformers model for a while."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers import GradientCheckpointingLayer

from cogbench.engines import progress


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
