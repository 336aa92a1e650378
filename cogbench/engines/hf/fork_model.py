"""Sharing prefixes on any causal model: read a prefix once, and go on from copies of its cache.

This needs no attention mask, so it also suits recurrent layers and convolutions.
"""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from transformers import Cache

from cogbench.engines.hf.batches import padded
from cogbench.engines.hf.hooks import cache_argument, fast_kernels, logits_only_at, without_adapter_wrapper
from cogbench.engines.prefixes import shared_length
from cogbench.internals.transformers import short_chunks

# Reading a shorter prefix once saves less than the extra pass costs.
_SHORTEST_SHARED = 16
_CHUNK_TOKENS = 32


@dataclass(frozen=True)
class Fork:
    """The `cache` after the first `depth` tokens of the sequences whose numbers are `members`."""

    cache: Any
    depth: int
    members: list[int]


class ForkModel:
    def __init__(self, model: Any, device: torch.device, autocast: torch.dtype | None = None) -> None:
        self.model = without_adapter_wrapper(model)
        self.device, self._autocast = device, autocast
        self._cache_argument = cache_argument(self.model)
        self._takes_positions = "position_ids" in inspect.signature(self.model.forward).parameters
        self.tokens_per_pass = 384 if device.type == "cpu" else 4096

    @contextmanager
    def running(self) -> Iterator[None]:
        # A GPU's fused kernels have chunk sizes of their own.
        chunks = short_chunks(self.model, _CHUNK_TOKENS) if self.device.type == "cpu" else nullcontext()
        with torch.inference_mode(), fast_kernels(self.device, self._autocast), chunks:
            yield

    def forks(self, sequences: Sequence[list[int]], unread: int) -> Iterator[Fork]:
        """Read what the sequences share, but never their last `unread` tokens. Each sequence is in one Fork."""
        # Two, so that even a single sequence shows the self-check whether the model can go on from a cache.
        heads = [sequence[: -max(unread, 2)] for sequence in sequences]
        order = sorted(range(len(heads)), key=heads.__getitem__)
        shared = {second: shared_length(heads[first], heads[second]) for first, second in pairwise(order)}

        def split(fork: Fork) -> Iterator[Fork]:
            groups: list[list[int]] = []
            for member in fork.members:
                if not groups or shared[member] < fork.depth + _SHORTEST_SHARED:
                    groups.append([])
                groups[-1].append(member)
            alone = []
            for first, *others in groups:
                depth = min((shared[other] for other in others), default=len(heads[first]) * (len(heads) == 1))
                if depth > fork.depth:
                    _, cache = self.read(self.copies(fork.cache, 1), fork.depth, [heads[first][fork.depth : depth]])
                    yield from split(Fork(cache, depth, [first, *others]))
                else:
                    alone.append(first)
            if alone:
                yield Fork(fork.cache, fork.depth, alone)

        return split(Fork(None, 0, order))

    def copies(self, cache: Any, count: int) -> Any:
        """A new cache with so many rows. Recurrent layers change theirs in place."""
        copy = deepcopy(cache)
        if count > 1 and copy is not None:
            self.take_rows(copy, [0] * count)
        return copy

    def take_rows(self, cache: Any, rows: list[int]) -> None:
        cache.reorder_cache(torch.tensor(rows, device=self.device))

    def read(self, cache: Any, depth: int, rows: Sequence[list[int]], tail: int = 1) -> tuple[torch.Tensor, Any]:
        """The logits after each row's last `tail` tokens, and the grown cache. It holds `depth` tokens before.

        Shorter rows are padded at their end. That changes no logits before it, but spoils their part of the cache.
        """
        tokens, inputs = padded(rows, self.device), {self._cache_argument: cache}
        if self._takes_positions:  # Some models would count from zero again.
            inputs["position_ids"] = torch.arange(depth, depth + tokens.shape[1], device=self.device).expand_as(tokens)
        with logits_only_at(self.model, [len(row) for row in rows], tail):
            output = self.model(input_ids=tokens, use_cache=True, **inputs)
        return output.logits[0], next(value for value in output.values() if isinstance(value, Cache))
