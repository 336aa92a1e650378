"""A fast scorer that is held against the plain one, on the loaded model and the real prompts."""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from cogbench.engines.answers import Query
from cogbench.engines.interface import Logprobs
from cogbench.engines.memory import ran_out_of_memory
from cogbench.engines.token_engine import Scorer

logger = logging.getLogger(__name__)

# The largest gaps that rounding explains: in an answer's share, and in the log of all the answers' mass.
FULL_PRECISION = (1e-4, 2e-3)
HALF_PRECISION = (0.1, 0.5)


def agree(fast: Logprobs, plain: Logprobs, tolerance: tuple[float, float]) -> bool:
    """NaN in both is the model's fault, which the caller reports."""
    with np.errstate(invalid="ignore"):
        shares = np.allclose(softmax(fast, axis=1), softmax(plain, axis=1), rtol=0, atol=tolerance[0], equal_nan=True)
        masses = np.logaddexp.reduce(fast, axis=1), np.logaddexp.reduce(plain, axis=1)
    return shares and np.allclose(*masses, rtol=0, atol=tolerance[1], equal_nan=True)


class CheckedScorer:
    """Checks the first call, and each later one with a longer prompt, since attention may change with length."""

    def __init__(self, fast: Scorer, plain: Scorer, tolerance: tuple[float, float]) -> None:
        self._fast: Scorer | None = fast
        self._plain, self._tolerance = plain, tolerance
        self._checked_length = 0

    @property
    def name(self) -> str:
        return (self._fast or self._plain).name

    @property
    def is_fast(self) -> bool:
        return self._fast is not None

    def is_unchecked(self, length: int) -> bool:
        return self.is_fast and length > self._checked_length

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        if self._fast is None:
            return self._plain(queries)
        try:
            logprobs = self._fast(queries)
        except Exception as error:
            # An architecture that does not suit can fail in any way, but it does so at once.
            if self._checked_length or ran_out_of_memory(error):
                raise
            return self._give_up(queries, f"does not suit this model ({error})")
        longest = max(range(len(queries)), key=lambda i: len(queries[i].context))
        if self.is_unchecked(len(queries[longest].context)):
            # In sorted order the last prompt is the one with the most others before it.
            last = max(range(len(queries)), key=lambda i: queries[i].context)
            probes = [longest] if self._checked_length else sorted({longest, last})
            if not agree(logprobs[probes], self._plain([queries[i] for i in probes]), self._tolerance):
                return self._give_up(queries, "disagrees with plain loglikelihood on this model")
            self._checked_length = len(queries[longest].context)
        return logprobs

    def _give_up(self, queries: Sequence[Query], reason: str) -> Logprobs:
        logger.warning("The %s %s. Using plain loglikelihood, which is slower.", self.name, reason)
        self._fast = None
        return self._plain(queries)
