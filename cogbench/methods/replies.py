"""Reading what a model wrote."""

import re

from cogbench.engines.interface import THINK_END, THINK_START
from cogbench.survey import Scale

NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
_DECORATION = str.maketrans("\N{MINUS SIGN}\N{FULLWIDTH COLON}", "-:", "*_`\"'[]{}")
_OUT_OF = re.compile(rf" *(?:/|out of) *({NUMBER})", re.IGNORECASE)
_NOT_ONE_RATING = re.compile(r"[a-z%]| *(?:[-~,&\N{EN DASH}\N{EM DASH}]|to|or|and) *[-+]?\d", re.IGNORECASE)


def final_answer(reply: str | None) -> str:
    """The reply without its reasoning or its Markdown. Empty if there is none, or the reasoning never ends."""
    answer = (reply or "").rpartition(THINK_END)[2]
    return "" if THINK_START in answer else answer.translate(_DECORATION).strip()


def to_float(number: str) -> float:
    return float(number.replace(",", "."))


def parse_rating(answer: str, scale: Scale, label: str = "Rating") -> int | None:
    """The point of the first labelled rating, or of a number that stands alone. None unless it is one whole rating."""
    name = f"(?:{re.escape(label.translate(_DECORATION))}|rating|score)"
    for pattern in (
        rf"{name}\s*[:=]\s*\(?(?>({NUMBER}))",
        rf"\A\(?(?>({NUMBER}))(?![.),]? +(?!out of)\w)",  # Not the start of a sentence, or of a list.
        rf"{name} (?:is:? |of )?(?>({NUMBER}))",
    ):
        if match := re.search(pattern, answer, re.IGNORECASE):
            rating, rest = to_float(match[1]), answer[match.end() :]
            other_scale = (out_of := _OUT_OF.match(rest)) and to_float(out_of[1]) != scale.high
            valid = rating in scale.ratings and not other_scale and not _NOT_ONE_RATING.match(rest)
            return int(rating) - scale.low if valid else None
    return None
