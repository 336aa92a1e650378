"""Pair-Rank: each reply ranks all the ratings, and the distribution is the Bradley-Terry fit to who precedes whom."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from cogbench.engines.grammar import END, START, Grammar
from cogbench.methods.method import SamplingMethod
from cogbench.methods.replies.claims import CACHED_REPLIES, GLOSS, Claim, any_case, committed, label_pattern
from cogbench.survey import Scale

# Wins added each way to every pair, per ranking, so that the fit exists and does not sharpen with more rankings.
SMOOTHING = 1 / 60
_TOLERANCE = 1e-10

_RATING = r"[-+]?\d++(?:\.\d++)?"
_LIST = any_case(
    rf"(?P<label>{label_pattern('ranking', 'answer')}(?: ?[:=\n]| is:?)\s?)?"
    rf"(?P<ratings>{_RATING}{GLOSS}(?:\s?[>,;]\s?{_RATING}{GLOSS})*+)"
)
_LEAST_LIKELY_FIRST = any_case(r"\bleast(?: likely)? (?:to (?:the )?most|first)|\bascending|\bincreasing order")


class PairRank(SamplingMethod[tuple[int, ...]]):
    @property
    def opening(self) -> str:
        return "Ranking:"

    def grammar(self) -> Grammar:
        """A state is the set of points that are still to be named."""
        size = self.scale.size

        def state(left: set[int]) -> str:
            return START if len(left) == size else f"left{sum(1 << point for point in left)}" if left else END

        rules = {}
        for count in range(1, size + 1):
            for left in map(set, combinations(range(size), count)):
                joint = " " if count == size else " > "
                rules[state(left)] = [
                    (f"{joint}{self.scale.low + point}", state(left - {point})) for point in sorted(left)
                ]
        return Grammar(rules)

    def parse(self, answer: str) -> tuple[int, ...] | None:
        return _parse(answer, self.scale)

    def combine(self, parsed: list[list[tuple[int, ...]]]) -> NDArray[np.float64]:
        ranks = (np.argsort(rankings, axis=1)[:, self.answers.places] for rankings in parsed)
        return bradley_terry(np.array([(rank[:, :, None] < rank[:, None, :]).mean(axis=0) for rank in ranks]))


@lru_cache(CACHED_REPLIES)
def _parse(answer: str, scale: Scale) -> tuple[int, ...] | None:
    return None if _LEAST_LIKELY_FIRST.search(answer) else committed(answer, _ranking_claims(answer, scale))


def _ranking_claims(answer: str, scale: Scale) -> Iterator[Claim[tuple[int, ...]]]:
    bare_reply = answer.rstrip(".")
    for found in _LIST.finditer(answer):
        ratings = [float(rating) for rating in re.findall(_RATING, found["ratings"])]
        complete = sorted(ratings) == list(scale.ratings)
        points = tuple(int(rating) - scale.low for rating in ratings) if complete else None
        if found["label"]:
            yield Claim(points, *found.span())
        elif complete:  # In a sentence, a list with commas may only be naming the scale.
            yield Claim(points, *found.span(), firm=">" in found[0] or found[0] == bare_reply)


def bradley_terry(precedes: NDArray[np.float64]) -> NDArray[np.float64]:
    """The maximum-likelihood strengths, summing to 1, by Newton's method on all cells at once.

    `precedes[cell, i, j]` is the share of rankings that put i before j.
    """
    size = precedes.shape[1]
    pairs = 1 - np.eye(size)
    wins, games = ((precedes + SMOOTHING) * pairs).sum(axis=2), (1 + 2 * SMOOTHING) * pairs
    strengths = np.zeros(wins.shape)
    while True:
        beats = expit(strengths[:, :, None] - strengths[:, None, :])
        weights = games * beats * (1 - beats)
        # The likelihood ignores a common shift; the added 1 pins it, and makes the matrix invertible.
        curvature = np.eye(size) * weights.sum(axis=2, keepdims=True) - weights + 1
        step = np.linalg.solve(curvature, (wins - (games * beats).sum(axis=2))[..., None])[..., 0]
        longest = abs(step).max(axis=1, keepdims=True)
        strengths += step / np.maximum(longest, 1)
        if longest.max() < _TOLERANCE:
            return softmax(strengths, axis=1)
