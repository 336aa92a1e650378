"""Avg-Conf: each reply is a rating and a confidence, and a rating's probability is its share of all confidence."""

import re
from string import digits

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.grammar import END, START, Grammar
from cogbench.methods.base import SamplingMethod
from cogbench.methods.replies import parse_rating, to_float

_CONFIDENCE = re.compile(
    r"confidence(?: score| level)?\s*(?:[:=]|is|of)?\s*(?!0\.\Z)((?>\d+(?:[.,]\d+)?|\.\d+))"
    r"(?! *(?:[-/]|in|out of|to) *\d)( *%)?",
    re.IGNORECASE,
)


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
        point, match = parse_rating(answer, self.scale, self.spec.rating_label), _CONFIDENCE.search(answer)
        if point is None or not match:
            return None
        confidence = to_float(match[1]) / (100 if match[2] else 1)
        return (point, confidence) if confidence <= 1 else None

    def combine(self, parsed: list[list[tuple[int, float]]]) -> NDArray[np.float64]:
        rows = []
        for replies in parsed:
            points, confidences = zip(*replies, strict=True)
            weights = np.bincount(points, confidences if any(confidences) else None, minlength=self.scale.size)
            rows.append(weights / weights.sum())
        return np.array(rows)
