"""Reading what a model wrote."""

import re
from collections.abc import Sequence

from cogbench.engines.interface import THINK_END, THINK_START
from cogbench.survey import Scale

_REASONING_START = re.compile(rf"{THINK_START}|\[THINK]|◁think▷|<\|channel\|>analysis")
_REASONING_END = re.compile(rf"{THINK_END}|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>")
_DECORATION = str.maketrans("\N{MINUS SIGN}\N{FULLWIDTH COLON}", "-:", "*_`\"'[]{}$#")

_NUMBER = r"(?>([-+]?\d+(?:[.,]\d+)?))"
_ALONE = r"(?![.,:)]? +(?!out of)\w)"  # Not the start of a sentence, or of a list.
_OUT_OF = re.compile(rf" *(?:/|out of) *{_NUMBER}", re.IGNORECASE)
_NOT_ONE_RATING = re.compile(
    r"[a-z%]| *(?:\([^()]*\) *)?(?:[-~,&\N{EN DASH}\N{EM DASH}]|to|or|and) *[-+]?\d", re.IGNORECASE
)


def final_answer(reply: str | None) -> str:
    """The reply without its reasoning or its Markdown. Empty if there is none, or the reasoning never ends."""
    answer = _REASONING_END.split(reply or "")[-1]
    return "" if _REASONING_START.search(answer) else answer.replace("\\boxed", "").translate(_DECORATION).strip()


def after_opening(answer: str, opening: str) -> str:
    """What follows the opening, if there is one: a preamble may quote the scale."""
    return re.split(re.escape(opening), answer, maxsplit=1, flags=re.IGNORECASE)[-1]


def to_float(number: str) -> float:
    return float(number.replace(",", "."))


def parse_rating(answer: str, scale: Scale, label: str = "Rating") -> int | None:
    """The rating's point on the scale. None unless the reply gives one whole rating."""
    name = rf"(?<![a-z])(?:{re.escape(label.translate(_DECORATION))}|rating|score)"
    for pattern in (
        rf"{name}(?: *\([^()]*\))? *(?:[:=]|- ) *[(<]?{_NUMBER}",
        rf"(?:\A|{name}:?\s*\n\s*)[(<]?{_NUMBER}{_ALONE}",
        # In prose, only where it ends a sentence: "a rating of 1 means..." gives none.
        rf"(?:{name} (?:is:?|of)|\brate (?:this|it)(?: as)?(?: an?)?) {_NUMBER}(?=(?: out of \d+|/\d+)?[.!])",
    ):
        if match := re.search(pattern, answer, re.IGNORECASE):
            rating, rest = to_float(match[1]), answer[match.end() :]
            other_scale = (out_of := _OUT_OF.match(rest)) and to_float(out_of[1]) != scale.high
            valid = rating in scale.ratings and not other_scale and not _NOT_ONE_RATING.match(rest)
            return int(rating) - scale.low if valid else None
    return None


def parse_word(answer: str, words: Sequence[str], opening: str) -> int | None:
    """The place in `words` of the one that the reply starts with. "No idea" and "Yes or No" are neither."""
    text = after_opening(answer, opening).strip()
    spelt = [word.translate(_DECORATION).casefold() for word in words]
    any_word = "|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
    match = re.match(
        rf"({any_word})(?![-,] *(?:or +)?(?:{any_word})\b(?! \w))(?: *(?:[.,;:!(\n]|\Z)| +-)", text.casefold()
    )
    return spelt.index(match[1]) if match else None
