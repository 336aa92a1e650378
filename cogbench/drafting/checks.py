"""The filters that an export calls for: unfinished responses, and failed attention checks."""

import re
from collections.abc import Collection

import pandas as pd

from cogbench.drafting import names
from cogbench.drafting.layout import Keys, Layout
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
_KEY_OF_SIGN = {"=": "is", "!=": "not", ">=": "min", "<=": "max"}
_FILTER = re.compile(r"(?P<column>.+?) *(?P<sign>!=|>=|<=|=) *(?P<values>.*)")


def parsed_filters(filters: Collection[str]) -> Keys:
    """The key `keep`, from --keep."""
    conditions: dict[str, Keys] = {}
    for text in filters:
        if not (match := _FILTER.fullmatch(text)):
            raise CogbenchError(f"--keep takes COLUMN=VALUE, or the same with !=, >= or <=, and not {text!r}.")
        condition = conditions.setdefault(match["column"], {})
        key, value = _KEY_OF_SIGN[match["sign"]], match["values"].strip()
        if key in ("is", "not"):
            condition.setdefault(key, []).append(value)
        else:
            condition[key] = int(to_number(value)) if value.isdigit() else value
    return {column: _shortest_form(condition) for column, condition in conditions.items()}


def _shortest_form(condition: Keys) -> Keys | list[str] | str:
    if list(condition) != ["is"]:
        return condition
    values: list[str] = condition["is"]
    return values[0] if len(values) == 1 else values


def filter_keys(layout: Layout, given_keep: Keys, remarks: list[str]) -> dict[str, Keys]:
    """The task's `keep` and `keep_raters`: the user's filters, and those that the export calls for."""
    keep: Keys = {}
    if layout.is_survey or layout.is_jspsych or layout.groups:
        in_groups = [column for group in layout.groups.values() for column in group.values()]
        taken = set(map(folded, [*given_keep, *in_groups]))
        others = [column for column in map(str, layout.rows.frame) if folded(column) not in taken]
        keep.update(_export_filters(layout.rows, others, remarks))
    keep.update(given_keep)
    if layout.is_jspsych and (id_column := layout.column_for("id")):
        return _trial_filters(layout, id_column, keep)
    return {"keep": keep}


def _trial_filters(layout: Layout, id_column: str, conditions: Keys) -> dict[str, Keys]:
    """In jsPsych, a check is a trial of its own, so it removes its rater and not its row."""
    rated = layout.rows.frame[layout.rows[id_column] != ""]
    keep_raters: Keys = {}
    keep: Keys = {id_column: {"not": ""}}
    for name, condition in conditions.items():
        column = layout.spelling(name)
        if column and (rated[column] == "").any():
            keep_raters[name] = condition
        else:
            keep[name] = condition
    return {"keep_raters": keep_raters, "keep": keep}


def _export_filters(rows: Rows, columns: Collection[str], remarks: list[str]) -> dict[str, str]:
    """Of these columns: Qualtrics's Finished, and each attention check whose right answer is plain."""
    filters = {}
    for column in columns:
        if names.bare(column) == "finished":
            value = _finished_value(rows, column, remarks)
        else:
            value = _right_answer(rows, column, remarks)
        if value is not None:
            filters[column] = value
    return filters


def _finished_value(rows: Rows, column: str, remarks: list[str]) -> str | None:
    for value in _shares(rows, column).index:
        if canonical(value) in _FINISHED:
            return str(value)
    remarks.append(f"To leave out unfinished responses, add --keep {column}=VALUE.")
    return None


def _right_answer(rows: Rows, column: str, remarks: list[str]) -> str | None:
    """If the column is an attention check. Where its right answer is not plain, a remark asks for it."""
    wording = folded(rows.wordings.get(column, ""))
    is_announced = is_check(column) or _CHECK_WORDING.search(wording)
    if not is_announced and not re.match(_ORDER, wording):
        return None
    shares = _shares(rows, column)
    if shares.empty:
        return None
    commonest = str(shares.index[0])
    named = _named(shares.index, wording, r"(?<!\w)" if is_announced else f"^{_ORDER}")
    # An answer that is named and seldom given may be the one to avoid.
    if named == [commonest]:
        return commonest
    if is_check(column) and len(named) != 1 and shares.iloc[0] >= _USUAL_SHARE:
        return commonest
    if is_announced or named:
        remarks.append(
            f"{column} seems to be an attention check, with the answers {listing(shares.index, 7)}. "
            f"Give the right one with --keep {column}=ANSWER."
        )
    return None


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
