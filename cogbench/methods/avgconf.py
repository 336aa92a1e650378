"""Avg-Conf: each reply is a rating and a confidence, and a rating's probability is its share of all confidence."""

from bisect import bisect
from collections.abc import Iterator
from functools import lru_cache
from string import digits

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.grammar import END, START, Grammar
from cogbench.methods.method import SamplingMethod
from cogbench.methods.replies.claims import CACHED_REPLIES, Claim, agreed, any_case, label_pattern, standing
from cogbench.methods.replies.ratings import rating_claims, to_float
from cogbench.survey import Scale

_LABEL = label_pattern("confidence score", "confidence level", "confidence")
_CONFIDENCE = any_case(rf"{_LABEL}\s?(?:[:=]|is|of)?\s?(?P<number>(?>\d+(?:[.,]\d+)?|\.\d+))(?P<percent> ?%)?")
# A range, a fraction, or a number that the token limit cut short.
_NOT_ONE_CHANCE = any_case(r" ?\(?(?:[-/~]|in|out of|to|or) ?(?:\.?\d|\Z)|(?<=\D0)\.\Z|\w")


class AvgConf(SamplingMethod[tuple[int, float]]):
    def grammar(self) -> Grammar:
        return Grammar(
            {
                START: [(f" {rating}, Confidence: ", "chance") for rating in self.scale.ratings],
                "chance": [("0.", "tenths"), ("1.0", END)],
                "tenths": [(digit, after) for digit in digits for after in ("hundredths", END)],
                "hundredths": [(digit, END) for digit in digits],
            }
        )

    def parse(self, answer: str) -> tuple[int, float] | None:
        return _parse(answer, self.scale, self.spec.rating_label)

    def combine(self, parsed: list[list[tuple[int, float]]]) -> NDArray[np.float64]:
        rows = []
        for replies in parsed:
            places, confidences = zip(*replies, strict=True)
            weights = np.bincount(places, confidences if any(confidences) else None, minlength=self.scale.size)
            rows.append(weights / weights.sum())
        return np.array(rows)[:, self.answers.places]


@lru_cache(CACHED_REPLIES)
def _parse(answer: str, scale: Scale, label: str) -> tuple[int, float] | None:
    """The rating that the reply commits to, and the confidence that was given with that rating."""
    ratings, confidences = list(rating_claims(answer, scale, label)), list(_confidence_claims(answer))
    counting = standing(answer, ratings)
    if (point := agreed(counting)) is None or not confidences:
        return None
    # A confidence belongs to the rating before it, or to the one after it in a reply that starts with a confidence.
    starts = [rating.start for rating in ratings]
    offset = 0 if confidences[0].start < starts[0] else -1
    owners = {claim: bisect(starts, claim.start) + offset for claim in standing(answer, confidences)}
    if len(starts) in owners.values():  # A confidence is left over, so the order is unclear.
        return None
    counting_starts = {rating.start for rating in counting}
    confidence = agreed(claim for claim, owner in owners.items() if starts[owner] in counting_starts)
    return None if confidence is None else (point, confidence)


def _confidence_claims(answer: str) -> Iterator[Claim[float]]:
    for found in _CONFIDENCE.finditer(answer):
        chance = to_float(found["number"]) / (100 if found["percent"] else 1)
        valid = chance <= 1 and not _NOT_ONE_CHANCE.match(answer, found.end())
        yield Claim(chance if valid else None, *found.span())
