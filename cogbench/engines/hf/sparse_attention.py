"""Attention under a tree's mask, which hides most keys from most queries.

Neighbouring queries see nearly the same keys, so each block of queries is given only the keys that one of them sees.
"""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "cogbench_tree"

_BLOCK_SIZES = (8, 16, 32, 64, 128, 256)
# Gathering a key costs as much as this many queries' attention to it.
_GATHERING = {"cpu": 32}
_GATHERING_ON_A_GPU = 256
# GPU kernels want the rows of a mask aligned.
_KEYS_MULTIPLE = 16


@dataclass(frozen=True)
class Blocks:
    """Blocks of neighbouring queries.

    Attributes:
        size: the number of queries in a block.
        keys: the indices of each block's keys, with the shape (blocks, keys).
        mask: an additive mask of the shape (blocks, 1, heads per key head x size, keys).
    """

    size: int
    keys: Tensor
    mask: Tensor

    @classmethod
    def of(cls, mask: Tensor, group: int) -> Self:
        """Split an additive mask of shape (queries, keys) into blocks of the size that costs least."""
        queries, width = mask.shape
        seen, candidates = (mask == 0).view(torch.uint8), {}
        for size, merged in zip(_BLOCK_SIZES, (_BLOCK_SIZES[0], 2, 2, 2, 2, 2), strict=True):
            seen = candidates[size] = pad(seen, (0, 0, 0, -len(seen) % merged)).unflatten(0, (-1, merged)).amax(dim=1)
        most = dict(
            zip(candidates, torch.stack([one.sum(dim=1).max() for one in candidates.values()]).tolist(), strict=True)
        )
        gathering = _GATHERING.get(mask.device.type, _GATHERING_ON_A_GPU)
        size = min(candidates, key=lambda size: len(candidates[size]) * most[size] * (size * group + gathering))
        count = min(width, most[size] + -most[size] % _KEYS_MULTIPLE)
        # A block that sees fewer keys is filled up with others, which its mask hides.
        keys = candidates[size].argsort(dim=1, descending=True, stable=True)[:, :count]
        rows = torch.arange(len(keys) * size, device=mask.device).clamp(max=queries - 1).view(-1, size)
        return cls(size, keys, mask[rows[:, :, None], keys[:, None]].repeat(1, group, 1)[:, None])


def sparse_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    """An attention function for transformers. The tensors have the shape (1, heads, tokens, width)."""
    special = any(options.get(name) is not None for name in ("softcap", "position_bias", "s_aux"))
    if special or getattr(attention_mask, "shape", None) != (1, 1, query.shape[2], key.shape[2]):
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **options)
    key_heads, (_, heads, queries, width) = key.shape[1], query.shape
    group = heads // key_heads
    # Every layer gets the same mask, so its blocks are computed once and kept on it.
    known = vars(attention_mask).setdefault("blocks_by_group", {})
    blocks = known[group] = known.get(group) or Blocks.of(attention_mask[0, 0], group)
    count = len(blocks.keys)

    def gathered(states: Tensor) -> Tensor:
        return states[0].index_select(1, blocks.keys.flatten()).unflatten(1, (count, -1)).transpose(0, 1)

    # The heads that share a key head become more queries of it, so keys are not repeated.
    padded = pad(query[0], (0, 0, 0, -queries % blocks.size)) if queries % blocks.size else query[0]
    packed = padded.reshape(key_heads, group, count, blocks.size, width).permute(2, 0, 1, 3, 4).flatten(2, 3)
    attended = scaled_dot_product_attention(
        packed, gathered(key), gathered(value), attn_mask=blocks.mask, scale=options.get("scaling")
    )
    by_token = (
        attended.unflatten(2, (group, blocks.size)).permute(0, 3, 1, 2, 4).reshape(1, count * blocks.size, heads, -1)
    )
    return by_token[:, :queries], None


AttentionInterface.register(NAME, sparse_attention)
