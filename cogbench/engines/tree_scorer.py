"""Answer probabilities from transformers, reading each distinct prefix once."""

from collections.abc import Sequence

import numpy as np
import torch

from cogbench.engines.answers import Query
from cogbench.engines.interface import Logprobs
from cogbench.engines.prefix_tree import PrefixTree
from cogbench.engines.tree_model import TreeModel, TreeWalk, float32_logits


class TreeScorer:
    name = "prefix tree"

    def __init__(self, model: TreeModel) -> None:
        self._model = model

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        sequences: list[list[int]] = []
        # Each term of each path's sum: (path number, sequence, distance from the sequence's end, token).
        terms = []
        for number, query in enumerate(queries):
            stems = {stem: len(sequences) + i for i, stem in enumerate(query.stems)}
            sequences += [query.context + list(stem) for stem in stems]
            for slot, path in enumerate(query.paths, number * len(query.paths)):
                stem = next(stem for stem in stems if stem[: len(path) - 1] == path[:-1])
                terms += [(slot, stems[stem], len(stem) - step, token) for step, token in enumerate(path)]
        slots, sequence, back, tokens = np.array(terms).T
        tree = PrefixTree(sequences, tail=back.max() + 1)
        nodes, row = np.unique(tree.tails[sequence, -1 - back], return_inverse=True)
        vocabulary, column = np.unique(tokens, return_inverse=True)

        walk, found = TreeWalk(self._model, tree), []
        with self._model.running(), float32_logits(self._model.model, vocabulary.tolist()):
            while walk.done < len(tree):
                logits = walk.advance(len(tree), nodes).float()
                found.append(logits[:, vocabulary] - logits.logsumexp(dim=1, keepdim=True))
                walk.forget_finished_branches()
        logprobs = torch.cat(found).cpu().numpy()[row, column]
        return np.bincount(slots, logprobs).astype(float).reshape(len(queries), -1)
