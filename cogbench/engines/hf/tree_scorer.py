"""Answer probabilities from transformers, reading each distinct prefix once."""

from collections.abc import Sequence

from cogbench.engines.hf.answer_terms import AnswerTerms
from cogbench.engines.hf.hooks import float32_logits
from cogbench.engines.hf.prefix_tree import PrefixTree
from cogbench.engines.hf.tree_model import TreeModel, TreeWalk
from cogbench.engines.interface import Logprobs
from cogbench.engines.queries import Query


class TreeScorer:
    name = "prefix tree"

    def __init__(self, model: TreeModel) -> None:
        self._model = model

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        terms = AnswerTerms(queries)
        tree = PrefixTree(terms.sequences, terms.tail)
        nodes, row = terms.nodes_in(tree)
        walk, found = TreeWalk(self._model, tree), []
        with self._model.running(), float32_logits(self._model.model, terms.vocabulary):
            while walk.done < len(tree):
                found.append(terms.logprobs(walk.advance(len(tree), nodes)))
                walk.forget_finished_branches()
        return terms.sums(found, row)
