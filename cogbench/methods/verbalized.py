"""Verbalized: each reply states the share of people for every rating, and the distribution is their mean."""

import re
from string import digits

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.grammar import END, START, Grammar, Rules
from cogbench.methods.base import SamplingMethod
from cogbench.methods.replies import after_opening, to_float

_SHARE = re.compile(
    r"(?<![\d.])(-?\d+)(?: *\([^()]*\))? *[:=] *((?>\d+(?:\.\d+|,\d+(?= *%))?|\.\d+))(?>( *%)?)(?![-/\N{EN DASH}]\d)"
)


class Verbalized(SamplingMethod[tuple[float, ...]]):
    default_samples = 5

    @property
    def opening(self) -> str:
        return "Shares:"

    def grammar(self) -> Grammar:
        """Whole percentages. The "none" states have seen only zeros, and the last of them takes no more."""
        rules: Rules = {START: [(f" {self.scale.low}: ", "none0")]}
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
        found = _SHARE.findall(after_opening(answer, self.opening))
        stated = sorted((float(rating), to_float(share)) for rating, share, _ in found)
        total = sum(share for _, share in stated)
        # Bare numbers must add up, or they may be something else, or cut short.
        whole = all(percent for *_, percent in found) or min(abs(total - 1), abs(total / 100 - 1)) < 0.05
        if [rating for rating, _ in stated] != list(self.scale.ratings) or not whole or not 0 < total < np.inf:
            return None
        return tuple(share / total for _, share in stated)

    def combine(self, parsed: list[list[tuple[float, ...]]]) -> NDArray[np.float64]:
        return np.array([np.mean(shares, axis=0) for shares in parsed])
