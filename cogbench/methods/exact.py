"""Exact: open the reply with "Rating:" and read each rating's probability from the logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from cogbench.engines.interface import Engine
from cogbench.errors import CogbenchError
from cogbench.methods.base import Estimate, Method, as_prompts
from cogbench.prompting.questions import Question
from cogbench.spec.schema import Settings
from cogbench.spec.yaml_files import builtin_files


class Exact(Method):
    @property
    def scoring_temperature(self) -> float:
        return self.settings.temperature

    @property
    def answers(self) -> list[str]:
        return self.spec.answer_words or [str(rating) for rating in self.scale.ratings]

    def check(self, engine: Engine, questions: Sequence[Question]) -> None:
        reason = engine.why_not_score(self.answers)
        for name in ("top_k", "top_p", "repetition_penalty"):
            if getattr(self.settings, name) != getattr(Settings(), name):
                reason = f"`{name}` applies to sampled replies only"
        if reason:
            sampled = f"{self.spec.task}_sampled"
            if sampled not in builtin_files():
                sampled += f", a YAML that includes this one and sets `task: {sampled}` and `method: sampled`"
            raise CogbenchError(f"{self.spec.task} reads the ratings' probabilities, but {reason}. Run {sampled}.")
        engine.check_scoring(as_prompts(questions), self.opening, self.answers)

    def estimate(self, engine: Engine, questions: Sequence[Question]) -> list[Estimate]:
        logprobs = engine.score(as_prompts(questions), self.opening, self.answers)
        mass = logsumexp(logprobs, axis=1)
        if (broken := ~np.isfinite(mass)).any():
            raise CogbenchError(
                f"The model's logits are NaN or infinite for {questions[int(np.argmax(broken))].label}. "
                "Half precision can overflow: try dtype=bfloat16 or dtype=float32."
            )
        probabilities = np.exp(logprobs - mass[:, None])
        return [Estimate(row, float(np.exp(valid)), 1) for row, valid in zip(probabilities, mass, strict=True)]

    def describe(self, engine: Engine) -> dict[str, Any]:
        return {"temperature": self.settings.temperature, **engine.describe_scoring()}
