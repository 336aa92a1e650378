"""Finding a column in a table, by its name or by what it holds."""

import pandas as pd

from cogbench.drafting import names
from cogbench.errors import CogbenchError, listing
from cogbench.tables.rows import FILE, KEY, Rows
from cogbench.tables.values import folded

_SHORTEST_TEXT = 30
_SAMPLE_ROWS = 1000
# A table with more columns than this may well have one for the raters' comments.
_FEW_COLUMNS = 4


def spelling_in(rows: Rows, name: str | None) -> str | None:
    """The file's own spelling of a name."""
    if not name:
        return None
    return next((column for column in map(str, rows.frame) if folded(column) == folded(name)), None)


def unknown_column(rows: Rows, what: str, option: str, advice: str = "") -> CogbenchError:
    columns = listing((name for name in rows.frame if name not in (FILE, KEY)), 20)
    return CogbenchError(
        f"{rows.source}: cannot tell which column holds the {what}. Name it with {option}: {columns}.{advice}"
    )


def text_column(rows: Rows) -> str | None:
    """By its name. Failing that, the column of long texts that several rows share, as no rater's comment is."""
    if called_text := names.likeliest(rows.columns, ["text"]):
        return called_text
    lengths = _mean_lengths_of_prose(rows)
    if named_like_text := names.likeliest(lengths, names.TEXT):
        return named_like_text
    long = [name for name, length in lengths.items() if length >= _SHORTEST_TEXT and (rows[name] != "").all()]
    if len(long) != 1:
        return None
    may_be_comments = len(rows.frame.columns) > _FEW_COLUMNS and rows[long[0]].is_unique
    return None if may_be_comments else long[0]


def _mean_lengths_of_prose(rows: Rows) -> dict[str, float]:
    """For each column in which most values have several words."""
    is_survey = any(rows.wordings.values())
    lengths = {}
    for name, values in rows.frame.head(_SAMPLE_ROWS).items():
        texts = [text for text in values.unique() if text and not text.startswith(("{", '["', "[{"))]
        # In a survey, what only one participant has is their own writing.
        if is_survey and (len(texts) > len(values) / 2 or (values == "").any()):
            continue
        if sum(" " in text for text in texts) > len(texts) / 2:
            lengths[str(name)] = sum(map(len, texts)) / len(texts)
    return lengths


def identifies_texts(frame: pd.DataFrame, column: str, text: str) -> bool:
    """Whether most ids have one text, and most texts one id. A column that numbers the rows has not."""
    has_both = (frame[column] != "") & (frame[text] != "")
    pairs = frame.loc[has_both, [column, text]].drop_duplicates()
    return len(pairs) < 2 * pairs.nunique().min()
