"""The engine for every back end whose tokenizer is at hand."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cogbench.engines.interface import FREE_REPLY_TOKENS, CannotScore, Engine, Logprobs, Prompt, ReplyRequest, Sampling
from cogbench.engines.queries import Query, Scorer, build_queries, without_longer_answers
from cogbench.engines.thinking import closing_marker
from cogbench.engines.token_layout import TokenLayout
from cogbench.errors import CogbenchError

# After a trace come its closing and the answer, and the trace may be split into more tokens than it was written in.
_TOKENS_AFTER_A_TRACE = 64


@dataclass(kw_only=True)
class TokenEngine(Engine):
    layout: TokenLayout
    scorer: Scorer
    context_length: int
    _looked_for_thinking: bool = field(default=False, init=False)

    def notice_thinking(self, scorer: Scorer) -> None:
        """Some models open their reasoning themselves, whatever their template does. See how a reply would start."""
        layout = self.layout
        is_due = not self._looked_for_thinking and layout.is_stand_in(layout.think_end)
        if is_due and (markers := layout.reasoning_markers()):
            (question,) = layout.encode([layout.text([{"role": "user", "content": "Is 91 a prime number?"}])])
            (chances,) = np.exp(scorer([Query(question, tuple(map(tuple, layout.encode_bare(markers))))]))
            if chances.max() > 0.5:
                layout.think_end = closing_marker(markers[chances.argmax()])
        self._looked_for_thinking = True

    def thinks(self) -> bool:
        with suppress(CannotScore):
            self.notice_thinking(self.scorer)
        return super().thinks()

    def check_scoring(self, prompts: Sequence[Prompt], opening: str) -> None:
        longest = max(len(answer.encode()) for answers in {one.answers for one in prompts} for answer in answers)
        if long := self._may_not_fit(prompts, len(opening.encode()) + longest + 1):
            self.queries(long, opening)

    def score(self, prompts: Sequence[Prompt], opening: str) -> Logprobs:
        queries = self.queries(prompts, opening)
        # The scorer gets all the prompts at once, so that they share their beginnings. It takes equally many paths.
        most = max(len(query.paths) for query in queries)
        logprobs = self.scorer([query.filled_to(most) for query in queries])
        for paths in {query.paths for query in queries}:
            rows = np.array([query.paths == paths for query in queries])
            logprobs[rows, : len(paths)] = without_longer_answers(logprobs[rows, : len(paths)], paths)
            logprobs[rows, len(paths) :] = -np.inf
        return logprobs

    def queries(self, prompts: Sequence[Prompt], opening: str) -> list[Query]:
        """The tokens that `score` reads."""
        texts = [self._opened(prompt, opening) for prompt in prompts]
        queries = build_queries(self.layout, texts, [prompt.answers for prompt in prompts])
        for prompt, query in zip(prompts, queries, strict=True):
            self._require_room(prompt.label, query.length)
        return queries

    def scoring_report(self) -> dict[str, Any]:
        return {"engine": self.scorer.name}

    def check_sampling(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        super().check_sampling(prompts, sampling)
        sampling = self.in_effect(sampling)
        reply = len(sampling.opening.encode()) + (sampling.max_tokens or 0) + sampling.traces * _TOKENS_AFTER_A_TRACE
        if long := self._may_not_fit(prompts, reply):
            self._requests(long, sampling)

    def _requests(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[ReplyRequest]:
        requests, tokenized = super()._requests(prompts, sampling), []
        for request, tokens in zip(requests, self.layout.encode([one.content for one in requests]), strict=True):
            # Thinking may use whatever room is left: a reply that it cuts short is invalid, or else closed.
            needed = min(request.max_tokens, FREE_REPLY_TOKENS) if self.layout.think_end else request.max_tokens
            used = 0 if self.layout.seq2seq else len(tokens)
            if sampling.traces:
                used = len(tokens) + _TOKENS_AFTER_A_TRACE
            self._require_room(request.label, max(len(tokens), used + needed))
            room = min(request.max_tokens, self.context_length - used)
            tokenized.append(replace(request, content=tokens, max_tokens=room))
        return tokenized

    def _reply_start(self, opening: str) -> str:
        """An encoder-decoder model starts its reply afresh, without the space that would follow the opening."""
        return opening + " " * self.layout.seq2seq

    def _may_not_fit(self, prompts: Sequence[Prompt], reply_tokens: int) -> list[Prompt]:
        room = self.context_length - reply_tokens
        return [prompt for prompt in prompts if self.layout.most_tokens(prompt.messages) > room]

    def _require_room(self, label: str, tokens: int) -> None:
        if tokens > self.context_length:
            raise CogbenchError(
                f"The prompt for {label} needs {tokens:,} tokens with its reply, and the model's context is "
                f"{self.context_length:,}. Nothing is cut: raise `max_length` in --model_args if the model allows it, "
                "or use a model with a longer context."
            )
