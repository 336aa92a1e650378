"""Which of jsPsych's trials ask the same question.

A trial's `response` is an object with a field for each question, or else one answer. Then only the trial's other
columns say what was asked.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from cogbench.drafting import names
from cogbench.drafting.layout import Layout
from cogbench.tables.rows import FILE
from cogbench.tables.values import folded

_MOST_KINDS = 30
# jsPsych 6 has the second name.
_RESPONSE = ("response", "responses")


@dataclass(frozen=True)
class TrialKind:
    """The trials that have the values `where`, and their `responses` in one `column`."""

    column: str
    where: dict[str, str]
    plugin: str
    responses: pd.Series

    @property
    def name(self) -> str:
        """Such as fair for the field response.fair, and html_slider for the plugin html-slider-response."""
        parts = []
        if self.where:
            most_specific = list(self.where.values())[-1]
            parts.append(most_specific.removesuffix("-response").replace("-", "_"))
        if field_name := self.column.partition(".")[2]:
            parts.append(field_name)
        return "_".join(parts)


def kinds_of_trial(layout: Layout) -> Iterator[TrialKind]:
    """Of the trials that are about a situation."""
    id_column = layout.column_for("id") or FILE
    rater_column = layout.column_for("rater") or FILE
    plugin_column = names.named(layout.rows.columns, ["trialtype"])[0]
    trials = layout.rows.frame[layout.rows[id_column] != ""]
    for column in layout.rows.columns:
        if folded(column).partition(".")[0] not in _RESPONSE:
            continue
        # An object's answers are in the columns of its fields.
        answered = trials[~trials[column].isin(["", "null"]) & ~trials[column].str.startswith("{")]
        if answered.empty:
            continue
        markers = _marker_columns(answered, column, plugin_column, [id_column, rater_column])
        for where, alike in _split(answered, markers):
            yield TrialKind(column, where, alike[plugin_column].iloc[0], alike[column])


def _marker_columns(trials: pd.DataFrame, column: str, plugin_column: str, id_and_rater: list[str]) -> list[str]:
    """The columns that say which question a trial asked, so that a rater answers each once for a situation."""
    holder, _, field_name = column.partition(".")
    markers = []
    if not field_name or trials[plugin_column].nunique() > 1:
        markers.append(plugin_column)
    known = [*id_and_rater, *markers]
    if not trials.duplicated(known).any():
        return markers
    kind_counts = {}
    for other in map(str, trials):
        if names.is_bookkeeping(other) or other.startswith(holder) or other in id_and_rater:
            continue
        kind_count = trials[other].nunique()
        if kind_count <= _MOST_KINDS and not trials.duplicated([*known, other]).any():
            kind_counts[other] = kind_count
    if kind_counts:
        markers.append(min(kind_counts, key=lambda other: kind_counts[other]))
    return markers


def _split(trials: pd.DataFrame, markers: list[str]) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    if not markers:
        yield {}, trials
        return
    for values, alike in trials.groupby(markers, sort=False):
        yield dict(zip(markers, map(str, values), strict=True)), alike
