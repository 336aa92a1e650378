"""A transformers decoder, run on tokens that form a tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import DynamicCache

from cogbench.engines import progress
from cogbench.engines.hf import hooks, sparse_attention
from cogbench.engines.hf.prefix_tree import Nodes, PrefixTree
from cogbench.internals import transformers as internals

_MASKED_KINDS = {"full_attention", "sliding_attention"}
# Other recurrent models say so in their `layer_types`.
_RECURRENT = ("rwkv", "xlstm")
# cuDNN is left out. It builds a plan for every new shape, and nearly every pass has a new shape.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# A longer pass uses the hardware better, but its mask grows with the square of its length.
_SHORT_PASS, _LONG_PASS = 384, 2048
# Tokens times the model's width. A CPU is kept busy by shorter passes of a wider model.
_CPU_STATES_PER_PASS = 1_200_000


def suits_tree(model: Any) -> bool:
    """Whether nothing rules out a tree mask in advance. Anything subtler is left to the self-check."""
    config = model.config.get_text_config()
    has_masks = config.model_type not in _RECURRENT and set(getattr(config, "layer_types", None) or ()) <= _MASKED_KINDS
    # These measure distance by a token's slot in the input, and not by its position.
    counts_slots = getattr(config, "alibi", False) or config.model_type in ("bloom", "mpt", "gpt_neo")
    return has_masks and not counts_slots


@dataclass
class KeyValues:
    """The keys and values of the tokens that were read, and their positions."""

    cache: Any
    positions: Nodes

    def fork(self) -> "KeyValues":
        """A copy that can grow or shrink while this one stays as it is. The tensors are shared."""
        return KeyValues(internals.fork_cache(self.cache), self.positions)

    def keep(self, flags: NDArray[np.bool_]) -> None:
        internals.keep_in_cache(self.cache, flags)
        self.positions = self.positions[flags]


class TreeModel:
    def __init__(self, model: Any, device: torch.device, autocast: torch.dtype | None = None) -> None:
        self.model = hooks.without_adapter_wrapper(model)
        self.device, self._autocast = device, autocast
        config = self.model.config.get_text_config()
        self._is_split = len({weight.device for weight in self.model.parameters()}) > 1
        self._norms = internals.plain_norms(self.model)
        self._window = getattr(config, "sliding_window", None)
        self._layer_kinds = set(getattr(config, "layer_types", None) or ())
        self._cache_argument = hooks.cache_argument(self.model)
        self._last_parts = hooks.last_layer_parts(self.model)
        on_cpu = min(max(_CPU_STATES_PER_PASS // config.hidden_size, _SHORT_PASS), _LONG_PASS)
        self.tokens_per_pass = on_cpu if device.type == "cpu" else _LONG_PASS

    @contextmanager
    def under_masks(self) -> Iterator[None]:
        """Use attention that takes a tree's mask. Training needs no more than this."""
        with internals.masked_attention(self.model, sparse_attention.NAME), sdpa_kernel(_ATTENTION_KERNELS):
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            torch.inference_mode(),
            self.under_masks(),
            internals.fused_norms(self._norms),
            hooks.fast_kernels(self.device, self._autocast),
            hooks.progress_by_layer(self.model),
        ):
            yield

    def read(
        self, past: KeyValues, tokens: Nodes, positions: Nodes, visible: NDArray[np.bool_], rows: Nodes
    ) -> torch.Tensor:
        """Add tokens to `past`, and return the logits after those in `rows`.

        `visible` has shape (tokens, past and tokens).
        """
        past.positions = np.concatenate([past.positions, positions])
        cache = {"use_cache": True, self._cache_argument: past.cache}
        return self._logits(tokens, positions, self._masks(visible, positions, past.positions), rows, cache)

    def read_whole(self, tree: PrefixTree, rows: Nodes) -> torch.Tensor:
        """The logits after the nodes in `rows`, from one pass that keeps no cache."""
        nodes = np.arange(len(tree))
        masks = self._masks(tree.visible(nodes, nodes), tree.depths, tree.depths)
        return self._logits(tree.tokens, tree.depths, masks, rows, {"use_cache": False})

    def _logits(self, tokens: Nodes, positions: Nodes, masks: Any, rows: Nodes, cache: dict[str, Any]) -> torch.Tensor:
        wanted = self._tensor(rows)
        with hooks.only_at(self._last_parts if 0 < len(rows) < len(tokens) else [], wanted, len(tokens)):
            logits = self.model(
                input_ids=self._tensor(tokens)[None],
                position_ids=self._tensor(positions)[None],
                attention_mask=masks,
                # Indexing by an array makes the CPU wait for the GPU. Only a model on several devices needs that.
                logits_to_keep=rows if self._is_split else wanted,
                **cache,
            ).logits[0]
        return logits if len(logits) == len(rows) else logits[rows]

    def _masks(self, visible: NDArray[np.bool_], positions: Nodes, key_positions: Nodes) -> Any:
        if not self._window or self._layer_kinds == {"full_attention"} or positions.max() < self._window:
            return self._additive(visible)
        sliding = self._additive(visible & (positions[:, None] - key_positions < self._window))
        if "full_attention" not in self._layer_kinds:
            return sliding
        return {"full_attention": self._additive(visible), "sliding_attention": sliding}

    def _additive(self, visible: NDArray[np.bool_]) -> torch.Tensor:
        dtype = self._autocast or self.model.dtype
        mask = torch.zeros(visible.shape, dtype=dtype, device=self.device)
        return mask.masked_fill_(~self._tensor(visible), torch.finfo(dtype).min)[None, None]

    def _tensor(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")


class TreeWalk:
    """Reads a PrefixTree in order. Of the nodes that were read, later ones attend only to the next node's ancestors."""

    def __init__(self, model: TreeModel, tree: PrefixTree) -> None:
        self._model, self._tree = model, tree
        self.done = 0
        self.keys = np.empty(0, dtype=np.int64)
        self.past = KeyValues(DynamicCache(), self.keys)

    def advance(self, limit: int, wanted: Nodes) -> torch.Tensor:
        """Read one pass of the nodes before `limit`, and return the logits of those among `wanted` (sorted)."""
        passes = -(-(limit - self.done) // self._model.tokens_per_pass)
        nodes = np.arange(self.done, self.done - (self.done - limit) // passes)
        rows = wanted[slice(*np.searchsorted(wanted, [nodes[0], nodes[-1] + 1]))] - self.done
        self.keys, self.done = np.concatenate([self.keys, nodes]), self.done + len(nodes)
        tree, visible = self._tree, self._tree.visible(nodes, self.keys)
        with progress.part(len(nodes) / len(tree)):
            return self._model.read(self.past, tree.tokens[nodes], tree.depths[nodes], visible, rows)

    def forget_finished_branches(self) -> None:
        on_path = self._tree.ends[self.keys] > self.done
        self.keys = self.keys[on_path]
        self.past.keep(on_path)
