"""Scoring and sampling with vLLM, through requests that hit its prefix cache."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
    name: str = "vLLM"
    constrains: bool = True

    def __call__(self, draws: Sequence[Draw], sampling: Sampling) -> Replies:
        # vLLM refuses n > 1 at temperature 0, where all the replies are equal anyway.
        copies = sampling.replies if sampling.temperature == 0 else 1
        params = [
            SamplingParams(
                n=sampling.replies // copies,
                seed=draw.seed,
                temperature=sampling.temperature,
                top_k=sampling.top_k or 0,
                top_p=sampling.top_p,
                repetition_penalty=sampling.repetition_penalty,
                max_tokens=draw.max_tokens,
                skip_special_tokens=False,
                structured_outputs=StructuredOutputsParams(grammar=sampling.grammar.ebnf) if sampling.grammar else None,
            )
            for draw in draws
        ]
        outputs = self.generate([draw.tokens for draw in draws], params)
        return [[reply.text for reply in output.outputs] * copies for output in outputs]
