"""The steps that work out an export's layout, in their order."""

from cogbench.drafting import names, nesting
from cogbench.drafting.columns import spelling_in, text_column
from cogbench.drafting.layout import Layout
from cogbench.drafting.raters import find_raters
from cogbench.drafting.situations import find_situations, read_text_ids
from cogbench.spec.sources import Ratings
from cogbench.tables.headers import holders
from cogbench.tables.rows import KEY, Rows


def complete_layout(layout: Layout) -> None:
    """Read the tables, and add the keys that the user did not give."""
    layout.rows = _read_ratings(layout)
    text_ids = read_text_ids(layout)
    _open_cells(layout, text_ids)
    find_situations(layout, text_ids)
    _find_long_format(layout)
    find_raters(layout)


def _read_ratings(layout: Layout) -> Rows:
    with_texts = "texts" not in layout.tables and not layout.tables["ratings"].get("wide")
    return layout.read("ratings", Ratings, with_texts=with_texts)


def _open_cells(layout: Layout, text_ids: list[str]) -> None:
    """Give each field of an object a column, and each rater a row where a cell holds several raters' answers."""
    opened = nesting.with_all_fields(layout.rows)
    text = spelling_in(opened, layout.columns.get("text")) or text_column(opened)
    ratings = layout.tables["ratings"]
    has_known_shape = layout.is_jspsych or layout.is_survey or "wide" in ratings or "explode" in ratings
    if not has_known_shape and _has_a_row_for_each_text(layout, opened, text, text_ids):
        _add_explode(layout, opened, text)
        if "explode" in ratings:
            opened = nesting.with_all_fields(_read_ratings(layout))
    layout.rows = opened


def _has_a_row_for_each_text(layout: Layout, rows: Rows, text: str | None, text_ids: list[str]) -> bool:
    if text:
        return rows[text].is_unique
    id_column = spelling_in(rows, layout.columns.get("id")) or names.likeliest(rows.columns, names.ID)
    if not id_column:
        return False
    return rows[id_column].is_unique and bool(rows[id_column].isin(text_ids).all())


def _add_explode(layout: Layout, opened: Rows, text: str | None) -> None:
    """Add `explode` for the columns of lists, or else for those of objects that are keyed by rater."""
    lists, separator = nesting.lists_by_rater(opened, text)
    if not lists:
        lists = nesting.lists_of_objects(layout.rows)[:1]
    mappings = nesting.mappings_by_rater(layout.rows)
    if layout.questions:
        mappings = [column for column in mappings if column in layout.questions]
    exploded = lists or mappings
    misses_a_question = any(set(holders(question)).isdisjoint(exploded) for question in layout.questions)
    if not exploded or misses_a_question:
        return
    layout.tables["ratings"]["explode"] = exploded
    if separator != ",":
        layout.tables["ratings"]["separator"] = separator
    if not lists:
        layout.columns.setdefault("rater", KEY)


def _find_long_format(layout: Layout) -> None:
    """A long table has a row for each answer: one column names the question, and another holds the rating."""
    if layout.groups or layout.is_jspsych or layout.questions or "dimension" in layout.columns:
        return
    dimension = names.likeliest(layout.rows.columns, names.DIMENSION)
    rating = names.likeliest(layout.rows.columns, names.RATING)
    if dimension and rating:
        layout.columns.update(dimension=dimension, rating=rating)
