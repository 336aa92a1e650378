"""Sampled, the paper's method: draw free replies, and count the ratings in them."""

import numpy as np
from numpy.typing import NDArray

from cogbench.methods.method import SamplingMethod
from cogbench.methods.replies import parse_rating, parse_word
from cogbench.prompting.questionnaire import Question


class Sampled(SamplingMethod[int]):
    kind = "counts"

    def parse(self, answer: str) -> int | None:
        if words := self.spec.answer_words:
            return parse_word(answer, words, self.opening)
        return parse_rating(answer, self.scale, self.spec.rating_label)

    def replies_needed(self, question: Question) -> int:
        return question.panel_size

    def combine(self, parsed: list[list[int]]) -> NDArray[np.float64]:
        return np.array([np.bincount(points, minlength=self.scale.size) for points in parsed], dtype=float)
