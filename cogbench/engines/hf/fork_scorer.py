"""Answer probabilities from copies of a cache."""

from collections.abc import Sequence

from cogbench.engines import progress
from cogbench.engines.hf.answer_terms import AnswerTerms
from cogbench.engines.hf.batches import batches_by_length
from cogbench.engines.hf.fork_model import ForkModel
from cogbench.engines.hf.hooks import float32_logits, progress_by_layer
from cogbench.engines.interface import Logprobs
from cogbench.engines.queries import Query


class ForkScorer:
    name = "forked cache"

    def __init__(self, model: ForkModel) -> None:
        self._model = model

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        model, terms, found, order = self._model, AnswerTerms(queries), [], []
        with model.running(), float32_logits(model.model, terms.vocabulary):
            for fork in model.forks(terms.sequences, terms.tail):
                rests = {member: terms.sequences[member][fork.depth :] for member in fork.members}
                for batch in batches_by_length(rests, model.tokens_per_pass):
                    cache, rows = model.copies(fork.cache, len(batch)), [rests[member] for member in batch]
                    with progress.part(len(batch) / len(terms.sequences)), progress_by_layer(model.model):
                        found.append(terms.logprobs(model.read(cache, fork.depth, rows, terms.tail)[0]))
                    order += batch
        return terms.sums_of_tails(found, order)
