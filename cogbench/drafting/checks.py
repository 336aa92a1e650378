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
_CHECK_WORDING = re.compile(r"paying attention|attention check|^please (choose|select|answer|click|mark) ")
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
        if names.bare(column) == "finished":
            given = _shares(rows, column)
            done = [value for value in given.index if canonical(value) in _FINISHED]
            filters |= dict.fromkeys([column], done[0]) if done else {}
            remarks += [f"To leave out unfinished responses, add --keep {column}=VALUE."] * (not done)
        elif (is_check or _CHECK_WORDING.search(wording)) and len(given := _shares(rows, column)):
            asked = [one for one in given.index if re.search(rf"(?<!\w){re.escape(compared(one))}(?!\w)", wording)]
            asked = [
                one for one in asked if not any(one != other and compared(one) in compared(other) for other in asked)
            ]
            if len(asked) == 1 or (is_check and given.iloc[0] >= _USUAL_SHARE):
                filters[column] = asked[0] if len(asked) == 1 else given.index[0]
            elif is_check or "attention" in wording:
                remarks.append(
                    f"{column} seems to be an attention check, with the answers {listing(given.index, 7)}. "
                    f"Give the right one with --keep {column}=ANSWER."
                )
    return filters


def _shares(rows: Rows, column: str) -> pd.Series:
    """Of each answer, commonest first. Spellings that a filter takes as equal are one answer."""
    answers = rows[column][~is_blank(rows, column)]
    return answers.groupby(answers.map(compared)).transform("first").value_counts(normalize=True)


def is_check(column: str) -> bool:
    return bool(_CHECK_NAME.fullmatch(names.bare(column)))
