"""Verbalized: each reply states the share of people for every rating, and the distribution is their mean."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import digits

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.grammar import END, START, Grammar, Transitions
from cogbench.methods.method import SamplingMethod
from cogbench.methods.replies.claims import CACHED_REPLIES, GLOSS, Claim, any_case, committed, label_pattern
from cogbench.methods.replies.ratings import to_float
from cogbench.survey import Scale

_SHARE = any_case(
    rf"(?P<label>{label_pattern('shares')} ?:\s?)?"
    rf"(?<![\d.])(?P<rating>[-+]?\d++){GLOSS}"
    r"(?:\n(?:share|percent\w{0,3}))? ?[:=] ?"  # In a table, the share comes under a heading.
    r"(?P<share>(?>\d+(?:\.\d+|,\d+(?= ?%))?|\.\d+))(?P<percent> ?%)?+"
    r"(?!(?:[-/]| to | or )\d)"  # Not a range or a fraction.
)


class Verbalized(SamplingMethod[tuple[float, ...]]):
    default_samples = 5

    @property
    def opening(self) -> str:
        return "Shares:"

    def grammar(self) -> Grammar:
        """Whole percentages. The "none" states have seen only zeros, and the last of them takes no more."""
        rules: Transitions = {START: [(f" {self.scale.low}: ", "none0")]}
        for point, rating in enumerate(self.scale.ratings):
            last = rating == self.scale.high
            tail, some = ("%", END) if last else (f"%, {rating + 1}: ", f"some{point + 1}")
            positive = [(f"100{tail}", some), *((digit, f"units{point}") for digit in digits[1:])]
            rules[f"units{point}"] = [(f"{digit}{tail}", some) for digit in ("", *digits)]
            rules[f"none{point}"] = positive if last else [*positive, (f"0{tail}", f"none{point + 1}")]
            if point:
                rules[f"some{point}"] = [*positive, (f"0{tail}", some)]
        return Grammar(rules)

    def parse(self, answer: str) -> tuple[float, ...] | None:
        return _parse(answer, self.scale)

    def combine(self, parsed: list[list[tuple[float, ...]]]) -> NDArray[np.float64]:
        return np.array([np.mean(shares, axis=0) for shares in parsed])[:, self.answers.places]


@lru_cache(CACHED_REPLIES)
def _parse(answer: str, scale: Scale) -> tuple[float, ...] | None:
    claims = (Claim(_normalised(found, scale), found[0].start(), found[-1].end()) for found in _lists(answer))
    return committed(answer, claims)


def _lists(answer: str) -> Iterator[list[re.Match[str]]]:
    """The reply's lists of shares. A new one starts at a label, or where a rating comes again."""
    shares: dict[str, re.Match[str]] = {}
    for found in _SHARE.finditer(answer):
        if shares and (found["label"] or found["rating"] in shares):
            yield list(shares.values())
            shares = {}
        shares[found["rating"]] = found
    if shares:
        yield list(shares.values())


def _normalised(shares: list[re.Match[str]], scale: Scale) -> tuple[float, ...] | None:
    stated = sorted((float(found["rating"]), to_float(found["share"])) for found in shares)
    total = sum(share for _, share in stated)
    # Bare numbers must add up, or they may be something else, or cut short.
    whole = all(found["percent"] for found in shares) or min(abs(total - 1), abs(total / 100 - 1)) < 0.05
    if [rating for rating, _ in stated] != list(scale.ratings) or not whole or not 0 < total < np.inf:
        return None
    return tuple(share / total for _, share in stated)
