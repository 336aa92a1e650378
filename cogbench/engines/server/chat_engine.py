"""The engine for chat servers. It finds out how the server can give the answers' probabilities."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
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
from cogbench.engines.thinking import THINK_START
from cogbench.errors import excerpt

logger = logging.getLogger(__name__)

_HOPELESS_REPLIES = 16
_GREETING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": OPEN_QUESTION}]
_PROBE = ReplyRequest(_GREETING, "a first question", 0, max_tokens=8)

_Drawn = list[list[tuple[Choice, Reading | None]]]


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
    _thinks_unasked: bool = False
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
        draw = self._draw_traces if self._has_reasoned or self.thinks() else self._draw_first_traces
        drawn, self._has_reasoned = draw(prompts, sampling), True
        return [[self._trace(*one, prompts[i], sampling) for one in own] for i, own in enumerate(drawn)]

    def thinks(self) -> bool:
        return super().thinks() or self._thinks_unasked

    def in_effect(self, sampling: Sampling) -> Sampling:
        return super().in_effect(replace(sampling, max_tokens=sampling.free_tokens(thinking=self.thinks())))

    def sampling_report(self, sampling: Sampling) -> dict[str, Any]:
        unasked = {"thinking": True, "max_gen_toks": self.in_effect(sampling).max_tokens}
        return super().sampling_report(sampling) | (unasked if self._thinks_unasked else {})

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
        if first.has_reasoning:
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
            tokens = tokens_of(self.sampler.greet(self.extra | GREEDY).choices[0])
            require_raw(tokens, GREEDY["top_logprobs"])
        except CannotScore:
            return None
        self.sampler.own_terms, self._top_tokens = LOGPROBS, len(tokens[0]["top_logprobs"])
        return reader

    def _draw_first_traces(self, prompts: Sequence[Prompt], sampling: Sampling) -> _Drawn:
        """They show whether the model thinks unasked. If so, they are drawn again with the room for that."""
        try:
            drawn = self._draw_traces(prompts, sampling)
            self._thinks_unasked = any(choice.has_reasoning for own in drawn for choice, _ in own)
            if sampling.max_tokens or not self._thinks_unasked:
                return drawn
        except NoRoomToReply:
            if sampling.max_tokens:
                raise
            self._thinks_unasked = True
        logger.warning(
            "This model thinks by itself, so a reply may take %d tokens, and the run may cost more than was said. "
            "max_gen_toks in --gen_kwargs sets another limit.",
            self.in_effect(sampling).max_tokens,
        )
        return self._draw_traces(prompts, sampling)

    def _draw_traces(self, prompts: Sequence[Prompt], sampling: Sampling) -> _Drawn:
        readers, sampling = (
            {prompt.label: self._readers[prompt.answers] for prompt in prompts},
            self.in_effect(sampling),
        )

        def read(request: ReplyRequest, choice: Choice) -> tuple[Choice, Reading | None]:
            reading = None
            if isinstance(reader := readers[request.label], FreeReply):
                with suppress(CannotScore):
                    reading = reader.reading(choice)
            return replace(choice, tokens=()), reading

        return self.sampler.draw(self._requests(prompts, sampling), sampling, read)

    def _trace(self, choice: Choice, reading: Reading | None, prompt: Prompt, sampling: Sampling) -> Trace:
        reply = self._whole_reply(self.sampler.text_of(choice), self.in_effect(sampling))
        if reply and self._thinks_unasked and choice.is_cut_short and not choice.has_reasoning:
            reply = THINK_START + reply  # Its template may have opened the thinking, and nothing has closed it.
        is_finished = self.parse(reply or "", prompt.answers) is not None
        if not (is_finished and reading and np.isfinite(reading.logprobs).any()):
            return Trace(reply, None, is_finished)
        self._most_unseen = max(self._most_unseen, reading.unseen)
        return Trace(reply, reading.logprobs, is_finished)
