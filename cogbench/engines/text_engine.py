"""The engine for back ends that tokenize for themselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cogbench.engines.interface import Engine, Logprobs, Prompt


@dataclass(kw_only=True)
class TextEngine(Engine):
    """`loglikelihood` scores pairs of a context and its continuation."""

    loglikelihood: Callable[[list[tuple[str, str]]], list[float]]

    def why_not_score(self, answers: Sequence[str]) -> str | None:
        if any(long != short and long.startswith(short) for long in answers for short in answers):
            return 'without its tokenizer, this back end cannot tell "1" from the start of "10"'
        return None

    def score(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> Logprobs:
        pairs = [(self._opened(prompt, opening), f" {answer}") for prompt in prompts for answer in answers]
        return np.array(self.loglikelihood(pairs), dtype=float).reshape(len(prompts), len(answers))
