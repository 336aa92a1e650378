"""The engine for chat servers. It finds out how the server can give the answers' probabilities."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cogbench.engines.interface import (
    FREE_REPLY_TOKENS,
    THINKS,
    CannotScore,
    Engine,
    Logprobs,
    Parse,
    Prompt,
    ReplyRequest,
    Sampling,
    Trace,
    stacked,
)
from cogbench.engines.server import dialects
from cogbench.engines.server.client import Choice, Filtered, Refused, failure
from cogbench.engines.server.ratings import GREEDY, LOGPROBS, FreeReply, OpenedReply, Reading, require_raw, tokens_of
from cogbench.engines.server.sampler import OPEN_QUESTION, NoRoomToReply, ServerSampler
from cogbench.engines.thinking import MARKER, opens_reasoning
from cogbench.errors import excerpt

logger = logging.getLogger(__name__)

_HOPELESS_REPLIES = 16
_GREETING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": OPEN_QUESTION}]
_PROBE = ReplyRequest(_GREETING, "a first question", 0, max_tokens=8)


@dataclass(kw_only=True)
class ChatEngine(Engine):
    """`score` gives minus infinity throughout where a reply has no rating, and may raise CannotScore.

    Attributes:
        parse, extra: the task's reading of a free reply, and the user's own parameters.
        readings: those of the last call to `score`.
    """

    sampler: ServerSampler
    parse: Parse = lambda *_: None
    extra: dict[str, Any] = field(default_factory=dict)
    readings: list[Reading] = field(default_factory=list)
    _readers: dict[tuple[str, ...], FreeReply | OpenedReply | None] = field(default_factory=dict)
    _has_reasoned: bool = False
    _top_tokens: int = 0
    _most_unseen: float = 0
    _replies_before_a_rating: float = 0

    def why_not_score(self, answers: Sequence[str]) -> str | None:
        return "Anthropic gives no log-probabilities" if self.sampler.dialect is dialects.ANTHROPIC else None

    def set_up_scoring(self, parse: Parse, extra: dict[str, Any]) -> None:
        self.parse, self.extra = parse, extra

    def scored_replies(self) -> list[str | None]:
        return [one.reply for one in self.readings]

    def check_scoring(self, prompts: Sequence[Prompt], opening: str) -> None:
        self.sampler.check(Sampling(1, extra=self.extra))

    def score(self, prompts: Sequence[Prompt], opening: str) -> Logprobs:
        if not self._readers:
            self._greet()
        for prompt in prompts:
            if prompt.answers not in self._readers:
                self._readers[prompt.answers] = self._choose(opening, prompt.answers)
        answers_to = {prompt.label: prompt.answers for prompt in prompts}

        def reading(request: ReplyRequest) -> Reading:
            answers = answers_to[request.label]
            read = self._readers[answers]
            assert read
            try:
                return read(request)
            except Filtered:
                return Reading(np.full(len(answers), -np.inf), None)
            except Refused as complaint:
                raise failure(request.label, complaint) from None

        requests = self._requests(prompts, Sampling(1, max_tokens=FREE_REPLY_TOKENS))
        self.readings = self.sampler.each(reading, requests, 1 / len(requests))
        self._most_unseen = max(one.unseen for one in self.readings)
        logprobs = stacked([one.logprobs for one in self.readings])
        replies = [one.reply for one in self.readings if one.reply]
        self._replies_before_a_rating += -math.inf if np.isfinite(logprobs).any() else len(replies)
        if self._replies_before_a_rating >= _HOPELESS_REPLIES:
            raise CannotScore(f"none of the model's first replies has a rating to read, such as {excerpt(replies[0])}")
        return logprobs

    def reason(self, prompts: Sequence[Prompt], sampling: Sampling, opening: str) -> list[list[Trace]]:
        """Templates drop or rewrite the reasoning of a turn that is sent back, so the sampled reply itself is read."""
        for prompt in prompts:
            if prompt.answers not in self._readers:
                self._readers[prompt.answers] = self._reader_of_traces(prompt.answers)
        sampling, self._has_reasoned = self.in_effect(sampling), True

        def trace(choice: Choice, answers: tuple[str, ...]) -> Trace:
            reply = self._whole_reply(self.sampler.text_of(choice), sampling)
            is_finished = self.parse(reply or "", answers) is not None
            if is_finished and isinstance(reader := self._readers[answers], FreeReply):
                with suppress(CannotScore):
                    reading = reader.reading(choice)
                    self._most_unseen = max(self._most_unseen, reading.unseen)
                    if np.isfinite(reading.logprobs).any():
                        return Trace(reply, reading.logprobs, is_finished)
            return Trace(reply, None, is_finished)

        drawn = self.sampler.draw(self._requests(prompts, sampling), sampling)
        return [[trace(choice, one.answers) for choice in own] for one, own in zip(prompts, drawn, strict=True)]

    def scoring_report(self) -> dict[str, Any]:
        names = sorted({reader.name for reader in self._readers.values() if reader})
        report, unseen = self.sampler.report(), self._most_unseen
        report = report | {"engine": ", ".join([self.sampler.dialect.name, *names])}
        if not self._has_reasoned:
            report["sent"] = report["sent"] | {"temperature": 0}
        if unseen or FreeReply.name in names:
            # It is rounded up. As a list, it is joined with the other batches' values in the record.
            report |= {"top_logprobs": self._top_tokens, "unseen_mass": [math.ceil(round(unseen * 1000, 6)) / 1000]}
        return report

    def _greet(self) -> None:
        """A question without a right answer shows whether the model thinks, and what its log-probabilities are."""
        server, probe = self.sampler, _PROBE
        try:
            (first, *_) = server.connect(probe, Sampling(1, extra=self.extra), 1)
        except NoRoomToReply:
            raise CannotScore(THINKS) from None
        except (Refused, Filtered) as complaint:
            raise failure(probe.label, complaint) from None
        marker = MARKER.match((first.text or "").lstrip())
        if first.has_reasoning or (marker and opens_reasoning(marker[0], is_unexplained=False)):
            raise CannotScore(THINKS)
        try:
            tokens = tokens_of(server.ask(probe, GREEDY).choices[0])
        except (Refused, Filtered) as complaint:
            raise CannotScore(f"the server gives no log-probabilities ({excerpt(complaint, 200)})") from None
        require_raw(tokens, GREEDY["top_logprobs"])
        self._top_tokens = len(tokens[0]["top_logprobs"])

    def _choose(self, opening: str, answers: tuple[str, ...]) -> FreeReply | OpenedReply:
        server = self.sampler
        if server.dialect in (dialects.VLLM, dialects.LLAMA_CPP):
            try:
                opened = OpenedReply(server, opening, answers, _PROBE)
            except (Refused, Filtered) as complaint:
                logger.warning("The server cannot continue an opened reply: %s.", excerpt(complaint, 200))
            else:
                self._top_tokens = opened.top_tokens
                return opened
        free = FreeReply(server, answers, self.parse)
        if not self._readers:
            logger.warning("The server shows only its %d likeliest tokens. The record says so.", self._top_tokens)
        return free

    def _reader_of_traces(self, answers: tuple[str, ...]) -> FreeReply | None:
        """None if the server does not give the model's own log-probabilities of these answers."""
        if self.why_not_score(answers):
            return None
        try:
            reader = FreeReply(self.sampler, answers, self.parse)
            tokens = tokens_of(self.sampler.greet(GREEDY).choices[0])
            require_raw(tokens, GREEDY["top_logprobs"])
        except CannotScore:
            return None
        self.sampler.own_terms, self._top_tokens = LOGPROBS, len(tokens[0]["top_logprobs"])
        return reader
