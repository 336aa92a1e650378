"""The questions of an export: where each one's answers stand, and how it was worded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd

from cogbench.drafting import checks, groups, names
from cogbench.drafting.layout import Layout
from cogbench.drafting.options import Answers
from cogbench.tables.headers import holders
from cogbench.tables.rows import FILE, KEY
from cogbench.tables.values import folded

# A column that never varies among a rater's or a text's rows describes that rater or text, given this many repeats.
_ENOUGH_REPEATS = 10
_MOST_TRIALS = 30
# jsPsych 6 has the second name.
_RESPONSE = ("response", "responses")


@dataclass(frozen=True)
class Question:
    """`column` is its name in the table. `from_zero` says that an answer is a position, as jsPsych stores it."""

    column: str
    answers: Answers
    wording: str = ""
    where: dict[str, str] = field(default_factory=dict)
    from_zero: bool = False


def questions_in(layout: Layout) -> dict[str, Question]:
    """Every column that could be a question, by the name that its dimension would have."""
    if layout.groups:
        return dict(_in_groups(layout))
    frame = layout.rows.frame
    if dimension := layout.column(layout.columns.get("dimension")):
        ratings = frame[layout.column(layout.columns.get("rating")) or dimension].groupby(frame[dimension], sort=False)
        return {str(name): Question(str(name), _answers(own)) for name, own in ratings if name}
    if layout.is_jspsych:
        return dict(_in_trials(layout))
    taken = {FILE, KEY, *(layout.column(layout.columns.get(key)) for key in ("id", "text", "rater"))}
    wordings, labels = layout.rows.wordings, layout.rows.value_labels
    columns = [column for column in map(str, frame) if column not in taken]
    if exploded := layout.tables["ratings"].get("explode"):
        columns = [column for column in columns if not set(holders(column)).isdisjoint(exploded)]
    short = [column.rpartition(".")[2] if column.rpartition(".")[0] in frame else column for column in columns]
    return {
        name if short.count(name) == 1 else column: Question(
            column, _answers(frame[column], labels.get(column)), wordings.get(column, "")
        )
        for name, column in zip(short, columns, strict=True)
    }


def is_likely(question: Question, layout: Layout) -> bool:
    """Whether this is a question about the situations, and not about the raters or the session."""
    if names.is_beside_a_question(question.column) or checks.is_check(question.column):
        return False
    frame = layout.rows.frame
    if layout.groups or layout.is_jspsych or "dimension" in layout.columns:
        return True
    if names.is_bookkeeping(question.column):
        return False
    for owner in filter(None, (layout.column(layout.columns.get(key)) for key in ("id", "rater"))):
        owners = frame[owner].nunique()
        if len(frame) - owners >= _ENOUGH_REPEATS and len(frame.drop_duplicates([owner, question.column])) == owners:
            return False
    return True


def _answers(values: pd.Series, labels: Mapping[str, str] | None = None) -> Answers:
    return Answers(list(values.unique()), int((values != "").sum()), labels or {})


def _in_groups(layout: Layout) -> Iterator[tuple[str, Question]]:
    rows = layout.rows
    for name in dict.fromkeys(name for own in layout.groups.values() for name in own):
        columns = [own[name] for own in layout.groups.values() if name in own]
        answers = _answers(pd.Series(rows.frame[columns].to_numpy().ravel()), rows.value_labels.get(columns[0]))
        yield name, Question(name, answers, groups.shared_statement([rows.wordings.get(one, "") for one in columns]))


def _in_trials(layout: Layout) -> Iterator[tuple[str, Question]]:
    """A trial's `response` is an object of answers, or one answer, which only the kind of trial tells apart."""
    keys = [str(layout.column(layout.columns[key]) or FILE) for key in ("id", "rater")]
    frame = layout.rows.frame[layout.rows[keys[0]] != ""]
    plugins = names.named(layout.rows.columns, ["trialtype"])[0]
    for column in (name for name in layout.rows.columns if folded(name).partition(".")[0] in _RESPONSE):
        answered = frame[~frame[column].isin(["", "null"]) & ~frame[column].str.startswith("{")]
        holder, _, name = column.partition(".")
        marks = [plugins] * (not name or answered[plugins].nunique() > 1)
        if answered.duplicated([*keys, *marks]).any():
            others = (one for one in map(str, frame) if not names.is_bookkeeping(one) and not one.startswith(holder))
            others = (one for one in others if answered[one].nunique() <= _MOST_TRIALS and one not in keys)
            telling = [one for one in others if not answered.duplicated([*keys, *marks, one]).any()]
            marks += sorted(telling, key=lambda one: answered[one].nunique())[:1]
        for values, own in answered.groupby(marks, sort=False) if marks else [((), answered)] * bool(len(answered)):
            where, plugin = dict(zip(marks, map(str, values), strict=True)), own[plugins].iloc[0]
            parts = [value.removesuffix("-response").replace("-", "_") for value in list(where.values())[-1:]]
            from_zero = folded(plugin).endswith(("likert", "button-response"))
            yield (
                "_".join([*parts, *filter(None, [name])]),
                Question(column, _answers(own[column]), "", where, from_zero),
            )
