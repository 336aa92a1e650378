"""Two ways to read the answers' probabilities from a chat server's log-probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cogbench.engines.interface import CannotScore, Logprobs, Parse, ReplyRequest
from cogbench.engines.prefixes import shared_length
from cogbench.engines.queries import TokenPath, without_longer_answers
from cogbench.engines.server import dialects
from cogbench.engines.server.client import Choice, Completion, Refused, Token
from cogbench.engines.server.sampler import ServerSampler

TOP_TOKENS = 20
_LLAMA_CPP_TOP_TOKENS = 200
LOGPROBS: dict[str, Any] = {"logprobs": True, "top_logprobs": TOP_TOKENS}
GREEDY = LOGPROBS | {"temperature": 0}
# No model rules a token out this firmly. A sampler does.
_RULED_OUT = -60


@dataclass(frozen=True)
class Reading:
    """`unseen` is the most probability that the answers outside the server's list can have."""

    logprobs: Logprobs
    reply: str | None
    unseen: float = 0.0


def tokens_of(choice: Choice) -> Sequence[Token]:
    tokens = choice.tokens
    if not (tokens and all(token.get("top_logprobs") for token in tokens)):
        raise CannotScore("the server gives no log-probabilities")
    return tokens


def require_raw(tokens: Sequence[Token], expected: int) -> None:
    """Temperature 0, truncation and a bias each leave fewer tokens than `expected`, with all the mass among them."""
    lists = [_listed(token) for token in tokens]
    totals = np.array([np.exp(listed.clip(max=1)).sum() for listed in lists])
    are_few = all((listed > _RULED_OUT).sum() < expected for listed in lists)
    if totals.max() > 1.1 or (are_few and totals.min() > 0.9999):
        raise CannotScore("the server's log-probabilities are not the model's own: they may follow its sampling")


@dataclass
class FreeReply:
    """The model replies as it likes, and the likeliest tokens are read where it gives its rating.

    Attributes:
        parse: which of the answers a reply gives.
    """

    server: ServerSampler
    answers: tuple[str, ...]
    parse: Parse
    name = "top log-probabilities at the reply's rating"

    def __post_init__(self) -> None:
        self._spellings = [answer.lower() for answer in self.answers]
        if long := [answer for answer in self.answers if len(answer) > 1 and answer.lower() not in ("yes", "no")]:
            raise CannotScore(f'the server shows only the likeliest tokens, and "{long[0]}" may be more than one token')

    def __call__(self, request: ReplyRequest) -> Reading:
        return self.reading(self.server.ask(request, GREEDY).choices[0])

    def reading(self, choice: Choice) -> Reading:
        reply, logprobs = choice.text, np.full(len(self.answers), -np.inf)
        if not reply or (token := self._rating_token(tokens_of(choice), reply)) is None:
            return Reading(logprobs, reply)
        for other, logprob in zip(token["top_logprobs"], _listed(token), strict=True):
            if (answer := self._answer(other["token"])) is not None:
                logprobs[answer] = np.logaddexp(logprobs[answer], logprob)
        return Reading(logprobs, reply, _unseen(token, int(np.isinf(logprobs).sum())))

    def _answer(self, text: str) -> int | None:
        spelling = text.strip().lower()
        return self._spellings.index(spelling) if spelling in self._spellings else None

    def _rating_token(self, tokens: Sequence[Token], reply: str) -> Token | None:
        """The token that decides: with another answer in its place, the reply gives that one."""
        texts = [token["token"] for token in tokens]
        if not reply.rstrip().endswith(texts[-1].strip()):  # vLLM also lists the token that ended the model's turn.
            texts.pop()
        if (given := self.parse("".join(texts), self.answers)) is None:
            return None
        other = 0 if given else 1
        for i, text in reversed(list(enumerate(texts))):
            if self._answer(text) == given:
                swapped = [*texts[:i], text.replace(text.strip(), self.answers[other]), *texts[i + 1 :]]
                if self.parse("".join(swapped), self.answers) == other:
                    return tokens[i]
        return None


class OpenedReply:
    """The server goes on from the reply's opening, as `hf` does. Raises Refused if it cannot."""

    name = "opened reply"

    def __init__(self, server: ServerSampler, opening: str, answers: Sequence[str], probe: ReplyRequest) -> None:
        self._server, self._is_vllm = server, server.dialect is dialects.VLLM
        self.top_tokens = TOP_TOKENS if self._is_vllm else _LLAMA_CPP_TOP_TOKENS
        wholes = [self._encode(f"{opening} {answer}") for answer in answers]
        start = wholes[0][: shared_length(self._encode(opening), *wholes)]
        self._paths = [tuple(whole[len(start) :]) for whole in wholes]
        stems = sorted({path[:length] for path in self._paths for length in range(len(path))}, reverse=True)
        self._texts = {stem: self._decode([*start, *stem]).lstrip() for stem in stems}
        if any("\N{REPLACEMENT CHARACTER}" in text for text in self._texts.values()):
            raise Refused("the tokenizer splits a letter of an answer, and half a letter cannot be sent")
        # A server may close the opened turn, and a template may write it unlike the start of a new one.
        unopened = server.ask(replace(probe, max_tokens=1), {}, may_be_blank=True)
        added = _prompt_length(self._ask(probe, ())) - _prompt_length(unopened)
        after_newline = len(self._encode(f"\n{self._texts[()]}")) - len(self._encode("\n"))
        if added not in (len(start), after_newline) or len(set(self._paths)) < len(answers):
            raise Refused("it does not go on from the opening")

    def __call__(self, request: ReplyRequest) -> Reading:
        after: dict[TokenPath, Token] = {}
        for stem in self._texts:
            if stem not in after:
                tokens = tokens_of(self._ask(request, stem).choices[0])
                require_raw(tokens, 2)
                after |= dict(zip((stem, stem[:-1]), reversed(tokens), strict=False))
        listed = {
            stem: dict(zip(map(_id, token["top_logprobs"]), _listed(token), strict=True))
            for stem, token in after.items()
        }
        logprobs, unseen = np.zeros(len(self._paths)), 0.0
        for i, path in enumerate(self._paths):
            for length, step in enumerate(path):
                if step not in listed[path[:length]]:
                    unseen += np.exp(logprobs[i]) * _unseen(after[path[:length]], 1)
                logprobs[i] += listed[path[:length]].get(step, -np.inf)
        return Reading(without_longer_answers(logprobs, self._paths), self._texts[()], float(unseen))

    def _ask(self, request: ReplyRequest, stem: TokenPath) -> Completion:
        """The last token of the reply shows what follows `stem`.

        Templates trim a final space, so a bias makes the model write it. Elsewhere, the bias keeps the model from
        writing half a character, for which llama.cpp lists nothing. The log-probabilities are those before the bias.
        """
        ends_in_space = bool(stem) and self._texts[stem].endswith(" ")
        written = stem[:-1] if ends_in_space else stem
        forced = next(path[len(written)] for path in self._paths if path[: len(stem)] == stem != path)
        more = GREEDY | {"top_logprobs": self.top_tokens, "logit_bias": {str(forced): 100}}
        if self._is_vllm:
            more |= {"continue_final_message": True, "add_generation_prompt": False, "return_tokens_as_token_ids": True}
            near = (path[len(written) : len(stem) + 1] for path in self._paths if path[: len(written)] == written)
            more |= {"logprob_token_ids": sorted({step for steps in near for step in steps})}
        messages = [*request.content, {"role": "assistant", "content": self._texts[written]}]
        return self._server.ask(
            replace(request, content=messages, max_tokens=1 + ends_in_space), more, may_be_blank=True
        )

    def _encode(self, text: str) -> list[int]:
        body = {"prompt": text, "add_special_tokens": False} if self._is_vllm else {"content": text}
        return self._server.client.call("tokenize", body)["tokens"]

    def _decode(self, tokens: list[int]) -> str:
        return self._server.client.call("detokenize", {"tokens": tokens})["prompt" if self._is_vllm else "content"]


def _prompt_length(completion: Completion) -> int:
    return completion.response.json()["usage"]["prompt_tokens"]


def _id(token: Token) -> int:
    return token["id"] if "id" in token else int(token["token"].removeprefix("token_id:"))


def _listed(token: Token) -> Logprobs:
    """JSON has no minus infinity, so llama.cpp writes null."""
    return np.nan_to_num(np.array([one["logprob"] for one in token["top_logprobs"]], dtype=float), nan=-np.inf)


def _unseen(token: Token, missing: int) -> float:
    """An answer that is not listed is no likelier than the last token that is."""
    listed = np.exp(_listed(token))
    return float(max(0, min(1 - listed.sum(), missing * listed.min())))
