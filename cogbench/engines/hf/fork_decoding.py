"""Sampling from copies of a cache: a prompt is read once, and so is a partial reply that several samples share."""

from collections.abc import Sequence
from typing import Any

import torch

from cogbench.engines import progress
from cogbench.engines.hf.fork_model import ForkModel
from cogbench.engines.hf.streams import Stream, TokenPicker, branch


def decode_on_forks(model: ForkModel, picker: TokenPicker, streams: Sequence[list[Stream]], width: int) -> None:
    """Finish all the streams, `width` at a time. `streams[i]` are those of one prompt."""
    prompts = [of_prompt[0].request.content for of_prompt in streams]
    with model.running():
        for fork in model.forks(prompts, unread=1):
            for member in fork.members:
                logits, cache = model.read(model.copies(fork.cache, 1), fork.depth, [prompts[member][fork.depth :]])
                for start in range(0, len(streams[member]), width):
                    group = streams[member][start : start + width]
                    with progress.part(len(group) / len(streams[member]) / len(streams)):
                        _decode(model, picker, model.copies(cache, 1), logits, [group])


def _decode(
    model: ForkModel, picker: TokenPicker, cache: Any, logits: torch.Tensor, groups: list[list[Stream]]
) -> None:
    while True:
        picker.pick(logits, groups)
        rows, branches = len(groups), branch(groups)
        if not branches:
            return
        groups, parents = list(branches.values()), [parent for parent, _ in branches]
        if parents != list(range(rows)):
            model.take_rows(cache, parents)
        first = groups[0][0]
        depth = len(first.request.content) + len(first.tokens) - 1
        logits, cache = model.read(cache, depth, [[token] for _, token in branches])
        progress.advance(1 / first.request.max_tokens)
