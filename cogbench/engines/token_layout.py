"""From chat messages to tokens, where the model's transformers tokenizer is at hand."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import Any

from jinja2 import TemplateError

from cogbench.engines import thinking
from cogbench.engines.layout import PLAIN_TEXT, PROBE, Layout, Messages, fit_to_template, plain_text
from cogbench.errors import CogbenchError

# A Unicode non-character. It marks where the text is tokenized in two parts, and never reaches the model.
_CUT = "\ufdd0"
# Some templates write today's date into the prompt, which would change the scores from day to day.
_TODAY = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_TEMPLATE_DATE = date(2025, 1, 1)


class TokenLayout(Layout):
    """Applies the model's chat template or, if it has none, the plain layout."""

    def __init__(
        self,
        tokenizer: Any,
        *,
        seq2seq: bool = False,
        add_bos: bool | None = None,
        template: str | None = None,
        template_args: dict[str, Any] | None = None,
        think_end: str | None = None,
    ) -> None:
        self.tokenizer, self.seq2seq = tokenizer, seq2seq
        self._template = template or (tokenizer.chat_template and tokenizer.get_chat_template())
        # Templates that can think do so unless told not to, and the paper's protocol has no reasoning.
        self._template_args = {"enable_thinking": think_end is not None, **(template_args or {})}
        if seq2seq or not self._has_template():
            super().__init__(PLAIN_TEXT + ", to the encoder" * seq2seq, plain_text)
        else:
            super().__init__(*fit_to_template(self._apply_template))
        opened, self._before_reply = self._turn_openings()
        found = thinking.end_of_opened_reasoning(opened, self._before_reply, self._template or "")
        if found or self._template_args["enable_thinking"]:
            # lm-eval demands a marker with thinking on, so users give a stand-in, or a token of every channel.
            is_chosen = not self.is_stand_in(think_end) and found != thinking.FINAL_CHANNEL
            self.think_end = think_end if is_chosen else found or thinking.THINK_END
        # Some templates put a space or a marker before a reply, and leave it to the model to write.
        lead_in = self._before_reply.removeprefix(opened) if self._before_reply.startswith(opened) else ""
        self._lead_in = "" if thinking.REASONING_WORD.search(lead_in) else lead_in
        self._head, self._tail = self._special_tokens(add_bos)

    @property
    def think_closing(self) -> str:
        """gpt-oss closes its whole turn and starts another, as its template does before a finished reply."""
        return self._before_reply if self.think_end == thinking.FINAL_CHANNEL else super().think_closing

    def is_stand_in(self, think_end: str | None) -> bool:
        """Whether this marker says nothing of the model, as </think> does if the model has no such tag."""
        if think_end != thinking.THINK_END:
            return not think_end
        return think_end not in (self._template or "") and think_end not in self.tokenizer.get_added_vocab()

    def text(self, messages: Messages, opening: str = "") -> str:
        try:
            return super().text(messages, opening and self._lead_in + opening)
        except TemplateError as error:
            raise CogbenchError(f"The model's chat template refuses the task's messages: {error}") from None

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        parts = [text.split(_CUT) for text in texts]
        encoded = self.encode_bare([first for first, *_ in parts])
        for tokens, (_, *later) in zip(encoded, parts, strict=True):
            for part in later:
                # Some tokenizers put a space before a text. The line break takes it.
                anchor, anchored = self.encode_bare(["\n", f"\n{part}"])
                tokens += anchored[len(anchor) :]
        return [
            (tokens if tokens[: len(self._head)] == self._head else self._head + tokens) + self._tail
            for tokens in encoded
        ]

    def encode_bare(self, texts: Sequence[str]) -> list[list[int]]:
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        return self.tokenizer(list(texts), **options)["input_ids"]

    def spell(self, tokens: list[int]) -> str:
        """A prompt as text, for a back end that tokenizes it again. A word joiner breaks a text's control tokens."""
        added = set(self.tokenizer.get_added_vocab().values())
        runs = ((is_added, self.tokenizer.decode(list(run))) for is_added, run in groupby(tokens, added.__contains__))
        whole = self.tokenizer.decode(tokens)
        for is_added, text in runs:
            if not is_added and self._control_token.search(text):
                whole = whole.replace(text, self._defused(text).replace(_CUT, "\N{WORD JOINER}"))
        return whole

    def most_tokens(self, messages: Messages) -> int:
        """A quick upper bound: no token is shorter than a byte."""
        return sum(len(message["content"].encode()) + self._bytes_per_message for message in messages)

    def reasoning_markers(self) -> list[str]:
        """The tokenizer's markers with which a model might start to reason by itself."""
        if self.is_plain:
            return []
        ordinary = self.text(PROBE) + self._before_reply + "".join(map(str, self.tokenizer.special_tokens_map.values()))
        # Numbered markers are reserved slots, of which there may be thousands.
        markers = [
            token
            for token in self.tokenizer.get_added_vocab()
            if thinking.MARKER.fullmatch(token) and not re.search(r"\d", token)
        ]
        return [marker for marker in markers if thinking.opens_reasoning(marker, is_unexplained=marker not in ordinary)]

    def describe(self) -> dict[str, Any]:
        template = {"chat_template": self._template, "chat_template_args": self._template_args}
        return super().describe() | ({} if self.is_plain else template)

    def _defused(self, text: str) -> str:
        """A control token that a text spells stays text, because its two parts are tokenized apart."""
        return self._control_token.sub(lambda token: token[0][0] + _CUT + token[0][1:], text)

    @cached_property
    def _bytes_per_message(self) -> int:
        return len(self.text(PROBE[1:]).encode()) + len(self._head) + len(self._tail)

    @cached_property
    def _control_token(self) -> re.Pattern[str]:
        added = {
            *self.tokenizer.all_special_tokens,
            *(token for token in self.tokenizer.get_added_vocab() if token[0] in "<["),
        }
        return re.compile("|".join(re.escape(token) for token in sorted(added) if len(token.strip()) > 1) or "(?!)")

    @cached_property
    def _dated_template(self) -> str | None:
        return self._template and _TODAY.sub(lambda call: json.dumps(_TEMPLATE_DATE.strftime(call[2])), self._template)

    def _has_template(self) -> bool:
        """Some tokenizers, such as vLLM's for DeepSeek V3.2, have code in place of a template."""
        with suppress(ValueError):
            return bool(self._template or self._apply_template(PROBE[1:]))
        return False

    def _apply_template(self, messages: Messages) -> str:
        return self.tokenizer.apply_chat_template(
            list(messages),
            chat_template=self._dated_template,
            tokenize=False,
            add_generation_prompt=messages[-1]["role"] == "user",
            **self._template_args,
        )

    def _turn_openings(self) -> tuple[str, str]:
        """What follows the user's text when the model's turn is opened, and what precedes a finished reply."""
        if self.is_plain:
            return "", ""
        opened, before_reply = self.render(PROBE[1:]).rpartition("USER TEXT")[2], ""
        with suppress(TemplateError):
            answered = self.render([*PROBE[1:], {"role": "assistant", "content": "REPLY TEXT"}])
            before_reply = answered.rpartition("USER TEXT")[2].rpartition("REPLY TEXT")[0]
        return opened, before_reply

    def _special_tokens(self, add_bos: bool | None) -> tuple[list[int], list[int]]:
        """What goes before and after the text. A chat template writes its own, and a decoder must not see an end."""
        bare, wrapped = self.encode_bare(["a"])[0], self.tokenizer("a")["input_ids"]
        start = wrapped.index(bare[0])
        head = wrapped[:start] if self.is_plain and add_bos is not False else []
        if add_bos and self.tokenizer.bos_token_id is not None:
            head = [self.tokenizer.bos_token_id]
        return head, wrapped[start + len(bare) :] if self.seq2seq else []
