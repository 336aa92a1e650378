"""An answer's log-probability is a sum with a term for each of its tokens. This says where each term is found."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from cogbench.engines.hf.prefix_tree import Nodes, PrefixTree
from cogbench.engines.interface import Logprobs
from cogbench.engines.queries import Query, TokenPath, stems


class AnswerTerms:
    """The token sequences that a model must read for some queries, and how its logits become their answers' scores.

    Attributes:
        sequences: each query's context, once with each of its stems.
        sequence, back: for each term, its sequence, and how many tokens before that one's end its logits lie.
        tail: the terms lie within so many of the sequences' last tokens.
        vocabulary: the tokens of all the answers.
    """

    def __init__(self, queries: Sequence[Query]) -> None:
        self.sequences: list[list[int]] = []
        terms = []
        for number, query in enumerate(queries):
            terms.append(np.add(_terms(query.paths), [number * len(query.paths), len(self.sequences), 0, 0]))
            self.sequences += [query.context + list(stem) for stem in stems(query.paths)]
        self._slot, self.sequence, self.back, tokens = np.concatenate(terms).T
        vocabulary, self._column = np.unique(tokens, return_inverse=True)
        self.vocabulary: list[int] = vocabulary.tolist()
        self.tail, self._queries = int(self.back.max()) + 1, len(queries)
        self._columns = torch.from_numpy(vocabulary)

    def logprobs(self, logits: torch.Tensor) -> torch.Tensor:
        """Keep only the `vocabulary` of each row, as log-probabilities."""
        self._columns = self._columns.to(logits.device)
        return logits.log_softmax(dim=1, dtype=torch.float32)[:, self._columns]

    def nodes_in(self, tree: PrefixTree) -> tuple[Nodes, Nodes]:
        """The nodes of the sequences' tree whose logits are needed, and each term's row among those."""
        return np.unique(tree.tails[self.sequence, -1 - self.back], return_inverse=True)

    def rows_in_tails(self, order: Sequence[int]) -> Nodes:
        """Each term's row among those of each sequence's `tail`, with the sequences in this `order`."""
        return (np.argsort(order)[self.sequence] + 1) * self.tail - 1 - self.back

    def tensor_sums(self, found: torch.Tensor, row: Nodes) -> torch.Tensor:
        """Shape (queries, paths). `found` is a result of `logprobs`, and `row` is each term's row in it."""
        slots = torch.from_numpy(self._slot).to(found.device)
        sums = found.new_zeros(int(self._slot.max()) + 1).index_add(0, slots, found[row, self._column])
        return sums.view(self._queries, -1)

    def sums(self, found: Sequence[torch.Tensor], row: Nodes) -> Logprobs:
        """As `tensor_sums`, for several results of `logprobs`."""
        return self.tensor_sums(torch.cat([*found]).cpu().double(), row).numpy()

    def sums_of_tails(self, found: Sequence[torch.Tensor], order: Sequence[int]) -> Logprobs:
        """As `sums`, where `found` has the rows of each sequence's `tail`, with the sequences in this `order`."""
        return self.sums(found, self.rows_in_tails(order))


@cache
def _terms(paths: tuple[TokenPath, ...]) -> Nodes:
    """Each term of each path's sum: (path, stem, distance from the stem's end, token)."""
    terms = []
    for slot, path in enumerate(paths):
        number, stem = next(pair for pair in enumerate(stems(paths)) if pair[1][: len(path) - 1] == path[:-1])
        terms += [(slot, number, len(stem) - step, token) for step, token in enumerate(path)]
    return np.array(terms)
