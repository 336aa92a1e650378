"""What methods ask of an engine: score these answers, and sample so many replies."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cogbench.engines import progress
from cogbench.engines.grammar import Grammar
from cogbench.engines.layout import Layout, Messages
from cogbench.engines.out_of_memory import with_less_memory
from cogbench.engines.thinking import mark_thinking
from cogbench.engines.traces import closed
from cogbench.errors import CogbenchError

THINKS = "this model thinks before it answers"
FREE_REPLY_TOKENS = 32
TRACE_TOKENS = 256
THINKING_TOKENS = 4096

Logprobs = NDArray[np.float64]
Replies = list[list[str | None]]
Parse = Callable[[str, tuple[str, ...]], int | None]
"""Which of these answers a reply gives."""


class CannotScore(Exception):
    """Raised by `Engine.score`, with the reason why its numbers would not be the model's probabilities."""


def broken_logits(label: str) -> CogbenchError:
    return CogbenchError(
        f"The model's logits are NaN or infinite for {label}. "
        "Half precision can overflow: try dtype=bfloat16 or dtype=float32."
    )


@dataclass(frozen=True)
class Prompt:
    """What a model is asked.

    Attributes:
        label: names the prompt in errors and seeds its samples.
        answers: those that can be scored.
        text: only once the model has reasoned. It is the messages as the model read them, and then its reasoning.
    """

    messages: Messages
    label: str
    answers: tuple[str, ...] = ()
    text: str | None = None


@dataclass(frozen=True)
class Sampling:
    """How to draw replies. These settings win over the model's own defaults.

    Attributes:
        opening: how a well-formed reply starts. It is written for the model under `prefill` or a `grammar`.
        grammar: what may follow the opening. An engine that cannot enforce it draws free replies.
        traces: whether the model is asked to reason. Its replies are then longer, and the answer is read after them.
        more_tokens: room that a free reply needs beyond the usual.
        extra: more parameters for a server.
        round: replies of another round are independent of these.
    """

    replies: int
    seed: int = 0
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    max_tokens: int | None = None
    opening: str = ""
    prefill: bool = False
    grammar: Grammar | None = None
    traces: bool = False
    more_tokens: int = 0
    extra: dict[str, Any] = field(default_factory=dict)
    round: int = 0

    def free_tokens(self, *, thinking: bool) -> int:
        """The longest free reply."""
        room = THINKING_TOKENS if thinking else TRACE_TOKENS if self.traces else FREE_REPLY_TOKENS
        return self.max_tokens or room + self.more_tokens + (self.grammar.longest if self.grammar else 0)


@dataclass(frozen=True)
class ReplyRequest:
    """One prompt to sample from. `content` is tokens, a string or chat messages, as its sampler takes them."""

    content: Any
    label: str
    seed: int
    max_tokens: int


@dataclass(frozen=True)
class Trace:
    """One reply in which the model reasons before it answers.

    Attributes:
        logprobs: of each answer, after the reasoning. None where they cannot be read.
        is_finished: False if the model did not come to its answer by itself.
    """

    reply: str | None
    logprobs: Logprobs | None
    is_finished: bool


def stacked(rows: Sequence[Sequence[float] | Logprobs]) -> Logprobs:
    """Each prompt's log-probabilities in the shape that `Engine.score` returns."""
    logprobs = np.full((len(rows), max(map(len, rows))), -np.inf)
    for own, row in zip(logprobs, rows, strict=True):
        own[: len(row)] = row
    return logprobs


def derive_seed(*parts: object) -> int:
    """Hash the parts to 30 bits, because servers take a signed 32-bit seed and vLLM adds each reply's number to it."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 2


class Sampler(ABC):
    name: str
    enforces_grammars = False

    @abstractmethod
    def __call__(self, requests: Sequence[ReplyRequest], sampling: Sampling) -> Replies:
        """The texts that follow each prompt. None is a reply without content."""

    def check(self, sampling: Sampling) -> None:  # noqa: B027 - most samplers take any settings
        """Raise if these settings cannot take effect."""

    def report(self) -> dict[str, Any]:
        """How the replies so far were drawn."""
        return {"engine": self.name}


@dataclass(kw_only=True)
class Engine(ABC):
    """A model, ready to be asked.

    Attributes:
        prompts_per_scoring, prompts_per_sampling: how many prompts to give it at once. A stopped run loses one batch.
        use_less_memory: halves what is computed at once. It returns False if that cannot be done.
        api: the kind of requests that it sends, which may be billed.
    """

    layout: Layout
    sampler: Sampler
    prompts_per_scoring: int = 64
    prompts_per_sampling: int = 64
    use_less_memory: Callable[[], bool] = lambda: False
    api: Literal["chat", "completions"] | None = None

    def thinks(self) -> bool:
        return self.layout.think_end is not None

    def why_not_score(self, answers: Sequence[str]) -> str | None:
        return None

    def check_scoring(self, prompts: Sequence[Prompt], opening: str) -> None:  # noqa: B027
        """Raise, without running the model, if `score` would refuse these prompts."""

    @abstractmethod
    def score(self, prompts: Sequence[Prompt], opening: str) -> Logprobs:
        """Shape (prompts, answers): the log-probability that the reply goes on from `opening` with each answer.

        An answer does not include the longer ones that it starts: "1" is not credited with "10". A prompt with fewer
        answers than another has minus infinity after its last.
        """

    def set_up_scoring(self, parse: Parse, extra: dict[str, Any]) -> None:  # noqa: B027
        """For an engine that scores inside a free reply: which answer a reply gives, and more request parameters."""

    def scored_replies(self) -> list[str | None] | None:
        """Such an engine's replies in the last call to `score`. One without an answer got minus infinity throughout."""
        return None

    def scoring_report(self) -> dict[str, Any]:
        """How the answers so far were scored."""
        return {"engine": "loglikelihood"}

    def check_sampling(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        """Raise, without running the model, if `sample` would refuse these prompts."""
        if self.layout.think_end and sampling.prefill:
            raise CogbenchError("`prefill` would cut off this model's thinking. Turn one of them off.")
        self.sampler.check(sampling)
        self._requests(prompts[:1], self.in_effect(sampling))

    def sample(self, prompts: Sequence[Prompt], sampling: Sampling) -> Replies:
        """Each prompt's whole replies, opening included."""
        sampling = self.in_effect(sampling)
        written = self.sampler(self._requests(prompts, sampling), sampling)
        return [[self._whole_reply(text, sampling) for text in texts] for texts in written]

    def sampling_report(self, sampling: Sampling) -> dict[str, Any]:
        """How the replies so far were drawn."""
        return self.sampler.report()

    def reason(self, prompts: Sequence[Prompt], sampling: Sampling, opening: str) -> list[list[Trace]]:
        """Sample each prompt's replies, close their reasoning, and score the answers after it and `opening`."""
        sampling, layout = self.in_effect(sampling), self.layout
        with progress.part(0.8):
            written = self.sampler(self._requests(prompts, sampling), sampling)
        closings = {
            (i, text): closed(text, layout, opening, prompt.answers)
            for i, prompt in enumerate(prompts)
            for text in filter(None, written[i])
        }
        reasoned = {
            (i, text): replace(prompts[i], text=layout.text(prompts[i].messages, sampling.opening) + closing.text)
            for (i, text), closing in closings.items()
            if not self.why_not_score(prompts[i].answers)
        }
        logprobs = {}
        if reasoned:
            with suppress(CannotScore), progress.part(0.2):
                # If memory runs out here, the traces need not be written again.
                scored = with_less_memory(lambda: self.score([*reasoned.values()], opening), self.use_less_memory)
                rows = zip(reasoned.items(), scored, strict=True)
                logprobs = {key: row[: len(prompt.answers)] for (key, prompt), row in rows}

        def trace(i: int, text: str | None) -> Trace:
            is_finished = bool(text and closings[i, text].is_finished)
            return Trace(self._whole_reply(text, sampling), logprobs.get((i, text or "")), is_finished)

        return [[trace(i, text) for text in texts] for i, texts in enumerate(written)]

    def in_effect(self, sampling: Sampling) -> Sampling:
        """Settle the reply's length, whether its opening is written for the model, and whether its grammar holds."""
        thinks, grammar = self.layout.think_end is not None, sampling.grammar
        if grammar and self.sampler.enforces_grammars and not thinks:
            return replace(sampling, max_tokens=grammar.longest + 1)
        # Without a chat template, only the opening tells the model that its turn has come.
        prefill = sampling.prefill or (self.layout.is_plain and not thinks)
        opening = sampling.opening if prefill else ""
        return replace(sampling, max_tokens=sampling.free_tokens(thinking=thinks), opening=opening, grammar=None)

    def _requests(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[ReplyRequest]:
        """A prompt's seed depends on neither its batch nor its process."""
        assert sampling.max_tokens
        return [
            ReplyRequest(
                self.layout.text(prompt.messages, sampling.opening),
                prompt.label,
                derive_seed(sampling.seed, sampling.round, prompt.label),
                sampling.max_tokens,
            )
            for prompt in prompts
        ]

    def _opened(self, prompt: Prompt, opening: str) -> str:
        """The text that an answer goes on from."""
        return self.layout.text(prompt.messages, opening) if prompt.text is None else prompt.text + opening

    def _whole_reply(self, text: str | None, sampling: Sampling) -> str | None:
        start = self._reply_start(sampling.opening)
        return None if text is None else mark_thinking(start + text, self.layout.think_end)

    def _reply_start(self, opening: str) -> str:
        return opening
