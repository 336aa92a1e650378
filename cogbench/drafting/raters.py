"""Which column of an export names the raters."""

from itertools import product

from cogbench.drafting import names
from cogbench.drafting.columns import unknown_column
from cogbench.drafting.layout import Layout
from cogbench.spec.sources import Raters
from cogbench.tables.rows import FILE


def find_raters(layout: Layout) -> None:
    """Add `columns.rater` if a column fits, and the `id` of a table of raters."""
    rows = layout.rows
    candidates = [name for name in names.named(rows.columns, names.RATER) if (rows[name] != "").all()]
    if "raters" in layout.tables:
        _join_table_of_raters(layout, candidates)
    if "rater" in layout.columns:
        return
    if layout.is_jspsych:
        layout.columns["rater"] = candidates[0] if candidates else _file_as_rater(layout)
    elif rater := _first_without_repeats(layout, candidates):
        layout.columns["rater"] = rater


def _join_table_of_raters(layout: Layout, candidates: list[str]) -> None:
    """Join on the two columns that have most values in common."""
    raters = layout.read("raters", Raters)
    if "rater" in layout.columns:
        given = layout.column_for("rater")
        candidates = [given] if given else []
    id_columns = names.named(raters.columns, (*names.RATER, "id")) or raters.columns[:1]
    overlaps = {
        (in_ratings, in_raters): len(set(layout.rows[in_ratings]) & set(raters[in_raters]))
        for in_ratings, in_raters in product(candidates, id_columns)
    }
    if overlaps:
        layout.columns["rater"], layout.tables["raters"]["id"] = max(overlaps, key=lambda pair: overlaps[pair])


def _file_as_rater(layout: Layout) -> str:
    """jsPsych numbers a session's trials, so a number that repeats in a file means that it has several raters."""
    trial_numbers = names.named(layout.rows.columns, ["trialindex"])
    if layout.rows.frame.duplicated([FILE, *trial_numbers]).any():
        raise unknown_column(layout.rows, "raters' ids", "--rater")
    return FILE


def _first_without_repeats(layout: Layout, candidates: list[str]) -> str | None:
    """A rater has one row of a wide table. In other tables, they have one for each situation and question."""
    roles = () if layout.groups else ("id", "dimension")
    subject = [column for column in map(layout.column_for, roles) if column]
    return next((name for name in candidates if not layout.rows.frame.duplicated([name, *subject]).any()), None)
