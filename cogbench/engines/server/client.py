"""One request to a server: sending it, reading its replies, and trying again after a passing fault."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from cogbench.engines.thinking import end_of_written_reasoning
from cogbench.errors import CogbenchError, excerpt

_LONGEST_WAIT_SECONDS = 60
_FILTERED = re.compile(r"content[ _](filter|policy|management policy)|input was flagged", re.IGNORECASE)
# A server may give up on a reply and still say 200.
_FAULTS = ("error", "abort", "insufficient_system_resource")
_CUT_SHORT = ("length", "max_tokens")

Answer = TypeVar("Answer")
Token = dict[str, Any]
"""In OpenAI's shape: `token`, `logprob` and, if it is part of a reply, `top_logprobs`."""


class Refused(Exception):
    """The server will not take this request, however often it is sent."""


class Filtered(Exception):
    """The server's content filter blocks this prompt."""


@dataclass(frozen=True)
class Choice:
    """One reply.

    Attributes:
        has_reasoning: whether a chat server has taken reasoning out of its text, or has left some in.
        tokens: with their log-probabilities, where those were asked for and given.
    """

    text: str | None
    is_cut_short: bool
    has_reasoning: bool
    tokens: Sequence[Token] = ()

    @property
    def is_blank(self) -> bool:
        return not (self.text or self.has_reasoning)

    @property
    def is_cut_while_reasoning(self) -> bool:
        end = end_of_written_reasoning(text := self.text or "")
        return self.is_cut_short and self.has_reasoning and (end not in text if end else not text)


@dataclass(frozen=True)
class Completion:
    choices: list[Choice]
    response: requests.Response


@dataclass
class Client:
    """A connection to a server.

    Attributes:
        post: sends a prompt with the given parameters.
        post_to: sends a body to another of the server's endpoints, such as "tokenize".
        attempts: for a request until the server has answered once, and for a later one.
        secrets: are kept out of messages, since some servers repeat a wrong key.
    """

    post: Callable[[Any, dict[str, Any]], requests.Response]
    post_to: Callable[[str, dict[str, Any]], requests.Response]
    attempts: tuple[int, int]
    secrets: Sequence[str] = ()
    _has_answered: bool = False

    def complete(self, content: Any, parameters: dict[str, Any], label: str, *, needs_text: bool = False) -> Completion:
        return self._with_retries(lambda: _read(self.post(content, parameters), needs_text), label)

    def call(self, endpoint: str, body: dict[str, Any]) -> dict[str, Any]:
        def send() -> dict[str, Any]:
            response = self.post_to(endpoint, body)
            response.raise_for_status()
            return response.json()

        return self._with_retries(send, f"/{endpoint}")

    def _with_retries(self, send: Callable[[], Answer], label: str) -> Answer:
        retrying = Retrying(
            retry=retry_if_exception(_is_passing),
            stop=stop_after_attempt(self.attempts[self._has_answered]),
            wait=_wait,
            reraise=True,
        )
        try:
            answer = retrying(send)
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            complaint = type(error).__name__ if error.response is None else f"HTTP {status}: {error.response.text}"
            for secret in self.secrets:
                complaint = complaint.replace(secret, "[redacted]")
            if status in (400, 403, 404, 422) and _FILTERED.search(complaint):
                raise Filtered(complaint) from None
            if status in (400, 404, 422):
                raise Refused(complaint) from None
            raise failure(label, complaint) from None
        self._has_answered = True
        return answer


def failure(label: str, complaint: object) -> CogbenchError:
    cure = (
        "Check `base_url` and `model`, and that the server's context is long enough for the prompt and its reply."
        if isinstance(complaint, Refused)
        else "Check `base_url`, `model` and the key. For passing faults raise `max_retries` or `timeout`."
    )
    return CogbenchError(
        f"The server failed on {label}, with {excerpt(complaint, 400)}. {cure} The same command goes on with the run."
    )


def _read(response: requests.Response, needs_text: bool) -> Completion:
    """A response without replies, or with one that the server gave up on, is a passing fault."""
    response.raise_for_status()
    body = response.json()
    try:
        choices = _openai_choices(body) if "choices" in body else [_anthropic_choice(body)]
    except (LookupError, TypeError, AttributeError, ValueError):
        choices = []
    if not choices or (needs_text and all(choice.is_blank for choice in choices)):
        raise requests.RequestException(response=response)
    return Completion(choices, response)


def _openai_choices(body: dict[str, Any]) -> list[Choice]:
    reasoning_tokens = ((body.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens")
    choices = []
    for choice in sorted(body["choices"], key=lambda one: one.get("index", 0)):
        message = choice["message"] if "message" in choice else {"content": choice["text"]}
        text, ending = message.get("content"), choice.get("finish_reason")
        if ending in _FAULTS or choice.get("error") or not (text or ending):
            return []
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        reasoning = reasoning_tokens or message.get("reasoning") or message.get("reasoning_content")
        reasoning = reasoning or ("message" in choice and end_of_written_reasoning(text or ""))
        logprobs = choice.get("logprobs") or {}
        # DeepSeek lists its reasoning's tokens apart. Without a reply, they still show what it gives.
        tokens = logprobs.get("content") or (not text and logprobs.get("reasoning_content")) or ()
        choices.append(Choice(text, ending in _CUT_SHORT, bool(reasoning), tokens))
    return choices


def _anthropic_choice(body: dict[str, Any]) -> Choice:
    text = "".join(block.get("text", "") for block in body["content"])
    has_reasoning = any("thinking" in block.get("type", "") for block in body["content"])
    return Choice(text or None, body.get("stop_reason") in _CUT_SHORT, has_reasoning)


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError):
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, requests.RequestException)


def _wait(state: Any) -> float:
    response = getattr(state.outcome.exception(), "response", None)
    asked = "" if response is None else response.headers.get("Retry-After", "")
    return min(float(asked) if asked.isdigit() else wait_exponential()(state), _LONGEST_WAIT_SECONDS)
