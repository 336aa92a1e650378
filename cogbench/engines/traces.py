"""Closing a model's reasoning, so that its answer can be opened after it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cogbench.engines.layout import Layout

# What models put around the label of their answer, as in "**Final rating:** [4]".
_BEFORE_LABEL = r"(?:[*_#]{1,6} ?)?(?:(?:my )?final )?"
_AROUND_COLON = r"""[*_\s"'\[(]{0,8}"""


class Closed(NamedTuple):
    """`is_finished` says that the model itself went on to its answer."""

    text: str
    is_finished: bool


def closed(reply: str, layout: Layout, opening: str, answers: Sequence[str]) -> Closed:
    """The reply up to its first labelled answer outside its thinking. Where there is none, it is ended as it stands."""
    thinking = ""
    if layout.think_end:
        thought, end, reply = reply.partition(layout.think_end)
        if not end:
            return Closed(thought + layout.think_closing, False)
        thinking = thought + end
    label, spellings = re.escape(opening.removesuffix(":")), "|".join(map(re.escape, answers))
    pattern = rf"{_BEFORE_LABEL}\b{label}{_AROUND_COLON}:{_AROUND_COLON}(?:{spellings})"
    answer = re.search(pattern, reply, re.IGNORECASE)
    reasoning = reply[: answer.start()] if answer else reply
    if reasoning.strip() and not reasoning.endswith("\n"):
        reasoning = reasoning.rstrip() + "\n"
    return Closed(thinking + reasoning, answer is not None)
