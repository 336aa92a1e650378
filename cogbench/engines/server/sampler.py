"""Sampling from a server."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from cogbench.engines import progress
from cogbench.engines.interface import THINKING_TOKENS, Replies, ReplyRequest, Sampler, Sampling, derive_seed
from cogbench.engines.layout import system_into_user
from cogbench.engines.server import dialects
from cogbench.engines.server.client import Answer, Choice, Client, Completion, Filtered, Refused, failure
from cogbench.engines.server.terms import LENGTH_LIMITS, Terms, check_extra, demands, negotiate, wishes
from cogbench.engines.thinking import THINK_END
from cogbench.errors import CogbenchError, listing
from cogbench.secrets import allowed

logger = logging.getLogger(__name__)

OPEN_QUESTION = "Make up a long and strange name for a town, then say what it is known for."


class NoRoomToReply(CogbenchError):
    """The model has spent all its tokens on reasoning."""


@dataclass
class ServerSampler(Sampler):
    """The first prompt settles the terms on which the others are asked.

    Attributes:
        template_args: for a chat server's template. None for a completions server, which has no template.
        own_terms: more that cogbench would like, beside what sampling takes.
    """

    client: Client
    concurrency: int
    template_args: dict[str, Any] | None = None
    dialect: dialects.Dialect = dialects.UNKNOWN
    own_terms: Terms = field(default_factory=dict)
    _terms: Terms = field(default_factory=dict)
    _report: dict[str, Any] = field(default_factory=dict)

    def check(self, sampling: Sampling) -> None:
        check_extra(sampling)
        demands(sampling, self.dialect)

    def greet(self, wished: Terms | None = None) -> Completion:
        """Send the smallest request that any server takes, with as many of the `wished` terms as this one does."""
        request = self._open_question(ReplyRequest("", "a first request", 0, 0))
        try:
            return negotiate(partial(self._send, request, count=1), wished or {}, {})[1]
        except (Refused, Filtered) as complaint:
            raise failure(request.label, complaint) from None

    def report(self) -> dict[str, Any]:
        return self._report

    def __call__(self, requests: Sequence[ReplyRequest], sampling: Sampling) -> Replies:
        return self.draw(requests, sampling, lambda _, choice: self.text_of(choice))

    def draw(
        self, requests: Sequence[ReplyRequest], sampling: Sampling, keep: Callable[[ReplyRequest, Choice], Answer]
    ) -> list[list[Answer]]:
        """`keep` takes each reply as it comes. With their log-probabilities, a batch of long ones fills gigabytes."""

        def kept(request: ReplyRequest) -> list[Answer]:
            return [keep(request, choice) for choice in self._choices(request, sampling)]

        drawn: list[list[Answer]] = []
        while not self._terms and len(drawn) < len(requests):
            drawn.append(kept(requests[len(drawn)]))
            progress.advance(1 / len(requests))
        return drawn + self.each(kept, requests[len(drawn) :], 1 / max(1, len(requests)))

    def each(
        self, ask: Callable[[ReplyRequest], Answer], requests: Sequence[ReplyRequest], share: float
    ) -> list[Answer]:
        """Ask on all connections at once. Each request is this `share` of the progress."""
        answers, pool = [], ThreadPoolExecutor(max(1, self.concurrency))
        try:
            for answer in pool.map(ask, requests):
                answers.append(answer)
                progress.advance(share)
        finally:
            pool.shutdown(cancel_futures=True)
        return answers

    def ask(self, request: ReplyRequest, more: Terms, *, may_be_blank: bool = False) -> Completion:
        """One reply, under the terms that `connect` has settled and these."""
        send = self._send if may_be_blank else self._send_through_outages
        return send(request, self._terms | more, 1)

    def _choices(self, request: ReplyRequest, sampling: Sampling) -> list[Choice]:
        """Some servers ignore `n`, so this asks until it has enough."""
        count = sampling.replies if sampling.temperature else 1
        try:
            choices = [] if self._terms else self.connect(request, sampling, count)
            while len(choices) < count:
                choices += self._send_through_outages(request, self._terms, count, len(choices)).choices
        except Filtered:
            return [Choice(None, is_cut_short=False, has_reasoning=False)] * sampling.replies
        except Refused as complaint:
            raise failure(request.label, complaint) from None
        return choices[:count] * (sampling.replies // count)

    def _send_through_outages(self, request: ReplyRequest, terms: Terms, count: int, done: int = 0) -> Completion:
        """Blank replies are the model's own only if the server has words for another question at the same time."""
        completion = self._send(request, terms, count, done)
        if all(choice.is_blank for choice in completion.choices):
            self._send(self._open_question(request), self._terms, min(count, 8), needs_text=True)
            completion = self._send(request, terms, count, done)
        return completion

    def _send(
        self, request: ReplyRequest, terms: Terms, count: int, done: int = 0, *, needs_text: bool = False
    ) -> Completion:
        """Ask for the replies from number `done` up to `count`. Each request has its own seed."""
        own = {"seed": derive_seed(request.seed, done), "n": min(count - done, terms.get("n", 1))}
        own |= dict.fromkeys(LENGTH_LIMITS, request.max_tokens)
        parameters = {name: own.get(name, value) for name, value in self._whole(terms).items() if name != "system"}
        folds = self.template_args is not None and "system" not in terms
        content = system_into_user(request.content) if folds else request.content
        return self.client.complete(content, parameters, request.label, needs_text=needs_text)

    def _whole(self, terms: Terms) -> Terms:
        return terms | {name: value | terms.get(name, {}) for name, value in self.dialect.always.items()}

    def connect(self, request: ReplyRequest, sampling: Sampling, count: int) -> list[Choice]:
        """Settle the terms, and return the first replies under them."""
        wished, demanded = wishes(sampling, self.dialect, self._switches()), demands(sampling, self.dialect)
        wished |= self.own_terms
        if self.template_args is None:
            del wished["system"]
        elif self.template_args.keys() - {"enable_thinking"}:
            demanded = {"chat_template_kwargs": self.template_args} | demanded
        terms, completion = negotiate(partial(self._send, request, count=count), wished, demanded)
        if self.dialect is dialects.UNKNOWN and (known := dialects.recognise(completion.response)):
            self.dialect = known
            if known.neutral != dialects.UNKNOWN.neutral:
                return self.connect(request, sampling, count)
        choices = completion.choices
        if all(one.is_cut_while_reasoning for one in choices) and not self._thinks:
            room = max(THINKING_TOKENS, 2 * request.max_tokens)
            raise NoRoomToReply(
                f"This model reasons before it answers, and {request.max_tokens} tokens leave it no room to reply. "
                f"Pay for the reasoning with --gen_kwargs max_gen_toks={room}, or turn it off, as with "
                """--gen_kwargs '{"extra_body": {"reasoning_effort": "none"}}'."""
            )
        refused = [name for name in wished if name not in terms]
        if _are_equal(choices) and self._copies_one_reply(request, terms, len(choices)):
            logger.warning("The server returns copies of one reply, so each reply is asked for by itself.")
            del terms["n"]
            choices = choices[:1]
        self._terms, self._report = terms, self._described(terms, refused, sampling, choices)
        return choices

    def _copies_one_reply(self, request: ReplyRequest, terms: Terms, count: int) -> bool:
        """Equal replies may come from a model that is sure. They do not when the question has no right answer."""
        untruncated = {name: value for name, value in terms.items() if name not in ("top_k", "top_p", "temperature")}
        with suppress(Refused, Filtered):
            return _are_equal(self._send(self._open_question(request), untruncated, min(count, 8)).choices)
        return True

    def _open_question(self, request: ReplyRequest) -> ReplyRequest:
        is_text = isinstance(request.content, str)
        messages = [{"role": "user", "content": OPEN_QUESTION}]
        content = messages if self.template_args is not None else OPEN_QUESTION if is_text else request.content[-2:]
        return replace(request, content=content, max_tokens=max(16, request.max_tokens))

    @property
    def _thinks(self) -> bool:
        return bool(self.template_args and self.template_args["enable_thinking"])

    def _switches(self) -> Terms:
        if self.template_args is None:
            return {"skip_special_tokens": False}  # One of them may end the reasoning.
        if self.dialect.no_thinking is None:
            return {"chat_template_kwargs": self.template_args}
        return self.dialect.thinking if self._thinks else self.dialect.no_thinking

    def text_of(self, choice: Choice) -> str | None:
        """A chat server may have taken the reasoning out. A reply that was cut short may instead be all reasoning."""
        return THINK_END + choice.text if choice.text and self._thinks and not choice.is_cut_short else choice.text

    def _described(self, terms: Terms, refused: list[str], sampling: Sampling, choices: list[Choice]) -> dict[str, Any]:
        dialect, varying = self.dialect, ("system", "seed", "n", *LENGTH_LIMITS)
        unverified = [name for name in dialect.unverified if name in terms or name in dialect.lacks]
        shows_thinking = any(choice.has_reasoning for choice in choices)
        if self._thinks and not (shows_thinking or sampling.extra or "chat_template_kwargs" in terms):
            raise CogbenchError(
                "You asked for thinking, and this server's replies show none. Leave `enable_thinking` out, or add the "
                """server's own switch, as in --gen_kwargs '{"extra_body": {"thinking": {"type": "adaptive"}}}'."""
            )
        if refused:
            logger.warning("The server refuses %s, so the run goes without. The record says so.", listing(refused))
        if unverified:
            logger.warning("This server may apply its own %s. The record says so.", listing(unverified))
        return {
            "engine": dialect.name + (f", which refuses: {', '.join(refused)}" if refused else ""),
            "sent": allowed({name: value for name, value in self._whole(terms).items() if name not in varying}),
            "extra_body": allowed(sampling.extra),
            "refused": refused,
            "unverified": unverified,
            **({"thinking": True} if shows_thinking else {}),
        }


def _are_equal(choices: list[Choice]) -> bool:
    return len(choices) > 1 and len({choice.text for choice in choices}) == 1
