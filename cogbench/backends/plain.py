"""lm-eval's own `loglikelihood` and `generate_until`, in the shapes that the engines take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from lm_eval.api.instance import Instance
from lm_eval.utils import set_torch_seed

from cogbench.engines import progress
from cogbench.engines.interface import Logprobs, Replies, ReplyRequest, Sampler, Sampling
from cogbench.engines.queries import Query
from cogbench.internals.lm_eval import Arguments, attributes, token_logprobs


@dataclass
class PlainScorer:
    """Makes one request for each answer. `overrides`, such as a batch size, are set on the model while it scores."""

    lm: Any
    overrides: Arguments = field(default_factory=dict)
    queries_at_once: int = 16
    name: str = "loglikelihood"

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        logprobs = []
        for start in range(0, len(queries), self.queries_at_once):
            some = queries[start : start + self.queries_at_once]
            distinct = list(dict.fromkeys((i, path) for i, one in enumerate(some) for path in one.paths))
            with attributes(self.lm, **self.overrides), progress.part(len(some) / len(queries)):
                found = token_logprobs(self.lm, [(some[i].context, list(path)) for i, path in distinct])
            by_path = dict(zip(distinct, found, strict=True))
            logprobs += [by_path[i, path] for i, one in enumerate(some) for path in one.paths]
        return np.array(logprobs, dtype=float).reshape(len(queries), -1)


def text_loglikelihood(lm: Any, pairs: list[tuple[str, str]]) -> list[float]:
    return [logprob for logprob, _ in lm.loglikelihood([Instance("loglikelihood", {}, pair, 0) for pair in pairs])]


@dataclass
class PlainSampler(Sampler):
    """Makes one request for each reply. lm-eval has no seed for a request, so the process's generators are seeded.

    Attributes:
        as_text: turns a request's content into what `generate_until` takes.
        neutral: options that turn the back end's own truncation and penalties off.
        overrides: attributes that are set on the model while it samples.
    """

    lm: Any
    as_text: Callable[[Any], Any] = lambda content: content
    neutral: Arguments = field(default_factory=dict)
    overrides: Arguments = field(default_factory=dict)
    name: str = "generate_until"

    def __call__(self, requests: Sequence[ReplyRequest], sampling: Sampling) -> Replies:
        options = self.neutral | {
            "until": [],
            "do_sample": sampling.temperature > 0,
            "temperature": sampling.temperature,
            "max_gen_toks": min(request.max_tokens for request in requests),
            "top_p": sampling.top_p,
        }
        if sampling.top_k:
            options["top_k"] = sampling.top_k
        if sampling.repetition_penalty != 1:
            options["repetition_penalty"] = sampling.repetition_penalty
        count, texts = sampling.replies, [self.as_text(request.content) for request in requests]
        asked = [Instance("generate_until", {}, (text, dict(options)), 0) for text in texts for _ in range(count)]
        set_torch_seed(requests[0].seed)
        # With its end marker set, the back end would remove the reasoning, and so hide whether it ended.
        with attributes(self.lm, think_end_token=None, **self.overrides):
            replies = self.lm.generate_until(asked)
        return [list(replies[start : start + count]) for start in range(0, len(replies), count)]

    def report(self) -> dict[str, Any]:
        unverified = [name for name in ("top_k", "min_p", "repetition_penalty") if name not in self.neutral]
        return super().report() | {"unverified": unverified}
