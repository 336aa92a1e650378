"""A fast scorer that is held against the plain one, on the loaded model and the real prompts."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from cogbench.engines import progress
from cogbench.engines.interface import Logprobs
from cogbench.engines.out_of_memory import ran_out_of_memory
from cogbench.engines.queries import Query, Scorer

logger = logging.getLogger(__name__)

# Gaps are root mean squares of log-probabilities. Rounding in float32 stays below this one.
FLOAT32_GAP = 4e-4
_NOISE_TRIALS = 5
_NOISE_MARGIN = 3


class SelfCheck:
    """Checks the first call, and each later one with a longer prompt, since attention may change with length.

    Args:
        tolerance: a gap that always passes.
        jittered: the plain scorer with other rounding errors. A larger gap passes only if this moves about as far.
        slower: takes over if the check fails. The default is the plain scorer.
    """

    def __init__(
        self,
        fast: Scorer,
        plain: Scorer,
        tolerance: float = FLOAT32_GAP,
        jittered: Callable[[Sequence[Query]], Logprobs] | None = None,
        slower: Scorer | None = None,
    ) -> None:
        self._fast: Scorer | None = fast
        self._plain, self._tolerance, self._jittered = plain, tolerance, jittered
        self._slower, self._checked_length = slower or plain, 0

    @property
    def name(self) -> str:
        return (self._fast or self._slower).name

    @property
    def is_fast(self) -> bool:
        return self._fast is not None

    def vouches_for(self, prompts: Sequence[list[int]]) -> bool:
        """Whether the fast path is right on prompts like these. Sampling reads a prompt just as scoring does."""
        longest = max(prompts, key=len)
        if self.is_fast and len(longest) > self._checked_length:
            paths = tuple((token,) for token in sorted(set(longest[-8:])))
            with progress.part(0):  # The caller's own work is still to come.
                self([Query(tokens, paths) for tokens in (*prompts[:3], longest)])
        return self.is_fast

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        if self._fast is None:
            return self._slower(queries)
        longest = max(range(len(queries)), key=lambda i: len(queries[i].context))
        due = len(queries[longest].context) > self._checked_length
        try:
            with progress.part(0.9 if due else 1):
                logprobs = self._fast(queries)
        except Exception as error:
            # An architecture that does not suit can fail in any way, but it does so at once.
            if self._checked_length or ran_out_of_memory(error):
                raise
            return self._give_up(queries, f"does not suit this model ({error})")
        if due:
            # In sorted order the last prompt is the one with the most others before it.
            last = max(range(len(queries)), key=lambda i: queries[i].context)
            probes = [longest] if self._checked_length else sorted({longest, last})
            with progress.part(0.1):
                agrees = self._agrees([queries[i] for i in probes], logprobs[probes])
            if not agrees:
                return self._give_up(queries, "disagrees with plain loglikelihood on this model")
            self._checked_length = len(queries[longest].context)
        return logprobs

    def _agrees(self, queries: Sequence[Query], logprobs: Logprobs) -> bool:
        expected = self._plain(queries)
        gap = _gap(logprobs, expected)
        for _ in range(_NOISE_TRIALS):
            if gap > self._tolerance and self._jittered:
                self._tolerance = max(self._tolerance, _NOISE_MARGIN * _gap(self._jittered(queries), expected))
        return gap <= self._tolerance

    def _give_up(self, queries: Sequence[Query], reason: str) -> Logprobs:
        logger.warning("The %s %s. Using %s, which is slower.", self.name, reason, self._slower.name)
        self._fast = None
        return self._slower(queries)


def _gap(first: Logprobs, second: Logprobs) -> float:
    """A value that is NaN or infinite in both is the model's fault, which the caller reports."""
    either = np.isfinite(first) | np.isfinite(second)
    return float(np.sqrt(np.mean((first[either] - second[either]) ** 2))) if either.any() else 0.0
