"""Scoring and sampling with vLLM, through requests that hit its prefix cache."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from vllm import SamplingParams
from vllm.sampling_params import StructuredOutputsParams

from cogbench.engines.answers import Path, Query
from cogbench.engines.interface import Logprobs, Replies, Sampling
from cogbench.engines.token_engine import Draw

Generate = Callable[[list[list[int]], list[SamplingParams]], list[Any]]


@dataclass
class VllmScorer:
    """Asks for the answer tokens' log-probabilities while generating. Prompt log-probabilities bypass the cache."""

    generate: Generate
    name: str = "vLLM prefix cache"

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        requests = [(number, *request) for number, query in enumerate(queries) for request in _requests(query.paths)]
        outputs = self.generate(
            [queries[number].context + list(prefixes[0]) for number, prefixes, _ in requests],
            [params for _, _, params in requests],
        )
        after: list[dict[Path, Any]] = [{} for _ in queries]
        for (number, prefixes, _), output in zip(requests, outputs, strict=True):
            after[number] |= zip(prefixes, output.outputs[0].logprobs, strict=True)
        return np.array(
            [
                [sum(found[path[:step]][token].logprob for step, token in enumerate(path)) for path in query.paths]
                for query, found in zip(queries, after, strict=True)
            ]
        )


@cache
def _requests(paths: tuple[Path, ...]) -> list[tuple[list[Path], SamplingParams]]:
    """Cover every prefix of a path. A request reads two of them by forcing the token between.

    Log-probabilities are taken before the forcing, so a rating spelt as a space and a digit takes one request.
    """
    following: dict[Path, set[int]] = defaultdict(set)
    for path in paths:
        for step, token in enumerate(path):
            following[path[:step]].add(token)
    requests, left = [], sorted(following, key=len)
    while left:
        prefix = left.pop(0)
        children = [other for other in left if other[:-1] == prefix][:1]
        left = [other for other in left if other not in children]
        params = SamplingParams(
            temperature=0,
            max_tokens=1 + len(children),
            allowed_token_ids=[child[-1] for child in children] or None,
            logprob_token_ids=sorted(following[prefix].union(*(following[child] for child in children))),
            ignore_eos=True,
            detokenize=False,
        )
        requests.append(([prefix, *children], params))
    return requests


@dataclass
class VllmSampler:
    generate: Generate
    name = "vLLM"
    constrains = True

    def __call__(self, draws: Sequence[Draw], sampling: Sampling) -> Replies:
        # vLLM refuses n > 1 at temperature 0, where all the replies are equal anyway.
        count = 1 if sampling.temperature == 0 else sampling.replies
        return [replies * (sampling.replies // count) for replies in self._sample(draws, count, sampling)]

    def _sample(self, draws: Sequence[Draw], count: int, sampling: Sampling) -> Replies:
        return self._request([(draw, count) for draw in draws], sampling)

    def _request(self, requests: Sequence[tuple[Draw, int]], sampling: Sampling) -> Replies:
        params = [
            SamplingParams(
                n=count,
                seed=draw.seed,
                temperature=sampling.temperature,
                top_k=sampling.top_k or 0,
                top_p=sampling.top_p,
                repetition_penalty=sampling.repetition_penalty,
                max_tokens=draw.max_tokens,
                skip_special_tokens=False,
                structured_outputs=StructuredOutputsParams(grammar=sampling.grammar.ebnf) if sampling.grammar else None,
            )
            for draw, count in requests
        ]
        outputs = self.generate([draw.tokens for draw, _ in requests], params)
        return [[reply.text for reply in output.outputs] for output in outputs]


@dataclass
class CpuVllmSampler(VllmSampler):
    """On a CPU, vLLM crashes if it splits a seeded request's prompt over two steps.

    So each prompt is cached first, and a call holds only as many replies as one step has room to start.
    """

    tokens_per_step: int
    block_size: int

    def _sample(self, draws: Sequence[Draw], count: int, sampling: Sampling) -> Replies:
        replies: Replies = []
        for draw in draws:
            self.generate([draw.tokens], [SamplingParams(max_tokens=1, temperature=0, detokenize=False)])
            uncached = (len(draw.tokens) - 1) % self.block_size + 1
            # One token a reply is kept free for those that have started before the others arrive.
            step = max(1, self.tokens_per_step // (uncached + 1))
            parts = [(replace(draw, seed=draw.seed + done), min(step, count - done)) for done in range(0, count, step)]
            replies.append([text for part in parts for text in self._request([part], sampling)[0]])
        return replies
