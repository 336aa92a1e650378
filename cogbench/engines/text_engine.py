"""The engine for back ends that tokenize for themselves, such as chat APIs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from cogbench.engines.interface import Engine, Logprobs, Prompt, Replies, Sampling, mark_thinking
from cogbench.engines.layout import Messages
from cogbench.errors import CogbenchError

_CONTROL_TOKEN = re.compile(
    r"<(?=[|\N{FULLWIDTH VERTICAL LINE}]\S+>|/?(?:s|think|bos|eos|tool_call|\w+_of_\w+)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)])"
)


@dataclass(frozen=True)
class Input:
    """One prompt to sample from: a string, tokens or chat messages."""

    content: Any
    label: str
    seed: int


class TextSampler(Protocol):
    @property
    def name(self) -> str: ...

    def __call__(self, inputs: Sequence[Input], sampling: Sampling) -> Replies: ...


@dataclass
class TextEngine(Engine):
    """`render` gives a string or, for a chat API, messages. `loglikelihood` is None if there is none."""

    layout: str
    render: Callable[[Messages], Any]
    loglikelihood: Callable[[list[tuple[str, str]]], list[float]] | None
    sampler: TextSampler
    think_end: str | None
    prompts_per_sampling: int = 64
    prompts_per_call: int = 64

    def why_not_score(self, answers: Sequence[str]) -> str | None:
        if self.loglikelihood is None:
            return "this back end gives no log-probabilities for a reply that is already begun"
        if self.think_end:
            return "this model thinks before it answers"
        if any(long != short and long.startswith(short) for long in answers for short in answers):
            return 'without its tokenizer, this back end cannot tell "1" from the start of "10"'
        return None

    def check_scoring(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> None:
        """Only the back end knows its lengths."""

    def score(self, prompts: Sequence[Prompt], opening: str, answers: Sequence[str]) -> Logprobs:
        assert self.loglikelihood
        pairs = [(self._input(prompt) + opening, f" {answer}") for prompt in prompts for answer in answers]
        return np.array(self.loglikelihood(pairs), dtype=float).reshape(len(prompts), len(answers))

    def describe_scoring(self) -> dict[str, Any]:
        return {"engine": "loglikelihood", "layout": self.layout}

    def check_sampling(self, prompts: Sequence[Prompt], sampling: Sampling) -> None:
        if sampling.prefill and not isinstance(self._input(prompts[0]), str):
            raise CogbenchError("A chat API cannot `prefill` a reply. Use --model local-completions, or leave it out.")

    def sample(self, prompts: Sequence[Prompt], sampling: Sampling) -> Replies:
        opening = sampling.opening if self._prefills(sampling) else ""
        contents = [self._input(prompt) + opening if opening else self._input(prompt) for prompt in prompts]
        inputs = [
            Input(one, prompt.label, sampling.seed_for(prompt)) for one, prompt in zip(contents, prompts, strict=True)
        ]
        free = replace(sampling, max_tokens=sampling.free_tokens(thinking=bool(self.think_end)), grammar=None)
        return [
            [None if text is None else mark_thinking(opening + text, self.think_end) for text in texts]
            for texts in self.sampler(inputs, free)
        ]

    def describe_sampling(self, sampling: Sampling) -> dict[str, Any]:
        return {
            "engine": self.sampler.name,
            "layout": self.layout,
            "max_gen_toks": sampling.free_tokens(thinking=bool(self.think_end)),
            "prefill": self._prefills(sampling),
            "constrained": False,
        }

    def _prefills(self, sampling: Sampling) -> bool:
        return sampling.prefill or self.layout == "plain text"

    def _input(self, prompt: Prompt) -> Any:
        """The back end would obey a control token that a text spells, so an invisible word joiner breaks it."""
        return self.render(
            [
                {**message, "content": _CONTROL_TOKEN.sub("\\g<0>\N{WORD JOINER}", message["content"])}
                for message in prompt.messages
            ]
        )
