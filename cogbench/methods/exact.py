"""Exact: open the reply with "Rating:" and read each rating's probability from the logits."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from cogbench.engines.interface import THINKS, CannotScore, Engine, broken_logits
from cogbench.engines.out_of_memory import with_less_memory
from cogbench.errors import CogbenchError
from cogbench.methods.method import Method, Prediction, as_prompts
from cogbench.methods.sampled import Sampled
from cogbench.prompting.questionnaire import Question
from cogbench.spec.schema import Settings, TaskSpec
from cogbench.spec.yaml_files import builtin_files

# Rounding can take a sure model's mass a little above 1.
_MOST_MASS = 1.1


class Exact(Method):
    def __init__(self, spec: TaskSpec, settings: Settings) -> None:
        super().__init__(spec, settings)
        self.scoring_temperature = settings.temperature

    def on(self, engine: Engine) -> Self:
        engine.set_up_scoring(Sampled(self.spec, self.settings).for_engines(), self.settings.extra_body)
        return super().on(engine)

    @property
    def prompts_per_call(self) -> int:
        return self.engine.prompts_per_scoring

    def check(self, questions: Sequence[Question]) -> None:
        reasons = map(self.engine.why_not_score, dict.fromkeys(question.answers.spellings for question in questions))
        reason = next(filter(None, reasons), None) or (THINKS if self.engine.thinks() else None)
        for name in ("top_k", "top_p", "repetition_penalty"):
            if getattr(self.settings, name) != getattr(Settings(), name):
                reason = f"`{name}` applies to sampled replies only"
        if reason:
            raise self._refusal(reason)
        self.engine.check_scoring(as_prompts(questions), self.opening)

    def predict(self, questions: Sequence[Question]) -> list[Prediction]:
        engine, prompts = self.engine, as_prompts(questions)
        try:
            logprobs = with_less_memory(lambda: engine.score(prompts, self.opening), engine.use_less_memory)
        except CannotScore as reason:
            raise self._refusal(str(reason)) from None
        mass = logsumexp(logprobs, axis=1)
        replies = engine.scored_replies()
        unanswered = np.isneginf(mass) & bool(replies)
        if (broken := ~np.isfinite(mass) & ~unanswered).any():
            raise broken_logits(questions[int(np.argmax(broken))].label)
        if (most := np.exp(mass.max())) > _MOST_MASS:
            raise CogbenchError(
                f"The back end gives the ratings a probability of {most:.2f} in all, so its log-probabilities are "
                f"wrong. Use another, or run {self._task_with('sampled')}."
            )
        probabilities = np.exp(logprobs - np.where(unanswered, 0, mass)[:, None])
        # A reply without a rating is passed on, so that a cell that got no reply at all is not stored.
        return [
            Prediction(row, float(np.exp(mass[i])), 1, [replies[i]] if replies and unanswered[i] else ())
            for i, row in enumerate(probabilities)
        ]

    def settings_in_effect(self) -> dict[str, Any]:
        return self.engine.layout.describe()

    def report(self) -> dict[str, Any]:
        return self.engine.scoring_report()

    def _refusal(self, reason: str) -> CogbenchError:
        other = self._task_with("reasoned" if reason == THINKS else "sampled")
        return CogbenchError(f"{self.spec.task} reads the ratings' probabilities, but {reason}. Run {other}.")

    def _task_with(self, method: str) -> str:
        task, name = self.spec.task, f"{self.spec.task}_{method}"
        if name in builtin_files():
            return name
        base = "includes this one"
        if task in builtin_files():
            base = f"has `extends: {task}` and `class: !function cogbench.harness.AppraisalTask`,"
        return f"{name}, a YAML that {base} and sets `task: {name}` and `method: {method}`"
