"""Scoring and sampling with vLLM, through requests that hit its prefix cache."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from vllm import SamplingParams
from vllm.sampling_params import StructuredOutputsParams

from cogbench.engines import progress
from cogbench.engines.interface import Logprobs, Replies, ReplyRequest, Sampler, Sampling
from cogbench.engines.queries import Query, TokenPath

Generate = Callable[[list[list[int]], list[SamplingParams]], list[Any]]


@dataclass
class VllmScorer:
    """Asks for the answer tokens' log-probabilities while generating.

    A prompt's own log-probabilities would bypass the cache, and vLLM refuses them under some adapters.
    Without `shortcuts`, every token is read by a request of its own that computes the whole prompt.
    """

    generate: Generate
    shortcuts: bool = True
    prompt_tokens: int = 0
    cached_tokens: int = 0

    @property
    def name(self) -> str:
        return "vLLM prefix cache" if self.shortcuts else "vLLM without its cache"

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        requests = [
            (number, *request)
            for number, query in enumerate(queries)
            for request in _requests(query.paths, self.shortcuts)
        ]
        outputs = self.generate(
            [queries[number].context + list(prefixes[0]) for number, prefixes, _ in requests],
            [params for _, _, params in requests],
        )
        self.prompt_tokens += sum(len(output.prompt_token_ids) for output in outputs)
        self.cached_tokens += sum(output.num_cached_tokens or 0 for output in outputs)
        after: list[dict[TokenPath, Any]] = [{} for _ in queries]
        for (number, prefixes, _), output in zip(requests, outputs, strict=True):
            after[number] |= zip(prefixes, output.outputs[0].logprobs, strict=True)
        return np.array(
            [
                [sum(found[path[:step]][token].logprob for step, token in enumerate(path)) for path in query.paths]
                for query, found in zip(queries, after, strict=True)
            ]
        )


@cache
def _requests(paths: tuple[TokenPath, ...], shortcuts: bool) -> list[tuple[list[TokenPath], SamplingParams]]:
    """Cover every prefix of a path. A request reads two of them by forcing the token between.

    Log-probabilities are taken before the forcing, so a rating spelt as a space and a digit takes one request.
    """
    following: dict[TokenPath, set[int]] = defaultdict(set)
    for path in paths:
        for step, token in enumerate(path):
            following[path[:step]].add(token)
    requests, left = [], sorted(following, key=len)
    while left:
        prefix = left.pop(0)
        children = [other for other in left if shortcuts and other[:-1] == prefix][:1]
        left = [other for other in left if other not in children]
        params = SamplingParams(
            temperature=0,
            skip_reading_prefix_cache=not shortcuts,
            max_tokens=1 + len(children),
            allowed_token_ids=[child[-1] for child in children] or None,
            logprob_token_ids=sorted(following[prefix].union(*(following[child] for child in children))),
            ignore_eos=True,
            detokenize=False,
        )
        requests.append(([prefix, *children], params))
    return requests


@dataclass
class VllmSampler(Sampler):
    generate: Generate
    name = "vLLM"
    enforces_grammars = True

    def __call__(self, requests: Sequence[ReplyRequest], sampling: Sampling) -> Replies:
        # vLLM refuses n > 1 at temperature 0, where all the replies are equal anyway.
        count = 1 if sampling.temperature == 0 else sampling.replies
        return [replies * (sampling.replies // count) for replies in self._sample(requests, count, sampling)]

    def _sample(self, requests: Sequence[ReplyRequest], count: int, sampling: Sampling) -> Replies:
        return self._generate([(request, count) for request in requests], sampling)

    def _generate(self, counted: Sequence[tuple[ReplyRequest, int]], sampling: Sampling) -> Replies:
        params = [
            SamplingParams(
                n=count,
                seed=request.seed,
                temperature=sampling.temperature,
                top_k=sampling.top_k or 0,
                top_p=sampling.top_p,
                repetition_penalty=sampling.repetition_penalty,
                max_tokens=request.max_tokens,
                skip_special_tokens=False,
                structured_outputs=StructuredOutputsParams(grammar=sampling.grammar.ebnf) if sampling.grammar else None,
            )
            for request, count in counted
        ]
        outputs = self.generate([request.content for request, _ in counted], params)
        return [[reply.text for reply in output.outputs] for output in outputs]


@dataclass
class CpuVllmSampler(VllmSampler):
    """On a CPU, vLLM crashes if it splits a seeded request's prompt over two steps.

    So each prompt is cached first, and a call holds only as many replies as one step has room to start.
    """

    tokens_per_step: int
    block_size: int

    def _sample(self, requests: Sequence[ReplyRequest], count: int, sampling: Sampling) -> Replies:
        replies: Replies = []
        for request in requests:
            self.generate([request.content], [SamplingParams(max_tokens=1, temperature=0, detokenize=False)])
            uncached = (len(request.content) - 1) % self.block_size + 1
            # One token a reply is kept free for those that have started before the others arrive.
            step = max(1, self.tokens_per_step // (uncached + 1))
            parts = [
                (replace(request, seed=request.seed + done), min(step, count - done)) for done in range(0, count, step)
            ]
            replies.append([text for part in parts for text in self._generate([part], sampling)[0]])
            progress.advance(1 / len(requests))
        return replies
