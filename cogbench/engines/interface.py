"""What methods ask of an engine."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.grammar import Grammar

# Whatever a model's own markers are, an engine's replies use these.
THINK_START, THINK_END = "<think>", "</think>"
FREE_REPLY_TOKENS = 32
THINKING_TOKENS = 4096

Logprobs = NDArray[np.float64]
Replies = list[list[str | None]]


@dataclass(frozen=True)
class Prompt:
    """`label` names the prompt in errors and seeds its samples."""

    messages: list[dict[str, str]]
    label: str


@dataclass(frozen=True)
class Sampling:
    """How to draw replies. These settings win over the model's own defaults.

    Attributes:
        opening: how a well-formed reply starts. It is written for the model under `prefill` or a `grammar`.
        grammar: what may follow the opening. An engine that cannot enforce it draws free replies.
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
    extra: dict[str, Any] = field(default_factory=dict)
    round: int = 0

    def seed_for(self, prompt: Prompt) -> int:
        """So that a prompt's replies depend on neither its batch nor its process."""
        return derive_seed(self.seed, self.round, prompt.label)

    def free_tokens(self, *, thinking: bool) -> int:
        room = THINKING_TOKENS if thinking else FREE_REPLY_TOKENS
        return self.max_tokens or room + (self.grammar.longest if self.grammar else 0)


def derive_seed(*parts: object) -> int:
    """30 bits: servers take a signed 32-bit seed, and vLLM adds each reply's number to it."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 2


def mark_thinking(reply: str | None, end_marker: str | None) -> str | None:
    """Rewrite the reply of a model that reasons first with the standard markers."""
    if reply is None or not end_marker:
        return reply
    return THINK_START + reply.replace(end_marker, THINK_END)


class Engine(ABC):
    prompts_per_call: int
    """How many prompts it should be given to score at once."""
    prompts_per_sampling: int
    """And to sample from. A stopped run loses one such batch."""

    def use_less_memory(self) -> bool:
        """Halve what is computed at once. False if that cannot be done."""
        return False

    @abstractmethod
    def why_not_score(self, answers: Sequence[str]) -> str | None: ...

    @abstractmethod
    def check_scoring(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> None:
        """Raise, without running the model, if `score` would refuse these prompts."""

    @abstractmethod
    def score(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> Logprobs:
        """Shape (prompts, answers): the log-probability that the reply goes on from `opening` with each answer.

        An answer does not include the longer ones that it starts: "1" is not credited with "10".
        """

    @abstractmethod
    def describe_scoring(self) -> dict[str, Any]: ...

    @abstractmethod
    def check_sampling(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        """Raise, without running the model, if `sample` would refuse these prompts."""

    @abstractmethod
    def sample(self, prompts: Sequence[Prompt], sampling: Sampling) -> Replies:
        """Each prompt's whole replies, opening included. None is a reply without content."""

    @abstractmethod
    def describe_sampling(self, sampling: Sampling) -> dict[str, Any]: ...
