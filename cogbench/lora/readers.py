"""Answers' log-probabilities that have gradients: from a prefix tree, or from each prompt by itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import torch
from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from cogbench.engines.hf import hooks
from cogbench.engines.hf.answer_terms import AnswerTerms
from cogbench.engines.hf.batches import padded
from cogbench.engines.hf.prefix_tree import Nodes, PrefixTree
from cogbench.engines.hf.tree_model import TreeModel, suits_tree
from cogbench.engines.interface import Logprobs
from cogbench.engines.prefixes import shared_length
from cogbench.engines.queries import Query, stems
from cogbench.engines.self_check import SelfCheck
from cogbench.lora.adapters import decoder_layers


class Reader(ABC):
    """Reads queries in one pass of a model that has its adapters in its layers."""

    name: str

    def __init__(self, model: Any, *, gradient_checkpointing: bool = False) -> None:
        self._model = model
        # The last layer's values are needed at once, so computing them again would save nothing.
        self._recomputed = decoder_layers(model)[:-1] if gradient_checkpointing else []

    @abstractmethod
    def tokens_added(self, query: Query, previous: Query | None) -> int:
        """What a query adds to a pass, after the one before it in sorted order."""

    @abstractmethod
    def _logits(self, terms: AnswerTerms) -> tuple[Tensor, Nodes]:
        """Rows of logits, and each term's row."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """It must hold both `logprobs` and the backward pass, which may compute the layers again."""
        with ExitStack() as changes:
            # PEFT would copy each input to the adapters' float32, only for autocast to round it again.
            changes.enter_context(disable_input_dtype_casting(self._model))
            for layer in self._recomputed:
                changes.callback(setattr, layer, "forward", layer.forward)
                layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
            yield

    def logprobs(self, queries: Sequence[Query]) -> Tensor:
        """Shape (queries, paths). The queries have equally many paths."""
        model, terms = self._model, AnswerTerms(queries)
        autocast = torch.autocast(model.device.type, torch.bfloat16, enabled=model.dtype == torch.bfloat16)
        with autocast, hooks.float32_logits(model, terms.vocabulary):
            logits, row = self._logits(terms)
        return terms.tensor_sums(terms.logprobs(logits), row)

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        with torch.no_grad(), self.running():
            return self.logprobs(queries).cpu().double().numpy()

    def passes(self, queries: Sequence[Query], tokens: int) -> list[list[int]]:
        """Split the queries' positions into passes of equal size, which is at most about so many tokens."""
        order = sorted(range(len(queries)), key=lambda i: queries[i].context)
        ordered = [queries[i] for i in order]
        ends = np.cumsum([*map(self.tokens_added, ordered, [None, *ordered])])
        total = ends[-1]
        pass_of_query = (ends - 1) * ceil(total / tokens) // total
        return [np.compress(pass_of_query == number, order).tolist() for number in np.unique(pass_of_query)]


class PromptReader(Reader):
    """The literal definition, which suits every causal model: each whole prompt is a row of a batch."""

    name = "whole prompts"

    def tokens_added(self, query: Query, previous: Query | None) -> int:
        return query.length * len(stems(query.paths))

    def _logits(self, terms: AnswerTerms) -> tuple[Tensor, Nodes]:
        model, rows = self._model, terms.sequences
        # The padding needs no mask, since it follows every token that matters.
        with hooks.logits_only_at(model, [*map(len, rows)], terms.tail):
            (logits,) = model(input_ids=padded(rows, model.device), use_cache=False).logits
        return logits, terms.rows_in_tails(range(len(rows)))


class TreeReader(Reader):
    """Reads each distinct prefix once. A shared token's gradient is the sum over the prompts that share it."""

    name = "prefix tree"

    def __init__(self, model: Any, *, gradient_checkpointing: bool = False) -> None:
        super().__init__(model, gradient_checkpointing=gradient_checkpointing)
        self._tree_model = TreeModel(model, model.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        with super().running(), self._tree_model.under_masks():
            yield

    def tokens_added(self, query: Query, previous: Query | None) -> int:
        shared = shared_length(query.context, previous.context) if previous else 0
        return len(query.context) - shared + sum(map(len, stems(query.paths)))

    def _logits(self, terms: AnswerTerms) -> tuple[Tensor, Nodes]:
        tree = PrefixTree(terms.sequences, terms.tail)
        nodes, row = terms.nodes_in(tree)
        return self._tree_model.read_whole(tree, nodes), row


def checked_reader(model: Any, probes: Sequence[Query], *, gradient_checkpointing: bool = False) -> Reader:
    """The tree, if it gives this model's own answers to the `probes`. Otherwise whole prompts."""
    plain = PromptReader(model, gradient_checkpointing=gradient_checkpointing)
    if not suits_tree(model):
        return plain
    tree, random = TreeReader(model, gradient_checkpointing=gradient_checkpointing), torch.Generator().manual_seed(0)

    def jittered(queries: Sequence[Query]) -> Logprobs:
        with hooks.jittered_embeddings(model, model.dtype, random):
            return plain(queries)

    check = SelfCheck(tree, plain, jittered=jittered)
    check(probes)
    return tree if check.is_fast else plain
