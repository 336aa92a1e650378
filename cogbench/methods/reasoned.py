"""Reasoned: sample a few traces of reasoning, read the ratings' probabilities after each, and average them."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from cogbench.arrays import Floats
from cogbench.engines.interface import Engine, Sampling, Trace, broken_logits
from cogbench.methods.method import Drawn, Prediction, SamplingMethod, as_prompts
from cogbench.methods.replies.claims import label_pattern
from cogbench.methods.sampled import Sampled
from cogbench.prompting.questionnaire import Question
from cogbench.scoring.cell_scores import at_temperature
from cogbench.scoring.panel_metrics import cdf
from cogbench.spec.schema import Settings, TaskSpec
from cogbench.survey import Answers

logger = logging.getLogger(__name__)

_WARNINGS = {
    "unfinished": (
        "Some traces stop before their rating. If they are cut short, raise max_gen_toks in --gen_kwargs, or "
        "max_length in --model_args if they fill the context."
    ),
    "counted": "After some traces the ratings' probabilities cannot be read, so their final answers are counted.",
}


class _FinalAnswer(Sampled):
    """Reads a reply from its answer's label on. A rating in the reasoning before it is a draft, as it is on `hf`."""

    def parse(self, answer: str) -> int | None:
        label = re.search(rf"(?im)(?:^|(?<=[.!?] )){label_pattern(self.opening)} ?:", answer)
        return super().parse(answer[label.start() :] if label else answer)


class Reasoned(SamplingMethod[Floats]):
    """A trace is parsed to each rating's probability after it. Their sum is the mass on valid answers."""

    default_samples = 4

    def __init__(self, spec: TaskSpec, settings: Settings, answers: Answers | None = None) -> None:
        super().__init__(spec, settings, answers)
        self.sampling = replace(self.sampling, opening="Reasoning:", traces=True)
        self._free_replies = _FinalAnswer(spec, settings, answers)
        self._traces: Counter[str] = Counter()
        self._warned: set[str] = set()

    def on(self, engine: Engine) -> Self:
        engine.set_up_scoring(self._free_replies.for_engines(), self.settings.extra_body)
        return super().on(engine)

    def check(self, questions: Sequence[Question]) -> None:
        self.engine.thinks()  # A model may turn out to think by itself, and then needs more room.
        super().check(questions)

    def parse(self, answer: str) -> Floats | None:
        """Where no probabilities can be read, the final answer counts as certain."""
        point = self._free_replies.parse(answer)
        return None if point is None else np.eye(self.scale.size)[point]

    def replies_needed(self, question: Question) -> int:
        """It takes two traces to estimate how much they vary."""
        return 2

    def predict(self, questions: Sequence[Question]) -> list[Prediction]:
        self._traces.clear()  # Each batch is stored with its own shares.
        return super().predict(questions)

    def draw(self, questions: list[Question], sampling: Sampling) -> list[Drawn[Floats]]:
        reasoned = self.engine.reason(as_prompts(questions), sampling, self.opening)
        return [
            [(trace.reply, self._chances(trace, question)) for trace in traces]
            for question, traces in zip(questions, reasoned, strict=True)
        ]

    def combine(self, parsed: list[list[Floats]]) -> Floats:
        return np.array([self._distributions(chances).mean(axis=0) for chances in parsed])

    def prediction(self, values: Floats, valid: list[Floats], replies: list[str | None]) -> Prediction:
        noise = 0.0
        if len(valid) > 1:
            # The terms of `cramer`, or of `brier`, which has half the squares.
            shares = cdf(self._distributions(valid)) if self.answers.ordered else self._distributions(valid) / 2**0.5
            noise = shares.var(axis=0, ddof=1).sum() / len(valid)
        return Prediction(values, float(np.sum(valid)), len(replies), replies, float(noise))

    def report(self) -> dict[str, Any]:
        traces = self._traces
        shares = {f"{name}_traces": traces[name] / traces["all"] for name in _WARNINGS}
        return (self.engine.scoring_report() if traces["read"] else {}) | super().report() | shares

    def _chances(self, trace: Trace, question: Question) -> Floats | None:
        self._tally("all")
        if not trace.is_finished:
            self._tally("unfinished")
        if trace.logprobs is None:
            if (final := self.of(question.answers).read(trace.reply)) is not None:
                self._tally("counted")
            return final
        chances = np.exp(trace.logprobs)
        if not 0 < chances.sum() < np.inf:
            raise broken_logits(question.label)
        self._tally("read")
        return chances

    def _tally(self, kind: str) -> None:
        if kind in _WARNINGS and kind not in self._warned:
            self._warned.add(kind)
            logger.warning("%s The record's `%s_traces` gives their share.", _WARNINGS[kind], kind)
        self._traces[kind] += 1

    def _distributions(self, chances: list[Floats]) -> Floats:
        return at_temperature(np.array(chances), self.sampling.temperature)
