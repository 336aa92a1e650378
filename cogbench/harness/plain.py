"""lm-eval's own `loglikelihood` and `generate_until`, in the shapes that the engines take."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import aiohttp
import numpy as np
import requests
from lm_eval.api.instance import Instance
from lm_eval.utils import set_torch_seed

from cogbench.engines.answers import Query
from cogbench.engines.interface import Logprobs, Replies, Sampling
from cogbench.engines.text_engine import Input, TextSampler
from cogbench.engines.token_engine import Draw
from cogbench.errors import CogbenchError


@contextmanager
def attributes(target: Any, **values: Any) -> Iterator[None]:
    """Set attributes for a while. The model may have other tasks to run."""
    before = {name: getattr(target, name) for name in values}
    try:
        for name, value in values.items():
            setattr(target, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(target, name, value)


@dataclass
class PlainScorer:
    """A request per answer. `overrides` are set on the model meanwhile, such as a batch size above 1."""

    lm: Any
    overrides: dict[str, Any]
    once_connected: dict[str, Any] = field(default_factory=dict)
    name: str = "loglikelihood"

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        # The key None keeps the answers out of --use_cache, which would not know the template.
        tokenized = [(None, query.context, list(path)) for query in queries for path in query.paths]
        try:
            with attributes(self.lm, **self.overrides):
                results = self.lm._loglikelihood_tokens(tokenized, disable_tqdm=True)
        except (requests.RequestException, aiohttp.ClientError, TimeoutError, LookupError, TypeError) as error:
            if not hasattr(self.lm, "base_url"):
                raise
            raise CogbenchError(
                f"The server gave no log-probabilities ({type(error).__name__}). Check `base_url` and `model`. "
                "If it cannot echo a prompt's log-probabilities, run the task's _sampled variant."
            ) from None
        self.overrides |= self.once_connected
        return np.array([logprob for logprob, _ in results], dtype=float).reshape(len(queries), -1)


def text_loglikelihood(lm: Any, pairs: list[tuple[str, str]]) -> list[float]:
    return [logprob for logprob, _ in lm.loglikelihood([Instance("loglikelihood", {}, pair, 0) for pair in pairs])]


@dataclass
class PlainSampler:
    """A request per reply. lm-eval has no seed for a request, so the process's generators are seeded."""

    lm: Any
    name: str = "generate_until"

    def __call__(self, inputs: Sequence[Input], sampling: Sampling) -> Replies:
        options = {
            "until": [],
            "do_sample": sampling.temperature > 0,
            "temperature": sampling.temperature,
            "max_gen_toks": sampling.max_tokens,
            "top_p": sampling.top_p,
        }
        if sampling.top_k:
            options["top_k"] = sampling.top_k
        if sampling.repetition_penalty != 1:
            options["repetition_penalty"] = sampling.repetition_penalty
        count = sampling.replies
        asked = [
            Instance("generate_until", {}, (one.content, dict(options)), 0) for one in inputs for _ in range(count)
        ]
        set_torch_seed(inputs[0].seed)
        # With its end marker set, the back end would remove the reasoning, and so hide whether it ended.
        with attributes(self.lm, **{"think_end_token": None} if hasattr(self.lm, "think_end_token") else {}):
            texts = self.lm.generate_until(asked)
        return [list(texts[start : start + count]) for start in range(0, len(texts), count)]


@dataclass
class FromTokens:
    """Lets a TextSampler serve a TokenEngine. Given a tokenizer, it is sent text; otherwise, the tokens."""

    sampler: TextSampler
    tokenizer: Any = None
    constrains: bool = False

    @property
    def name(self) -> str:
        return self.sampler.name

    def __call__(self, draws: Sequence[Draw], sampling: Sampling) -> Replies:
        spell = self.tokenizer.decode if self.tokenizer else list
        inputs = [Input(spell(draw.tokens), draw.label, draw.seed) for draw in draws]
        return self.sampler(inputs, replace(sampling, max_tokens=min(draw.max_tokens for draw in draws)))
