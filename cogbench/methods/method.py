"""What a run asks for its predictions, and the loop that the sampling methods share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from cogbench.engines import progress
from cogbench.engines.grammar import Grammar
from cogbench.engines.interface import Engine, Prompt, Replies, Sampling
from cogbench.engines.out_of_memory import with_less_memory
from cogbench.errors import CogbenchError, excerpt
from cogbench.methods.replies import final_answer
from cogbench.prompting.questionnaire import Question
from cogbench.scoring.summary import NO_VALID_REPLY_HINT
from cogbench.spec.schema import Settings, TaskSpec
from cogbench.survey import Answers

MAX_ROUNDS = 5
# So many replies without a valid one mean a fault in the set-up, which need not be paid for 25,200 times.
_HOPELESS_REPLIES = 5_000
# A free reply has room for an option of this length, however it is split into tokens.
_SHORT_WORD_BYTES = 16

Key = TypeVar("Key")
Parsed = TypeVar("Parsed")
Drawn = list[tuple[str | None, Parsed | None]]
"""One prompt's replies, each with what it says, or None if it is invalid."""


@dataclass(frozen=True)
class Prediction:
    """What is predicted for one question. The fields are those of a row of Predictions."""

    values: NDArray[np.float64]
    valid: float
    asked: float
    replies: Sequence[str | None] = ()
    noise: float = 0.0


class Predictor(ABC):
    """Whatever turns questions into predictions: a method on an engine, or an encoder.

    Attributes:
        scoring_temperature: applied to the predictions when they are scored. None where that has no meaning.
    """

    kind: ClassVar[Literal["probabilities", "counts"]] = "probabilities"
    scoring_temperature: float | None = None

    @property
    @abstractmethod
    def prompts_per_call(self) -> int:
        """How many questions it should be given at once."""

    @abstractmethod
    def check(self, questions: Sequence[Question]) -> None:
        """Raise now what would otherwise stop the run halfway."""

    @abstractmethod
    def predict(self, questions: Sequence[Question]) -> list[Prediction]: ...

    @abstractmethod
    def settings_in_effect(self) -> dict[str, Any]:
        """For the record. A stored prediction is reused only under the same settings."""

    def report(self) -> dict[str, Any]:
        """For the record: how the last call was answered. It is stored with those predictions."""
        return {}

    def findings(self) -> dict[str, Any]:
        """For the record: what `check` has found out about the run as a whole."""
        return {}


class Method(Predictor):
    """What to ask, and how the answers become a distribution. It can predict once it is `on` an engine.

    Attributes:
        answers, scale: those whose replies it reads. The default is the first dimension's. It predicts any question.
    """

    engine: Engine

    def __init__(self, spec: TaskSpec, settings: Settings, answers: Answers | None = None) -> None:
        self.spec, self.settings = spec, settings
        self.answers = answers or next(iter(spec.answers.values()))
        self.scale = self.answers.scale

    def on(self, engine: Engine) -> Self:
        self.engine = engine
        return self

    @property
    def opening(self) -> str:
        """How a well-formed reply starts."""
        return f"{self.spec.rating_label}:"


def as_prompts(questions: Sequence[Question]) -> list[Prompt]:
    return [Prompt(question.messages, question.label, question.answers.spellings) for question in questions]


def grouped(keys: Iterable[Key]) -> dict[Key, list[int]]:
    """The positions of each key."""
    positions: dict[Key, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions


class SamplingMethod(Method, Generic[Parsed]):
    """A subclass deals with one set of answers. Other questions' replies are read by its copies, which `of` gives."""

    default_samples: ClassVar[int] = 30

    def __init__(self, spec: TaskSpec, settings: Settings, answers: Answers | None = None) -> None:
        super().__init__(spec, settings, answers)
        words = [word for own in spec.dimensions.values() if own and own.choices for word in own.labels]
        per_prompt = max(2, self.default_samples // 5) if spec.per_rater else self.default_samples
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
            more_tokens=max([0, *(len(word.encode()) - _SHORT_WORD_BYTES for word in words)]),
            extra=settings.extra_body,
        )
        self._replies_drawn, self._any_valid = 0, False
        self._copies: dict[Answers, Self] = {}

    def of(self, answers: Answers) -> Self:
        if answers != self.answers and answers not in self._copies:
            self._copies[answers] = type(self)(self.spec, self.settings, answers)
        return self._copies.get(answers, self)

    @property
    def prompts_per_call(self) -> int:
        return self.engine.prompts_per_sampling

    def grammar(self) -> Grammar | None:
        """What may follow the opening, where an engine can enforce it."""
        return None

    @abstractmethod
    def parse(self, answer: str) -> Parsed | None: ...

    def read(self, reply: str | None) -> Parsed | None:
        return self.parse(final_answer(reply))

    @abstractmethod
    def combine(self, parsed: list[list[Parsed]]) -> NDArray[np.float64]:
        """A row of values for each question's valid replies, of which there is at least one.

        Its columns are the task's points. A number in a reply is a place in the prompt: see `Answers.places`.
        """

    def replies_needed(self, question: Question) -> int:
        return 1

    def check(self, questions: Sequence[Question]) -> None:
        for grammar, own in self._by_grammar(questions).items():
            self.engine.check_sampling(as_prompts([questions[i] for i in own]), replace(self.sampling, grammar=grammar))

    def predict(self, questions: Sequence[Question]) -> list[Prediction]:
        replies: Replies = [[] for _ in questions]
        parsed: list[list[Parsed]] = [[] for _ in questions]
        wanting = list(range(len(questions)))
        for round_number in range(MAX_ROUNDS):
            for i, new in zip(wanting, self._round([questions[i] for i in wanting], round_number), strict=True):
                replies[i] += [reply for reply, _ in new]
                parsed[i] += [meaning for _, meaning in new if meaning is not None]
            wanting = [i for i in wanting if len(parsed[i]) < self.replies_needed(questions[i])]
            if not wanting or self.sampling.temperature == 0:
                break
        self._stop_if_hopeless(replies, any(parsed))
        methods = [self.of(question.answers) for question in questions]
        values = np.zeros((len(questions), max(method.scale.size for method in methods)))
        for method, own in grouped(methods).items():
            if answered := [i for i in own if parsed[i]]:
                values[answered, : method.scale.size] = method.combine([parsed[i] for i in answered])
        return [method.prediction(values[i], parsed[i], replies[i]) for i, method in enumerate(methods)]

    def draw(self, questions: list[Question], sampling: Sampling) -> list[Drawn[Parsed]]:
        sampled, drawn = self.engine.sample(as_prompts(questions), sampling), []
        for question, replies in zip(questions, sampled, strict=True):
            read = self.of(question.answers).read
            meanings = {reply: read(reply) for reply in set(replies)}
            drawn.append([(reply, meanings[reply]) for reply in replies])
        return drawn

    def prediction(self, values: NDArray[np.float64], valid: list[Parsed], replies: list[str | None]) -> Prediction:
        return Prediction(values, len(valid), len(replies), replies)

    def settings_in_effect(self) -> dict[str, Any]:
        sampling = self.engine.in_effect(self.sampling)
        return self.settings.model_dump(exclude={"do_sample", "extra_body"}) | {
            "samples": sampling.replies,
            "max_gen_toks": sampling.max_tokens,
            "prefill": bool(sampling.opening),
            "constrained": sampling.grammar is not None,
            **self.engine.layout.describe(),
        }

    def report(self) -> dict[str, Any]:
        return self.engine.sampling_report(self.sampling)

    def _round(self, questions: list[Question], round_number: int) -> list[Drawn[Parsed]]:
        drawn: dict[int, Drawn[Parsed]] = {}
        for grammar, own in self._by_grammar(questions).items():
            draw = partial(
                self.draw, [questions[i] for i in own], replace(self.sampling, grammar=grammar, round=round_number)
            )
            # Most cells need one round, and the later ones cannot be foreseen.
            with progress.part((0.05 if round_number else 0.8) * len(own) / len(questions)):
                drawn.update(zip(own, with_less_memory(draw, self.engine.use_less_memory), strict=True))
        return [drawn[i] for i in range(len(questions))]

    def _by_grammar(self, questions: Sequence[Question]) -> dict[Grammar | None, list[int]]:
        """An engine takes one grammar at a time. Free replies are all drawn together, whatever their answers."""
        return grouped(self.of(question.answers).sampling.grammar for question in questions)

    def _stop_if_hopeless(self, replies: Replies, any_valid: bool) -> None:
        self._replies_drawn += sum(map(len, replies))
        self._any_valid |= any_valid
        if not self._any_valid and self._replies_drawn >= _HOPELESS_REPLIES:
            hint = NO_VALID_REPLY_HINT if any(map(any, replies)) else "Does a content filter block the prompts?"
            raise CogbenchError(
                f"None of the first {self._replies_drawn:,} replies is valid, such as "
                f"{excerpt(replies[0][0], 200)}. {hint}"
            )
