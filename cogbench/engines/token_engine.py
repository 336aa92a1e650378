"""The engine for every back end whose tokenizer is at hand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from cogbench.engines.answers import Query, build_queries, without_longer_answers
from cogbench.engines.interface import (
    FREE_REPLY_TOKENS,
    THINK_END,
    THINK_START,
    Engine,
    Logprobs,
    Prompt,
    Replies,
    Sampling,
    mark_thinking,
)
from cogbench.engines.layout import Layout
from cogbench.errors import CogbenchError


@dataclass(frozen=True)
class Draw:
    """One prompt to sample from."""

    tokens: list[int]
    label: str
    seed: int
    max_tokens: int


class Scorer(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        """Shape (queries, paths)."""


class Sampler(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def constrains(self) -> bool:
        """Whether it can enforce a grammar."""

    def __call__(self, draws: Sequence[Draw], sampling: Sampling) -> Replies:
        """The text that follows each prompt."""


@dataclass
class TokenEngine(Engine):
    layout: Layout
    scorer: Scorer
    sampler: Sampler
    context_length: int
    prompts_per_call: int
    prompts_per_sampling: int
    shrink: Callable[[], bool] | None = None

    def use_less_memory(self) -> bool:
        return self.shrink is not None and self.shrink()

    def noticing_thinking(self, scorer: Scorer) -> Self:
        """Some models open their reasoning themselves, whatever their template does."""
        layout, vocabulary = self.layout, self.layout.tokenizer.get_added_vocab()
        for start, end in ((THINK_START, THINK_END), ("[THINK]", "[/THINK]")):
            if layout.template and not layout.think_end and start in vocabulary:
                (question,) = layout.encode([layout.text([{"role": "user", "content": "Is 91 a prime number?"}])])
                if scorer([Query(question, ((vocabulary[start],),))])[0, 0] > np.log(0.5):
                    layout.think_end = end
        return self

    def why_not_score(self, answers: Sequence[str]) -> str | None:
        return "this model thinks before it answers" if self.layout.think_end else None

    def check_scoring(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> None:
        if long := self._may_not_fit(prompts, len(opening.encode()) + max(map(len, answers)) + 1):
            self._queries(long, opening, answers)

    def score(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> Logprobs:
        queries = self._queries(prompts, opening, answers)
        logprobs = self.scorer(queries)
        for paths in {query.paths for query in queries}:
            rows = np.array([query.paths == paths for query in queries])
            logprobs[rows] = without_longer_answers(logprobs[rows], paths)
        return logprobs

    def describe_scoring(self) -> dict[str, Any]:
        return {"engine": self.scorer.name, **self.layout.describe()}

    def check_sampling(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        if self.layout.think_end and sampling.prefill:
            raise CogbenchError("`prefill` would cut off this model's thinking. Turn one of them off.")
        sampling = self._in_effect(sampling)
        if long := self._may_not_fit(prompts, len(sampling.opening.encode()) + (sampling.max_tokens or 0)):
            self._draws(long, sampling)

    def sample(self, prompts: Sequence[Prompt], sampling: Sampling) -> Replies:
        sampling = self._in_effect(sampling)
        # An encoder-decoder model starts its reply afresh, without the space that would follow the opening.
        opening = sampling.opening + " " * self.layout.seq2seq
        return [
            [None if text is None else mark_thinking(opening + text, self.layout.think_end) for text in texts]
            for texts in self.sampler(self._draws(prompts, sampling), sampling)
        ]

    def describe_sampling(self, sampling: Sampling) -> dict[str, Any]:
        sampling = self._in_effect(sampling)
        return {
            "engine": self.sampler.name,
            "max_gen_toks": sampling.max_tokens,
            "prefill": bool(sampling.opening),
            "constrained": sampling.grammar is not None,
            **self.layout.describe(),
        }

    def _in_effect(self, sampling: Sampling) -> Sampling:
        thinking = self.layout.think_end is not None
        if sampling.grammar and self.sampler.constrains and not thinking:
            return replace(sampling, max_tokens=sampling.grammar.longest + 1)
        # Without a chat template, only the opening tells the model that its turn has come.
        prefill = sampling.prefill or not (self.layout.template or thinking)
        opening = sampling.opening if prefill else ""
        return replace(sampling, max_tokens=sampling.free_tokens(thinking=thinking), opening=opening, grammar=None)

    def _may_not_fit(self, prompts: Sequence[Prompt], reply_tokens: int) -> list[Prompt]:
        room = self.context_length - reply_tokens
        return [prompt for prompt in prompts if self.layout.most_tokens(prompt.messages) > room]

    def _queries(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> list[Query]:
        queries = build_queries(
            self.layout, [self.layout.text(prompt.messages, opening) for prompt in prompts], answers
        )
        for prompt, query in zip(prompts, queries, strict=True):
            self._require_room(prompt, query.length)
        return queries

    def _draws(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Draw]:
        assert sampling.max_tokens
        # Thinking may use whatever room is left: a reply that it cuts short counts as invalid.
        needed = min(sampling.max_tokens, FREE_REPLY_TOKENS) if self.layout.think_end else sampling.max_tokens
        encoded = self.layout.encode([self.layout.text(prompt.messages, sampling.opening) for prompt in prompts])
        draws = []
        for prompt, tokens in zip(prompts, encoded, strict=True):
            used = 0 if self.layout.seq2seq else len(tokens)
            self._require_room(prompt, max(len(tokens), used + needed))
            room = min(sampling.max_tokens, self.context_length - used)
            draws.append(Draw(tokens, prompt.label, sampling.seed_for(prompt), room))
        return draws

    def _require_room(self, prompt: Prompt, tokens: int) -> None:
        if tokens > self.context_length:
            raise CogbenchError(
                f"The prompt for {prompt.label} needs {tokens:,} tokens with its reply, and the model's context is "
                f"{self.context_length:,}. Nothing is cut: raise `max_length` in --model_args if the model allows it, "
                "or use a model with a longer context."
            )
