"""Sampling from an OpenAI-compatible server."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from cogbench.engines.interface import Replies, Sampling, derive_seed
from cogbench.errors import CogbenchError, excerpt

logger = logging.getLogger(__name__)

# A server may fill these from the model's generation_config.json, unless a request turns them off.
_NEUTRAL = {"top_k": -1, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0}
_MOST_REPLIES_PER_REQUEST = 128
_LONGEST_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Dialect:
    """Which optional parameters the server takes."""

    neutral: bool
    n: bool


_DIALECTS = [Dialect(neutral, n) for n in (True, False) for neutral in (True, False)]


@dataclass
class Server:
    """`post(input, options, seed)` makes one request and returns its replies."""

    post: Callable[[Any, dict[str, Any], int], list[str | None]]
    concurrency: int
    attempts: int
    _dialect: Dialect | None = None

    @property
    def name(self) -> str:
        return (
            "server" if self._dialect is None or self._dialect.neutral else "server, with its own top-k and penalties"
        )

    def __call__(self, inputs: Sequence[Any], seeds: Sequence[int], sampling: Sampling) -> Replies:
        pool = ThreadPoolExecutor(max(1, self.concurrency))
        try:
            first = [] if self._dialect else [self._find_dialect(inputs[0], seeds[0], sampling)]
            return first + list(pool.map(self._replies, inputs[len(first) :], seeds[len(first) :], repeat(sampling)))
        except requests.RequestException as error:
            said = (
                "" if error.response is None else f" {error.response.status_code}: {excerpt(error.response.text, 300)}"
            )
            raise CogbenchError(
                f"The server failed with {type(error).__name__}{said}. Check `base_url`, `model` and the key; "
                "for passing faults raise `max_retries` or `timeout` in --model_args."
            ) from None
        finally:
            pool.shutdown(cancel_futures=True)

    def _find_dialect(self, input_: Any, seed: int, sampling: Sampling) -> list[str | None]:
        for self._dialect in _DIALECTS[:-1]:
            try:
                return self._replies(input_, seed, sampling)
            except requests.HTTPError as error:
                if error.response.status_code not in (400, 422):
                    raise
                logger.info("The server refuses %s. Trying with fewer parameters.", self._dialect)
        self._dialect = _DIALECTS[-1]
        return self._replies(input_, seed, sampling)

    def _replies(self, input_: Any, seed: int, sampling: Sampling) -> list[str | None]:
        """Each request has its own seed. Some servers ignore `n`, so it asks until it has enough."""
        assert self._dialect
        wanted = {name: getattr(sampling, name, None) for name in _NEUTRAL}
        options = {name: value for name, value in wanted.items() if value not in (None, _NEUTRAL[name])}
        options = (_NEUTRAL if self._dialect.neutral else {}) | options
        options |= {"temperature": sampling.temperature, "max_tokens": sampling.max_tokens}
        count = 1 if sampling.temperature == 0 else sampling.replies
        retrying = Retrying(
            retry=retry_if_exception(_is_passing),
            stop=stop_after_attempt(self.attempts),
            wait=_wait,
            reraise=True,
        )
        replies: list[str | None] = []
        while len(replies) < count:
            n = {"n": min(count - len(replies), _MOST_REPLIES_PER_REQUEST)} if self._dialect.n else {}
            replies += retrying(self.post, input_, options | n, derive_seed(seed, len(replies))) or [None]
        return replies[:count] * (sampling.replies // count)


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError):
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, requests.RequestException)


def _wait(state: Any) -> float:
    response = getattr(state.outcome.exception(), "response", None)
    asked = "" if response is None else response.headers.get("Retry-After", "")
    return min(float(asked) if asked.isdigit() else wait_exponential()(state), _LONGEST_WAIT_SECONDS)
