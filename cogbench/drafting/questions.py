"""The questions of an export: where each one's answers stand, and how it was worded."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from cogbench.drafting import checks, groups, names, trials
from cogbench.drafting.layout import Layout
from cogbench.drafting.options import Answers
from cogbench.tables.headers import holders
from cogbench.tables.rows import FILE, KEY
from cogbench.tables.values import folded

# A column that never varies among a rater's or a text's rows describes that rater or text, given this many repeats.
_ENOUGH_REPEATS = 10


@dataclass(frozen=True)
class Question:
    """`column` is its name in the table. In jsPsych's data, `where` picks its trials, which are of the `plugin`."""

    column: str
    answers: Answers
    wording: str = ""
    where: dict[str, str] = field(default_factory=dict)
    plugin: str = ""

    @property
    def from_zero(self) -> bool:
        """Whether an answer is stored as its position, counted from 0."""
        return self.plugin.endswith(("likert", "button-response"))

    @property
    def has_buttons(self) -> bool:
        return self.plugin.endswith("button-response")


def questions_in(layout: Layout) -> dict[str, Question]:
    """Every column that could be a question, by the name that its dimension would have."""
    if layout.groups:
        return _in_groups(layout)
    if dimension_column := layout.column_for("dimension"):
        return _in_long_table(layout, dimension_column)
    if layout.is_jspsych:
        return _in_trials(layout)
    return _in_columns(layout)


def is_likely(question: Question, layout: Layout) -> bool:
    """Whether this is a question about the situations, and not about the raters or the session."""
    if names.is_beside_a_question(question.column) or checks.is_check(question.column):
        return False
    if layout.groups or layout.is_jspsych or "dimension" in layout.columns:
        return True
    if names.is_bookkeeping(question.column):
        return False
    owners = [column for column in map(layout.column_for, ("id", "rater")) if column]
    return not any(_describes(layout.rows.frame, question.column, owner) for owner in owners)


def _describes(frame: pd.DataFrame, column: str, owner: str) -> bool:
    """Whether the column has one value for each value of `owner`, as an age has for each rater."""
    owner_count = frame[owner].nunique()
    repeats = len(frame) - owner_count
    return repeats >= _ENOUGH_REPEATS and len(frame.drop_duplicates([owner, column])) == owner_count


def _answers(values: pd.Series, labels: Mapping[str, str] | None = None) -> Answers:
    return Answers(list(values.unique()), int((values != "").sum()), labels or {})


def _in_groups(layout: Layout) -> dict[str, Question]:
    """In a wide table, a question has a column in each group."""
    columns_by_question: dict[str, list[str]] = {}
    for group in layout.groups.values():
        for name, column in group.items():
            columns_by_question.setdefault(name, []).append(column)
    rows, questions = layout.rows, {}
    for name, columns in columns_by_question.items():
        values = pd.Series(rows.frame[columns].to_numpy().ravel())
        wording = groups.shared_statement([rows.wordings.get(column, "") for column in columns])
        questions[name] = Question(name, _answers(values, rows.value_labels.get(columns[0])), wording)
    return questions


def _in_long_table(layout: Layout, dimension_column: str) -> dict[str, Question]:
    frame = layout.rows.frame
    ratings = frame[layout.column_for("rating") or dimension_column]
    by_dimension = ratings.groupby(frame[dimension_column], sort=False)
    return {str(name): Question(str(name), _answers(values)) for name, values in by_dimension if name}


def _in_trials(layout: Layout) -> dict[str, Question]:
    return {
        kind.name: Question(kind.column, _answers(kind.responses), where=kind.where, plugin=folded(kind.plugin))
        for kind in trials.kinds_of_trial(layout)
    }


def _in_columns(layout: Layout) -> dict[str, Question]:
    rows = layout.rows
    taken = {FILE, KEY, *map(layout.column_for, ("id", "text", "rater"))}
    columns = [column for column in map(str, rows.frame) if column not in taken]
    if exploded := layout.tables["ratings"].get("explode"):
        # The other columns have one value for all the raters of a text.
        columns = [column for column in columns if not set(holders(column)).isdisjoint(exploded)]
    short_names = {column: _short_name(column, rows.frame) for column in columns}
    uses = Counter(short_names.values())
    questions = {}
    for column, short_name in short_names.items():
        name = short_name if uses[short_name] == 1 else column
        answers = _answers(rows[column], rows.value_labels.get(column))
        questions[name] = Question(column, answers, rows.wordings.get(column, ""))
    return questions


def _short_name(column: str, frame: pd.DataFrame) -> str:
    """The field annotations.fair is called fair. A column that only has a full stop in its name keeps it."""
    holder, _, field_name = column.rpartition(".")
    return field_name if holder in frame else column
