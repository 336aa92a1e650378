"""Sampled, the paper's method: draw free replies, and count the ratings in them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.interface import Parse
from cogbench.errors import CogbenchError
from cogbench.methods.method import SamplingMethod
from cogbench.methods.replies import parse_rating, parse_word
from cogbench.prompting.questionnaire import Question


class Sampled(SamplingMethod[int]):
    kind = "counts"

    def parse(self, answer: str) -> int | None:
        if words := self.answers.words:
            return parse_word(answer, words, self.opening)
        place = parse_rating(answer, self.scale, self.spec.rating_label)
        return None if place is None else self.answers.places.index(place)

    def for_engines(self) -> Parse:
        """Reads a reply to any of the task's questions, whose answers an engine knows only by their spellings."""
        methods = {answers.spellings: self.of(answers) for answers in self.spec.answers.values()}
        return lambda reply, spellings: methods[spellings].read(reply)

    def check(self, questions: Sequence[Question]) -> None:
        for name, answers in {question.dimension: question.answers for question in questions}.items():
            for point, word in enumerate(answers.words):
                if self.of(answers).read(f"{self.opening} {word}") != point:
                    raise CogbenchError(
                        f"{self.spec.task}: in a free reply, the option {word!r} of {name} cannot be told from "
                        "another, or from formatting. Reword it, or use `method: exact`."
                    )
        super().check(questions)

    def replies_needed(self, question: Question) -> int:
        return question.panel_size

    def combine(self, parsed: list[list[int]]) -> NDArray[np.float64]:
        return np.array([np.bincount(points, minlength=self.scale.size) for points in parsed], dtype=float)
