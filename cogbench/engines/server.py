"""Sampling from an OpenAI-compatible server."""

import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from cogbench.engines.interface import Replies, Sampling, derive_seed
from cogbench.engines.layout import system_into_user
from cogbench.engines.text_engine import Input
from cogbench.errors import CogbenchError, excerpt

logger = logging.getLogger(__name__)

# A server may fill these from the model's generation_config.json, unless a request turns them off.
_NEUTRAL = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0, "top_p": 1.0}
_REPLIES_PER_REQUEST = (128, 8, 1)
_LONGEST_WAIT_SECONDS = 60
_FILTERED = re.compile(r"content[ _](filter|policy|management policy)", re.IGNORECASE)


@dataclass
class Server:
    """`post(input, options)` makes one request and returns its replies.

    The first prompt finds out what the server refuses. `optional` holds more parameters that it may go without.
    """

    post: Callable[[Any, dict[str, Any]], list[str | None]]
    concurrency: int
    attempts: tuple[int, int]
    """For a request about the first prompt, and for a later one."""
    secrets: Sequence[str] = ()
    optional: dict[str, Any] = field(default_factory=dict)
    _refused: list[str] = field(default_factory=list)
    _probed: bool = False

    @property
    def name(self) -> str:
        return "server" + (f", which refuses: {', '.join(dict.fromkeys(self._refused))}" if self._refused else "")

    def __call__(self, inputs: Sequence[Input], sampling: Sampling) -> Replies:
        pool = ThreadPoolExecutor(max(1, self.concurrency))
        try:
            first = [] if self._probed else [self._replies(inputs[0], sampling)]
            self._probed = True
            return first + list(pool.map(self._replies, inputs[len(first) :], repeat(sampling)))
        finally:
            pool.shutdown(cancel_futures=True)

    def _replies(self, input_: Input, sampling: Sampling) -> list[str | None]:
        """Each request has its own seed. Some servers ignore `n`, so it asks until it has enough."""
        count = 1 if sampling.temperature == 0 else sampling.replies
        retrying = Retrying(
            retry=retry_if_exception(_is_passing),
            stop=stop_after_attempt(self.attempts[self._probed]),
            wait=_wait,
            reraise=True,
        )
        replies: list[str | None] = []
        while len(replies) < count:
            content = system_into_user(input_.content) if "system" in self._refused else input_.content
            options = self._options(sampling, count - len(replies), derive_seed(input_.seed, len(replies)))
            try:
                replies += retrying(self.post, content, options) or [None]
            except requests.RequestException as error:
                complaint = "" if error.response is None else error.response.text
                refusal = error.response is not None and error.response.status_code in (400, 422)
                if refusal and _FILTERED.search(complaint):
                    return [None] * sampling.replies
                if self._probed or not refusal or not self._go_without(complaint, content):
                    raise self._failure(error, input_.label) from None
        return replies[:count] * (sampling.replies // count)

    def _options(self, sampling: Sampling, count: int, seed: int) -> dict[str, Any]:
        offered = {**_NEUTRAL, **self.optional, "seed": seed}
        options = {name: value for name, value in offered.items() if name not in self._refused}
        if (most := _REPLIES_PER_REQUEST[self._refused.count("n")]) > 1:
            options["n"] = min(count, most)
        # What the user has set is never dropped.
        chosen = {
            name: value for name in _NEUTRAL if (value := getattr(sampling, name, None)) not in (None, _NEUTRAL[name])
        }
        return (
            options
            | chosen
            | {"temperature": sampling.temperature, "max_tokens": sampling.max_tokens, **sampling.extra}
        )

    def _go_without(self, complaint: str, content: Any) -> bool:
        """Give up what the complaint names or, failing that, the least standard thing left."""
        left = [
            name for name in (*self.optional, *_NEUTRAL, "n", "seed") if self._refused.count(name) < 1 + (name == "n")
        ]
        if isinstance(content[0], dict) and content[0]["role"] == "system":
            left.append("system")
        named = [name for name in left if re.search(rf"(?<![\w\\]){name}\b", complaint, re.IGNORECASE)]
        self._refused += (named or left)[:1]
        if left:
            logger.info("The server refused a request. Trying without: %s", ", ".join(self._refused))
        return bool(left)

    def _failure(self, error: requests.RequestException, label: str) -> CogbenchError:
        said = "" if error.response is None else f" {error.response.status_code}: {error.response.text}"
        for secret in self.secrets:
            said = said.replace(secret, "[redacted]")
        return CogbenchError(
            f"The server failed on {label}, with {excerpt(type(error).__name__ + said, 400)}. Check `base_url`, "
            "`model` and the key; for passing faults raise `max_retries` or `timeout` in --model_args."
        )


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError):
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, requests.RequestException)


def _wait(state: Any) -> float:
    response = getattr(state.outcome.exception(), "response", None)
    asked = "" if response is None else response.headers.get("Retry-After", "")
    return min(float(asked) if asked.isdigit() else wait_exponential()(state), _LONGEST_WAIT_SECONDS)
