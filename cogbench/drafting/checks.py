"""The filters that an export calls for: unfinished responses, and failed attention checks."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from cogbench.drafting import names
from cogbench.errors import CogbenchError, listing
from cogbench.tables.filtering import compared, is_blank
from cogbench.tables.rows import Rows
from cogbench.tables.values import canonical, folded, to_number

_FINISHED = ("true", "1")
_CHECK_NAME = re.compile(r"(attn|attentioncheck|attcheck|attncheck|imc|catch)(trial|item)?\d*|attention\d+")
_CHECK_WORDING = re.compile(r"paying attention|attention check")
# "Please select Agree" is a check, and "Please select your language, if not English" is none.
_ORDER = r"please (choose|select|answer|click|mark) (on |with )?(the )?((answer|option|number|response) )?\W?"
# Where nothing names the right answer, it is the one that this share of the raters gave.
_USUAL_SHARE = 2 / 3
_FILTER = re.compile(r"(?P<column>.+?) *(?P<sign>!=|>=|<=|=) *(?P<values>.*)")


def parsed_filters(filters: Collection[str]) -> dict[str, Any]:
    """The key `keep`, from --keep."""
    conditions: dict[str, dict[str, Any]] = {}
    for text in filters:
        if not (match := _FILTER.fullmatch(text)):
            raise CogbenchError(f"--keep takes COLUMN=VALUE, or the same with !=, >= or <=, and not {text!r}.")
        own, value = conditions.setdefault(match["column"], {}), match["values"].strip()
        if match["sign"] in ("=", "!="):
            own.setdefault("is" if match["sign"] == "=" else "not", []).append(value)
        else:
            own["min" if match["sign"] == ">=" else "max"] = value if not value.isdigit() else int(to_number(value))
    only = {column: own["is"] for column, own in conditions.items() if list(own) == ["is"]}
    return conditions | {column: values[0] if len(values) == 1 else values for column, values in only.items()}


def export_filters(rows: Rows, columns: Collection[str], remarks: list[str]) -> dict[str, str]:
    """Of these columns: Qualtrics's Finished, and each attention check whose right answer is plain."""
    filters: dict[str, str] = {}
    for column in columns:
        wording, is_check = folded(rows.wordings.get(column, "")), _CHECK_NAME.fullmatch(names.bare(column))
        is_announced = is_check or _CHECK_WORDING.search(wording)
        if names.bare(column) == "finished":
            given = _shares(rows, column)
            done = [value for value in given.index if canonical(value) in _FINISHED]
            filters |= dict.fromkeys([column], done[0]) if done else {}
            remarks += [f"To leave out unfinished responses, add --keep {column}=VALUE."] * (not done)
        elif (is_announced or re.match(_ORDER, wording)) and len(given := _shares(rows, column)):
            named = _named(given.index, wording, r"(?<!\w)" if is_announced else f"^{_ORDER}")
            # An answer that is named and seldom given may be the one to avoid.
            if named == [given.index[0]] or (is_check and len(named) != 1 and given.iloc[0] >= _USUAL_SHARE):
                filters[column] = given.index[0]
            elif is_announced or named:
                remarks.append(
                    f"{column} seems to be an attention check, with the answers {listing(given.index, 7)}. "
                    f"Give the right one with --keep {column}=ANSWER."
                )
    return filters


def _named(answers: Collection[str], wording: str, before: str) -> list[str]:
    """The answers that the wording has after the pattern `before`. "Strongly agree" does not also name Agree."""
    named = [one for one in answers if re.search(rf"{before}{re.escape(compared(one))}(?!\w)", wording)]
    return [one for one in named if not any(one != other and compared(one) in compared(other) for other in named)]


def _shares(rows: Rows, column: str) -> pd.Series:
    """Of each answer, commonest first. Spellings that a filter takes as equal are one answer."""
    answers = rows[column][~is_blank(rows, column)]
    return answers.groupby(answers.map(compared)).transform("first").value_counts(normalize=True)


def is_check(column: str) -> bool:
    return bool(_CHECK_NAME.fullmatch(names.bare(column)))
