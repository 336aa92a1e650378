"""Answer probabilities from transformers, reading each distinct prefix once."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from cogbench.engines.hf.hooks import float32_logits
from cogbench.engines.hf.prefix_tree import Nodes, PrefixTree
from cogbench.engines.hf.tree_model import TreeModel, TreeWalk
from cogbench.engines.interface import Logprobs
from cogbench.engines.queries import Query, TokenPath, stems


class TreeScorer:
    name = "prefix tree"

    def __init__(self, model: TreeModel) -> None:
        self._model = model

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        sequences: list[list[int]] = []
        terms = []
        for number, query in enumerate(queries):
            terms.append(np.add(_terms(query.paths), [number * len(query.paths), len(sequences), 0, 0]))
            sequences += [query.context + list(stem) for stem in stems(query.paths)]
        slots, sequence, back, tokens = np.concatenate(terms).T
        tree = PrefixTree(sequences, tail=back.max() + 1)
        nodes, row = np.unique(tree.tails[sequence, -1 - back], return_inverse=True)
        vocabulary, column = np.unique(tokens, return_inverse=True)

        columns = torch.from_numpy(vocabulary).to(self._model.device)
        walk, found = TreeWalk(self._model, tree), []
        with self._model.running(), float32_logits(self._model.model, vocabulary.tolist()):
            while walk.done < len(tree):
                logits = walk.advance(len(tree), nodes).float()
                found.append(logits[:, columns.to(logits.device)] - logits.logsumexp(dim=1, keepdim=True))
                walk.forget_finished_branches()
        logprobs = torch.cat(found).cpu().numpy()[row, column]
        return np.bincount(slots, logprobs).astype(float).reshape(len(queries), -1)


@cache
def _terms(paths: tuple[TokenPath, ...]) -> Nodes:
    """A path's log-probability is a sum over its tokens. List each as (path, stem, steps before its end, token)."""
    terms = []
    for slot, path in enumerate(paths):
        number, stem = next(pair for pair in enumerate(stems(paths)) if pair[1][: len(path) - 1] == path[:-1])
        terms += [(slot, number, len(stem) - step, token) for step, token in enumerate(path)]
    return np.array(terms)
