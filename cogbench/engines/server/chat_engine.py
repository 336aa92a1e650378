"""The engine for chat servers. It finds out how the server can give the answers' probabilities."""

import logging
import math
from collections.abc import Callable, Sequence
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
    Prompt,
    ReplyRequest,
    Sampling,
    Trace,
)
from cogbench.engines.server import dialects
from cogbench.engines.server.client import Choice, Filtered, Refused, failure
from cogbench.engines.server.ratings import GREEDY, LOGPROBS, FreeReply, OpenedReply, Reading, require_raw, tokens_of
from cogbench.engines.server.sampler import OPEN_QUESTION, NoRoomToReply, ServerSampler
from cogbench.engines.thinking import MARKER, opens_reasoning
from cogbench.errors import excerpt

logger = logging.getLogger(__name__)

_HOPELESS_REPLIES = 16


@dataclass(kw_only=True)
class ChatEngine(Engine):
    """`score` gives minus infinity throughout where a reply has no rating, and may raise CannotScore.

    Attributes:
        parse, extra: the task's reading of a free reply, and the user's own parameters.
        readings: those of the last call to `score`.
    """

    sampler: ServerSampler
    parse: Callable[[str], int | None] = lambda _: None
    extra: dict[str, Any] = field(default_factory=dict)
    readings: list[Reading] = field(default_factory=list)
    _read: FreeReply | OpenedReply | None = None
    _has_reasoned: bool = False
    _top_tokens: int = 0
    _most_unseen: float = 0
    _replies_before_a_rating: float = 0

    def why_not_score(self, answers: Sequence[str]) -> str | None:
        return "Anthropic gives no log-probabilities" if self.sampler.dialect is dialects.ANTHROPIC else None

    def set_up_scoring(self, parse: Callable[[str], int | None], extra: dict[str, Any]) -> None:
        self.parse, self.extra = parse, extra

    def scored_replies(self) -> list[str | None]:
        return [one.reply for one in self.readings]

    def check_scoring(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> None:
        self.sampler.check(Sampling(1, extra=self.extra))

    def score(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> Logprobs:
        read = self._read = self._read or self._choose(opening, answers)

        def reading(request: ReplyRequest) -> Reading:
            try:
                return read(request)
            except Filtered:
                return Reading(np.full(len(answers), -np.inf), None)
            except Refused as complaint:
                raise failure(request.label, complaint) from None

        requests = self._requests(prompts, Sampling(1, max_tokens=FREE_REPLY_TOKENS))
        self.readings = self.sampler.each(reading, requests, 1 / len(requests))
        self._most_unseen = max(one.unseen for one in self.readings)
        logprobs = np.array([one.logprobs for one in self.readings])
        replies = [one.reply for one in self.readings if one.reply]
        self._replies_before_a_rating += -math.inf if np.isfinite(logprobs).any() else len(replies)
        if self._replies_before_a_rating >= _HOPELESS_REPLIES:
            raise CannotScore(f"none of the model's first replies has a rating to read, such as {excerpt(replies[0])}")
        return logprobs

    def reason(
        self, prompts: Sequence[Prompt], sampling: Sampling, opening: str, answers: Sequence[str]
    ) -> list[list[Trace]]:
        """Templates drop or rewrite the reasoning of a turn that is sent back, so the sampled reply itself is read."""
        if not self._has_reasoned:
            self._read, self._has_reasoned = self._reader_of_traces(answers), True
        sampling = self.in_effect(sampling)

        def trace(choice: Choice) -> Trace:
            reply = self._whole_reply(self.sampler.text_of(choice), sampling)
            is_finished = self.parse(reply or "") is not None
            if is_finished and isinstance(self._read, FreeReply):
                with suppress(CannotScore):
                    reading = self._read.reading(choice)
                    self._most_unseen = max(self._most_unseen, reading.unseen)
                    if np.isfinite(reading.logprobs).any():
                        return Trace(reply, reading.logprobs, is_finished)
            return Trace(reply, None, is_finished)

        return [[*map(trace, choices)] for choices in self.sampler.draw(self._requests(prompts, sampling), sampling)]

    def scoring_report(self) -> dict[str, Any]:
        assert self._read
        report, unseen = self.sampler.report(), self._most_unseen
        report = report | {"engine": f"{self.sampler.dialect.name}, {self._read.name}"}
        if not self._has_reasoned:
            report["sent"] = report["sent"] | {"temperature": 0}
        if unseen or isinstance(self._read, FreeReply):
            # It is rounded up. As a list, it is joined with the other batches' values in the record.
            report |= {"top_logprobs": self._top_tokens, "unseen_mass": [math.ceil(round(unseen * 1000, 6)) / 1000]}
        return report

    def _choose(self, opening: str, answers: Sequence[str]) -> FreeReply | OpenedReply:
        """A question without a right answer shows whether the model thinks, and what its log-probabilities are."""
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": OPEN_QUESTION}]
        server, probe = self.sampler, ReplyRequest(messages, "a first question", 0, max_tokens=8)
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
        if server.dialect in (dialects.VLLM, dialects.LLAMA_CPP):
            try:
                opened = OpenedReply(server, opening, answers, probe)
            except (Refused, Filtered) as complaint:
                logger.warning("The server cannot continue an opened reply: %s.", excerpt(complaint, 200))
            else:
                self._top_tokens = opened.top_tokens
                return opened
        free, self._top_tokens = FreeReply(server, answers, self.parse), len(tokens[0]["top_logprobs"])
        logger.warning("The server shows only its %d likeliest tokens. The record says so.", self._top_tokens)
        return free

    def _reader_of_traces(self, answers: Sequence[str]) -> FreeReply | None:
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
