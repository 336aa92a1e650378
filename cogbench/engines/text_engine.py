"""The engine for back ends that tokenize for themselves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations

from cogbench.engines.interface import Engine, Logprobs, Prompt, stacked


@dataclass(kw_only=True)
class TextEngine(Engine):
    """`loglikelihood` scores pairs of a context and its continuation."""

    loglikelihood: Callable[[list[tuple[str, str]]], list[float]]

    def why_not_score(self, answers: Sequence[str]) -> str | None:
        for short, long in permutations(answers, 2):
            if long.startswith(short):
                return f'without its tokenizer, this back end cannot tell "{short}" from the start of "{long}"'
        return None

    def score(self, prompts: Sequence[Prompt], opening: str) -> Logprobs:
        pairs = [(self._opened(prompt, opening), f" {answer}") for prompt in prompts for answer in prompt.answers]
        found = iter(self.loglikelihood(pairs))
        return stacked([[next(found) for _ in prompt.answers] for prompt in prompts])
