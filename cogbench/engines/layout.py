"""From chat messages to what a model reads."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from cogbench.errors import CogbenchError

Messages = Sequence[dict[str, Any]]
Render = Callable[[Messages], Any]

PLAIN_TEXT = "plain text"
PROBE = [{"role": "system", "content": "SYSTEM TEXT"}, {"role": "user", "content": "USER TEXT"}]

_CONTROL_TOKEN = re.compile(
    r"<(?=[|\N{FULLWIDTH VERTICAL LINE}]\S+>|/?(?:s|think|bos|eos|tool_call|\w+_of_\w+)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)])"
)


def plain_text(messages: Messages) -> str:
    """For models without a chat template: each message, then a blank line."""
    return "".join(f"{message['content']}\n\n" for message in messages)


def system_into_user(messages: Messages) -> Messages:
    if len(messages) < 2 or messages[0]["role"] != "system":
        return messages
    return [{"role": "user", "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}, *messages[2:]]


def _as_parts(messages: Messages) -> Messages:
    """The form that the templates of vision models want."""
    return [{**message, "content": [{"type": "text", "text": message["content"]}]} for message in messages]


class Layout:
    """How a model's prompts are written.

    Attributes:
        name: what the record calls it.
        render: gives a string or, for a chat API, the messages themselves.
        think_end: the marker that ends the model's reasoning. None if the model answers at once.
    """

    def __init__(self, name: str = PLAIN_TEXT, render: Render = plain_text, think_end: str | None = None) -> None:
        self.name, self.render, self.think_end = name, render, think_end

    @property
    def is_plain(self) -> bool:
        return self.name.startswith(PLAIN_TEXT)

    @property
    def think_closing(self) -> str:
        """What the model would write to end its reasoning and begin its reply."""
        return f"\n{self.think_end}\n\n"

    def text(self, messages: Messages, opening: str = "") -> Any:
        """The prompt, and then the `opening` of the reply."""
        rendered = self.render([{**message, "content": self._defused(message["content"])} for message in messages])
        if opening and not isinstance(rendered, str):
            raise CogbenchError("A chat API cannot `prefill` a reply. Use --model local-completions, or leave it out.")
        return rendered + opening if opening else rendered

    def describe(self) -> dict[str, Any]:
        return {"layout": self.name, "thinking": self.think_end is not None}

    def _defused(self, text: str) -> str:
        """The back end would obey a control token that a text spells, so an invisible word joiner breaks it."""
        return _CONTROL_TOKEN.sub("\\g<0>\N{WORD JOINER}", text)


def fit_to_template(apply_template: Render) -> tuple[str, Render]:
    """Find the form of messages that a chat template shows whole. Returns the layout's name and its `render`."""
    folds: dict[str, Render] = {"chat template": list, "chat template, system text in the user turn": system_into_user}
    for name, fold in folds.items():
        for shape in (list, _as_parts):

            def render(messages: Messages, fold: Render = fold, shape: Render = shape) -> Any:
                return apply_template(shape(fold(messages)))

            with suppress(TemplateError, TypeError):
                shown = str(render(PROBE))
                if "SYSTEM TEXT" in shown and "USER TEXT" in shown and "{'type': 'text'" not in shown:
                    return name, render
    raise CogbenchError(
        "The model's chat template leaves the prompt's text out, so every situation would look the same. "
        "Give a tokenizer with a working template, as tokenizer=NAME in --model_args."
    )
