"""A user's texts, from a file, a DataFrame or a list, with the columns that they came with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cogbench.errors import CogbenchError
from cogbench.spec.schema import TableSource
from cogbench.tables.reading import read_frame, row_places
from cogbench.tables.rows import Rows, first_true
from cogbench.tables.whole import read_whole

Source = TableSource | pd.DataFrame | pd.Series | Sequence[Any]
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class Needs:
    """The columns that are read.

    Attributes:
        id: the default is item_id or id, and otherwise each row's place.
        others: a task's fields and profile, as `name: column`. A table may call each by either.
        required: the names among those that the table must have.
    """

    text: str
    id: str | None
    others: Mapping[str, str] = field(default_factory=dict)
    required: Sequence[str] = ()


@dataclass(frozen=True)
class OwnTexts:
    """A table of texts.

    Attributes:
        given: every column of the input, as it was.
        asked: what a model may be told of each row: `text` and the other columns of `Needs`, indexed by id.
    """

    source: str
    given: pd.DataFrame
    asked: pd.DataFrame


def read_own_texts(source: Source, needs: Needs, limit: int | None, *, shows_ids: bool) -> OwnTexts:
    """Ids that are not shown need not be unique, since `id` may well be the writer of many texts."""
    id_columns = [needs.id] if needs.id else ["item_id", "id"]
    wanted, optional = [needs.text, *filter(None, [needs.id])], [*id_columns, *needs.others, *needs.others.values()]
    if isinstance(source, TableSource):
        rows, given = read_whole(source, wanted, optional)
    else:
        given = _as_frame(source, needs.text)
        rows = read_frame(given, wanted, optional)
        given = given.iloc[row_places(rows) - 1]
    id_column = next((name for name in id_columns if name in rows.frame), None)
    if id_column and shows_ids:  # An empty row has no id to be shown by.
        filled = (rows.frame != "").any(axis=1).to_numpy()
        rows, given = rows.with_frame(rows.frame[filled]), given[filled]
    asked = {"text": rows[needs.text]}
    for name, column in needs.others.items():
        if found := [one for one in (name, column) if one in rows.frame]:
            asked[name] = rows[found[0]]
            if name in needs.required:
                rows.refuse_error_values(found[:1])
        elif name in needs.required:
            raise CogbenchError(f"{rows.source} has no column {name!r}, which the profile is made from. Add it.")
    rows.refuse_error_values([needs.text])
    _refuse_cut_characters(rows, [needs.text, *filter(None, [id_column])] if shows_ids else [*rows.frame])
    frame = pd.DataFrame(asked).set_axis(_ids(rows, id_column, shows_ids=shows_ids))[:limit]
    if (frame["text"] == "").all():
        raise CogbenchError(f"{rows.source} has no text in column {needs.text!r}. Name another with --text (text=).")
    return OwnTexts(rows.source, given.iloc[:limit], frame)


def _as_frame(source: pd.DataFrame | pd.Series | Sequence[Any], text_column: str) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    texts = source if isinstance(source, pd.Series) else pd.Series([*source], dtype=object)
    if (row := first_true(texts.notna() & np.array([not isinstance(one, str) for one in texts], bool))) is not None:
        raise CogbenchError(
            f"Text {row + 1} is of type {type(texts.iloc[row]).__name__}. Give strings, or a DataFrame."
        )
    return texts.to_frame(text_column)


def _refuse_cut_characters(rows: Rows, columns: Sequence[str]) -> None:
    """JSON and Python can hold these, but no tokenizer and no output file can."""
    for column in columns:
        if (row := first_true(rows[column].map(_SURROGATE.search).notna())) is not None:
            raise rows.error(row, f"{column!r} has half of a character, such as an emoji that was cut. Remove it.")


def _ids(rows: Rows, column: str | None, *, shows_ids: bool) -> pd.Index:
    if column:
        if (row := first_true(rows[column].duplicated() | (rows[column] == ""))) is None:
            return pd.Index(rows[column], name="item_id")
        if shows_ids:
            raise rows.error(
                row,
                f"the id in column {column!r} is empty or repeated. Give each text its own, name another column "
                "with --id, or use --wide, which needs none (in Python, id= and wide=True).",
            )
    return pd.Index(row_places(rows).astype(str), name="item_id")
