"""From chat messages to the text and the tokens that a model reads."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from cogbench.engines.interface import THINK_END, THINK_START
from cogbench.errors import CogbenchError

Messages = Sequence[dict[str, str]]

# A Unicode non-character. It marks where the text is tokenized in two parts, and never reaches the model.
_CUT = "\ufdd0"
_FINAL_CHANNEL = "<|channel|>final<|message|>"
# Some templates write today's date into the prompt, which would change the scores from day to day.
_TODAY = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_TEMPLATE_DATE = date(2025, 1, 1)
_PROBE = [{"role": "system", "content": "SYSTEM TEXT"}, {"role": "user", "content": "USER TEXT"}]


def plain_text(messages: Messages) -> str:
    """For models without a chat template: each message, then a blank line."""
    return "".join(f"{message['content']}\n\n" for message in messages)


def system_into_user(messages: Messages) -> Messages:
    if len(messages) < 2 or messages[0]["role"] != "system":
        return messages
    return [{"role": "user", "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}, *messages[2:]]


def keeps_system_message(render: Callable[[Messages], Any]) -> bool:
    try:
        return "SYSTEM TEXT" in str(render(_PROBE))
    except TemplateError:
        return False


class Layout:
    """Applies a transformers tokenizer's chat template or, if it has none, the plain layout."""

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
        self.template = None if seq2seq else template or (tokenizer.chat_template and tokenizer.get_chat_template())
        # Templates that can think do so unless told not to, and the paper's protocol has no reasoning.
        self._template_args = {"enable_thinking": think_end is not None, **(template_args or {})}
        self._folds_system = bool(self.template) and not keeps_system_message(self._apply_template)
        tail, lead_in = self.text(_PROBE).rpartition("USER TEXT")[2], self._lead_in()
        # Some templates put a space before a reply, and leave it to the model to write.
        self._before_opening = lead_in if lead_in.isspace() else ""
        asked = self._template_args["enable_thinking"]
        self.think_end = (think_end or THINK_END) if asked or tail.rstrip().endswith(THINK_START) else None
        if lead_in == _FINAL_CHANNEL:
            self.think_end = _FINAL_CHANNEL
        self._head, self._tail = self._special_tokens(add_bos)

    def text(self, messages: Messages, opening: str = "") -> str:
        marked = [{**message, "content": self._control.sub(_cut, message["content"])} for message in messages]
        if not self.template:
            return plain_text(marked) + opening
        try:
            text = self._apply_template(system_into_user(marked) if self._folds_system else marked)
            return text + (opening and self._before_opening + opening)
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
        return self.tokenizer(list(texts), add_special_tokens=False, return_attention_mask=False, verbose=False)[
            "input_ids"
        ]

    def most_tokens(self, messages: Messages) -> int:
        """A quick upper bound: no token is shorter than a byte."""
        return sum(len(message["content"].encode()) + self._bytes_per_message for message in messages)

    def describe(self) -> dict[str, Any]:
        if not self.template:
            return {"layout": "plain text, to the encoder" if self.seq2seq else "plain text"}
        return {
            "layout": "chat template, system text in the user turn" if self._folds_system else "chat template",
            "chat_template": self.template,
            "chat_template_args": self._template_args,
            "thinking": self.think_end is not None,
        }

    @cached_property
    def _bytes_per_message(self) -> int:
        return len(self.text(_PROBE[1:]).encode()) + len(self._head) + len(self._tail)

    @cached_property
    def _control(self) -> re.Pattern[str]:
        added = {
            *self.tokenizer.all_special_tokens,
            *(token for token in self.tokenizer.get_added_vocab() if token[0] in "<["),
        }
        return re.compile("|".join(re.escape(token) for token in sorted(added) if len(token.strip()) > 1) or "(?!)")

    @cached_property
    def _dated_template(self) -> str:
        return _TODAY.sub(lambda call: json.dumps(_TEMPLATE_DATE.strftime(call[2])), str(self.template))

    def _apply_template(self, messages: Messages) -> str:
        return self.tokenizer.apply_chat_template(
            list(messages),
            chat_template=self._dated_template,
            tokenize=False,
            add_generation_prompt=messages[-1]["role"] == "user",
            **self._template_args,
        )

    def _lead_in(self) -> str:
        """What the template writes between the opened turn and a reply's text."""
        if not self.template:
            return ""
        try:
            opened = self._apply_template(_PROBE[1:])
            answered = self._apply_template([*_PROBE[1:], {"role": "assistant", "content": "REPLY TEXT"}])
        except TemplateError:
            return ""
        return answered.partition("REPLY TEXT")[0].removeprefix(opened)

    def _special_tokens(self, add_bos: bool | None) -> tuple[list[int], list[int]]:
        """What goes before and after the text. A chat template writes its own, and a decoder must not see an end."""
        bare, wrapped = self.encode_bare(["a"])[0], self.tokenizer("a")["input_ids"]
        start = wrapped.index(bare[0])
        head = [] if self.template or add_bos is False else wrapped[:start]
        if add_bos and self.tokenizer.bos_token_id is not None:
            head = [self.tokenizer.bos_token_id]
        return head, wrapped[start + len(bare) :] if self.seq2seq else []


def _cut(control_token: re.Match[str]) -> str:
    """A control token that is spelt in a message stays text, because its two parts are tokenized apart."""
    return control_token[0][0] + _CUT + control_token[0][1:]
