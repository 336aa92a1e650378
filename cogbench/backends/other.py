"""Any other model of lm-eval's, through its public `loglikelihood` and `generate_until`."""

import sys
from functools import partial
from typing import ClassVar

from cogbench.backends.backend import Backend
from cogbench.backends.plain import PlainSampler, PlainScorer, text_loglikelihood
from cogbench.backends.tokenizers import option, token_layout
from cogbench.engines.interface import Engine
from cogbench.engines.layout import Layout, fit_to_template
from cogbench.engines.text_engine import TextEngine
from cogbench.engines.token_engine import TokenEngine
from cogbench.errors import CogbenchError
from cogbench.internals.lm_eval import Arguments, scores_tokens
from cogbench.methods.method import Predictor
from cogbench.spec.schema import Settings
from cogbench.task import Task

_USE_A_SERVER = "Use --model local-chat-completions, with a `base_url` that ends in /v1/chat/completions"


class Other(Backend):
    lm_classes: ClassVar[tuple[str, ...]] = ("LM",)
    neutral_sampling: ClassVar[Arguments] = {}

    def engines(self) -> list[Engine]:
        lm = self.lm
        if not (scores_tokens(lm) and hasattr(getattr(lm, "tokenizer", None), "get_chat_template")):
            score = partial(text_loglikelihood, lm)
            return [TextEngine(layout=self._text_layout(), sampler=PlainSampler(lm), loglikelihood=score)]
        layout = token_layout(lm, self.arguments, getattr(lm, "add_bos_token", None))
        # The text already spells the token that starts it, and the back end must not add another.
        sampler = PlainSampler(lm, layout.spell, self.neutral_sampling, {"add_bos_token": False})
        length = getattr(lm, "max_length", sys.maxsize)
        scorer = PlainScorer(lm, queries_at_once=256)
        return [
            TokenEngine(layout=layout, scorer=scorer, sampler=sampler, context_length=length, prompts_per_scoring=256)
        ]

    def _text_layout(self) -> Layout:
        think_end = option(self.lm, self.arguments, "think_end_token")
        try:
            return Layout(*fit_to_template(self.lm.apply_chat_template), think_end)
        except NotImplementedError:
            return Layout(think_end=think_end)


class SGLang(Other):
    lm_classes = ("SGLangLM",)
    neutral_sampling: ClassVar[Arguments] = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}


class ScoringOnly(Other):
    """These ignore the sampling settings, or reply in a format of their own."""

    lm_classes = ("SGLANGGENERATEAPI", "TextSynthLM", "WatsonxLLM", "NeMoLM")

    def predictors(self, task: Task, settings: Settings) -> list[Predictor]:
        if task.spec.method != "exact":
            raise CogbenchError(
                f"cogbench cannot sample from lm-eval's {type(self.lm).__name__} with the task's settings. "
                f"{_USE_A_SERVER}, or run an exact task."
            )
        return super().predictors(task, settings)


class Gguf(Backend):
    lm_classes = ("GGUFLM",)

    def engines(self) -> list[Engine]:
        raise CogbenchError(
            "--model gguf decodes greedily whatever it is told, and gets no log-probabilities of a prompt. "
            f"{_USE_A_SERVER} on the same llama.cpp server."
        )


class LiteLlm(Backend):
    lm_classes = ("LiteLLMChatCompletion",)

    def engines(self) -> list[Engine]:
        raise CogbenchError(
            "--model litellm drops sampling parameters without a word, so a run's record could be wrong. "
            f"{_USE_A_SERVER}, on the provider or on LiteLLM's proxy. For Claude there is --model anthropic-chat."
        )
