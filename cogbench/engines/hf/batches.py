"""Rows of tokens in padded batches."""

from collections.abc import Iterator, Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

# A row may hold a whole copy of the cache, so even a short one counts as so many tokens.
_LEAST_ROW_COST = 24


def batches_by_length(rows: dict[int, list[int]], tokens: int) -> Iterator[list[int]]:
    """The rows' keys, in batches of similar lengths that have at most so many tokens when padded."""
    waiting = sorted(rows, key=lambda key: -len(rows[key]))
    while waiting:
        size = max(1, tokens // max(len(rows[waiting[0]]), _LEAST_ROW_COST))
        yield waiting[:size]
        waiting = waiting[size:]


def padded(rows: Sequence[list[int]], device: torch.device) -> torch.Tensor:
    """Shorter rows end in zeros."""
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(device)
