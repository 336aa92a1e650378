"""What every method has, and the loop that the sampling methods share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.grammar import Grammar
from cogbench.engines.interface import Engine, Prompt, Sampling
from cogbench.methods.replies import final_answer
from cogbench.prompting.questions import Question
from cogbench.spec.schema import Settings, TaskSpec
from cogbench.survey import Scale

MAX_ROUNDS = 5

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Estimate:
    """The answer to one question. The fields are those of a row of Predictions."""

    values: NDArray[np.float64]
    valid: float
    asked: float
    replies: Sequence[str | None] = ()


class Method(ABC):
    kind: ClassVar[Literal["probabilities", "counts"]] = "probabilities"

    def __init__(self, spec: TaskSpec, settings: Settings) -> None:
        self.spec, self.settings = spec, settings
        self.scale = Scale(spec.scale.min, spec.scale.max)

    @property
    def opening(self) -> str:
        """How a well-formed reply starts."""
        return f"{self.spec.rating_label}:"

    @property
    def scoring_temperature(self) -> float | None:
        return None

    def prompts_per_call(self, engine: Engine) -> int:
        return engine.prompts_per_call

    def engine_name(self, engine: Engine) -> str | None:
        """It changes if a fast path is given up."""
        return self.describe(engine).get("engine")

    @abstractmethod
    def check(self, engine: Engine, questions: Sequence[Question]) -> None:
        """Raise now what would otherwise stop the run halfway."""

    @abstractmethod
    def estimate(self, engine: Engine, questions: Sequence[Question]) -> list[Estimate]: ...

    @abstractmethod
    def describe(self, engine: Engine) -> dict[str, Any]:
        """The settings that took effect."""


def as_prompts(questions: Sequence[Question]) -> list[Prompt]:
    return [Prompt(question.messages, question.label) for question in questions]


class SamplingMethod(Method, Generic[Parsed]):
    default_samples: ClassVar[int] = 30

    def __init__(self, spec: TaskSpec, settings: Settings) -> None:
        super().__init__(spec, settings)
        per_prompt = max(2, self.default_samples // 5) if spec.profile else self.default_samples
        self.sampling = Sampling(
            replies=settings.samples or per_prompt,
            seed=settings.seed or 0,
            temperature=settings.temperature,
            top_k=settings.top_k,
            top_p=settings.top_p,
            repetition_penalty=settings.repetition_penalty,
            max_tokens=settings.max_gen_toks,
            opening=self.opening,
            prefill=settings.prefill,
            grammar=self.grammar(),
            extra=settings.extra_body,
        )

    def prompts_per_call(self, engine: Engine) -> int:
        return engine.prompts_per_sampling

    def grammar(self) -> Grammar | None:
        """What may follow the opening, where an engine can enforce it."""
        return None

    @abstractmethod
    def parse(self, answer: str) -> Parsed | None: ...

    @abstractmethod
    def combine(self, parsed: list[list[Parsed]]) -> NDArray[np.float64]:
        """A row of values for each question's valid replies, of which there is at least one."""

    def replies_needed(self, question: Question) -> int:
        return 1

    def check(self, engine: Engine, questions: Sequence[Question]) -> None:
        engine.check_sampling(as_prompts(questions), self.sampling)

    def estimate(self, engine: Engine, questions: Sequence[Question]) -> list[Estimate]:
        prompts = as_prompts(questions)
        replies: list[list[str | None]] = [[] for _ in questions]
        parsed: list[list[Parsed]] = [[] for _ in questions]
        wanting = list(range(len(questions)))
        for round_number in range(MAX_ROUNDS):
            drawn = engine.sample([prompts[i] for i in wanting], replace(self.sampling, round=round_number))
            for i, new in zip(wanting, drawn, strict=True):
                meanings = {reply: self.parse(final_answer(reply)) for reply in set(new)}
                replies[i] += new
                parsed[i] += [meaning for reply in new if (meaning := meanings[reply]) is not None]
            wanting = [i for i in wanting if len(parsed[i]) < self.replies_needed(questions[i])]
            if not wanting or self.sampling.temperature == 0:
                break
        values = np.zeros((len(questions), self.scale.size))
        if answered := [i for i in range(len(questions)) if parsed[i]]:
            values[answered] = self.combine([parsed[i] for i in answered])
        return [
            Estimate(row, len(good), len(all_), all_) for row, good, all_ in zip(values, parsed, replies, strict=True)
        ]

    def describe(self, engine: Engine) -> dict[str, Any]:
        return self.settings.model_dump(exclude={"do_sample"}) | {
            "samples": self.sampling.replies,
            **engine.describe_sampling(self.sampling),
        }
