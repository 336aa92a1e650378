"""Replies being written, token by token. Each has its own random numbers, so batching does not change it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import RepetitionPenaltyLogitsProcessor, TopKLogitsWarper, TopPLogitsWarper

from cogbench.engines.grammar import Grammar, Position
from cogbench.engines.hf.token_filter import TokenFilter
from cogbench.engines.interface import ReplyRequest, Sampling, broken_logits


@dataclass
class Stream:
    """One reply. `uniforms` has a random number for each token, and `position` is its place in the grammar."""

    request: ReplyRequest
    uniforms: NDArray[np.float32]
    position: Position
    tokens: list[int] = field(default_factory=list)
    finished: bool = False


def branch(groups: Sequence[Sequence[Stream]]) -> dict[tuple[int, int], list[Stream]]:
    """The unfinished streams that are still equal, by their group's number and their newest token."""
    branches = defaultdict(list)
    for row, group in enumerate(groups):
        for stream in group:
            if not stream.finished:
                branches[row, stream.tokens[-1]].append(stream)
    return branches


@dataclass
class TokenPicker:
    """Draws each stream's next token under the sampling settings and the grammar."""

    sampling: Sampling
    stop_tokens: Collection[int]
    token_filter: TokenFilter | None

    def start(self, request: ReplyRequest) -> list[Stream]:
        uniforms = np.random.default_rng(request.seed).random(
            (self.sampling.replies, request.max_tokens), dtype=np.float32
        )
        position = self.token_filter.grammar.start if self.token_filter else frozenset()
        return [Stream(request, row, position) for row in uniforms]

    def pick(self, logits: torch.Tensor, groups: Sequence[Sequence[Stream]]) -> None:
        """Extend every stream by a token. Row i of `logits` serves `groups[i]`: streams that are equal so far."""
        scores, candidates = self._allowed_scores(logits.float(), [group[0] for group in groups])
        cumulative = self._probabilities(scores).cumsum(dim=1)
        total = cumulative[:, -1:]
        if (broken := ~total.isfinite()).any():
            raise broken_logits(groups[int(broken.nonzero()[0, 0])][0].request.label)
        uniforms = np.zeros((len(groups), max(map(len, groups))), dtype=np.float32)
        for row, group in zip(uniforms, groups, strict=True):
            row[: len(group)] = [stream.uniforms[len(stream.tokens)] for stream in group]
        # 1 - u lies in (0, 1], so the search never lands on a token of probability zero.
        picked = torch.searchsorted(cumulative, (1 - torch.from_numpy(uniforms)).to(total.device) * total)
        tokens = picked if candidates is None else candidates.gather(1, picked)
        for group, row in zip(groups, tokens.tolist(), strict=True):
            for stream, token in zip(group, row, strict=False):
                self._extend(stream, token)

    def _allowed_scores(self, logits: torch.Tensor, streams: list[Stream]) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Return the penalised logits. Under a grammar, return only the allowed tokens' logits, and those tokens."""
        if self.sampling.repetition_penalty != 1:
            penalise = RepetitionPenaltyLogitsProcessor(self.sampling.repetition_penalty)
            seen = (torch.tensor([stream.request.content + stream.tokens], device=logits.device) for stream in streams)
            logits = torch.cat([penalise(tokens, row[None]) for tokens, row in zip(seen, logits, strict=True)])
        if not self.token_filter:
            return logits, None
        allowed = [sorted(self.token_filter.moves(stream.position)) for stream in streams]
        width = max(map(len, allowed))
        candidates = torch.tensor([tokens + [-1] * (width - len(tokens)) for tokens in allowed], device=logits.device)
        return logits.gather(1, candidates.clamp(min=0)).masked_fill(candidates < 0, -torch.inf), candidates

    def _probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        sampling = self.sampling
        if sampling.temperature == 0:
            return scores.softmax(dim=1).masked_fill(scores < scores.amax(dim=1, keepdim=True), 0)
        if sampling.temperature != 1:
            scores = scores / sampling.temperature
        if sampling.top_k:
            scores = TopKLogitsWarper(sampling.top_k)(None, scores)
        if sampling.top_p < 1:
            scores = TopPLogitsWarper(sampling.top_p)(None, scores)
        return scores.softmax(dim=1)

    def _extend(self, stream: Stream, token: int) -> None:
        if token in self.stop_tokens:
            stream.finished = True
            return
        stream.tokens.append(token)
        if self.token_filter:
            stream.position = self.token_filter.moves(stream.position)[token]
        stream.finished = len(stream.tokens) == stream.request.max_tokens or Grammar.must_end(stream.position)
