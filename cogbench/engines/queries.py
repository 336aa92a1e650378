"""Answers as token paths: the tokens that whole strings give, found without tokenizing every whole string."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cogbench.engines.interface import Logprobs
from cogbench.engines.prefixes import shared_length
from cogbench.engines.token_layout import TokenLayout
from cogbench.errors import CogbenchError

TokenPath = tuple[int, ...]

# How an answer is split depends on the last few tokens before it, at most.
_TAIL_TOKENS = 8


@dataclass(frozen=True)
class Query:
    """The log-probability of each of `paths` after `context` is wanted."""

    context: list[int]
    paths: tuple[TokenPath, ...]

    @property
    def length(self) -> int:
        return len(self.context) + max(map(len, self.paths))

    def filled_to(self, count: int) -> "Query":
        """With the last path repeated, which costs a scorer nothing."""
        return Query(self.context, self.paths + self.paths[-1:] * (count - len(self.paths)))


class Scorer(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, queries: Sequence[Query]) -> Logprobs:
        """Shape (queries, paths)."""


@cache
def stems(paths: tuple[TokenPath, ...]) -> list[TokenPath]:
    """The fewest continuations of a context that the model must read to score every path."""
    before_last = {path[:-1] for path in paths}
    return sorted(before_last - {stem[:length] for stem in before_last for length in range(len(stem))})


def build_queries(layout: TokenLayout, texts: Sequence[str], answers: Sequence[tuple[str, ...]]) -> list[Query]:
    """`answers` has each text's own."""
    by_ending: dict[object, tuple[int, tuple[TokenPath, ...]]] = {}
    queries = []
    for text, tokens, own in zip(texts, layout.encode(texts), answers, strict=True):
        ending = tuple(tokens[-_TAIL_TOKENS:]), own
        if ending not in by_ending:
            by_ending[ending] = _split(layout, text, tokens, own)
        merged, paths = by_ending[ending]
        queries.append(Query(tokens[: len(tokens) - merged], paths))
    return queries


def _split(
    layout: TokenLayout, text: str, tokens: list[int], answers: Sequence[str]
) -> tuple[int, tuple[TokenPath, ...]]:
    """How many of the prompt's last tokens merge with an answer, and each answer's path from there."""
    if layout.seq2seq:
        shared, paths = len(tokens), tuple(map(tuple, layout.encode_bare(answers)))
    else:
        wholes = layout.encode([f"{text} {answer}" for answer in answers])
        shared = shared_length(tokens, *wholes)
        paths = tuple(tuple(whole[shared:]) for whole in wholes)
    if len(set(paths)) < len(paths) or not all(paths):
        raise CogbenchError(f"The model's tokenizer cannot tell the answers {', '.join(answers)} apart.")
    return len(tokens) - shared, paths


@cache
def longer_answers(paths: tuple[TokenPath, ...], size: int) -> NDArray[np.bool_]:
    """Shape (size, size): each path's row flags the longer paths whose probability is taken from its own."""
    flags = np.zeros((size, size), dtype=bool)
    for long, path in enumerate(paths):
        # A path is taken only from the longest one that starts it, since any shorter one loses it as part of that.
        if starts := [path[:end] for end in range(len(path)) if path[:end] in paths]:
            flags[paths.index(starts[-1]), long] = True
    return flags


def without_longer_answers(logprobs: Logprobs, paths: Sequence[TokenPath]) -> Logprobs:
    """Take from each path's probability that of the paths that it starts. The last axis is the paths."""
    own = logprobs.copy()
    for short, longer in enumerate(longer_answers(tuple(paths), len(paths))):
        if longer.any():
            with np.errstate(divide="ignore", invalid="ignore"):
                share = np.exp(logprobs[..., longer] - logprobs[..., [short]]).sum(axis=-1)
                own[..., short] += np.log1p(-np.nan_to_num(share).clip(max=1))
    return own
