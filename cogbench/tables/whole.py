"""A table with all its columns as the user has them, so that results can be written beside them."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from cogbench.spec.schema import TableSource
from cogbench.tables.headers import Row
from cogbench.tables.json_tables import read_documents
from cogbench.tables.opening import paths_of, table_files
from cogbench.tables.reading import read_rows, row_places
from cogbench.tables.rows import Rows
from cogbench.tables.wanted import Wanted, placed_name

_PLACED_NAME = re.compile(r"\(column \d+\)(.*)", re.DOTALL)
# A spreadsheet keeps 15 digits, so a longer whole number is an id.
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?(e[-+]\d+)?")


class _EveryColumn(Wanted):
    """Reads each column by its place too, since two may have one name, and one may have none."""

    def positions(self, names: Row, source: str, extra_headers: Sequence[Row] = ()) -> dict[str, int]:
        positions = super().positions(names, source, extra_headers)
        last = max(place for place, name in enumerate(names) if name.strip())
        return positions | {placed_name(place, names[place]): place for place in range(last + 1)}


def read_whole(table: TableSource, wanted: Sequence[str], optional: Sequence[str] = ()) -> tuple[Rows, pd.DataFrame]:
    """The rows with the columns that are asked for, and every column, with its own name and its values' own types."""
    rows = read_rows(table, _EveryColumn(wanted, optional, everything=True, verbatim=True))
    if (stored := _stored_values(table)) is not None:
        return rows, stored.iloc[row_places(rows) - 1].reset_index(drop=True)
    columns: dict[str, pd.Series] = {}
    for key, values in rows.frame.items():
        if (placed := _PLACED_NAME.fullmatch(str(key))) and (placed[1] or (values != "").any()):
            name = first_name = placed[1] or "(unnamed)"
            while name in columns:
                name = f"{first_name}.{sum(other.startswith(first_name) for other in columns)}"
            columns[name] = _typed(values.tolist())
    return rows, pd.DataFrame(columns)


def _stored_values(table: TableSource) -> pd.DataFrame | None:
    """A flat JSON or Parquet file says itself which of its values are numbers."""
    paths = [] if table.dataset or table.records or table.explode else [*paths_of(table, offline=False).values()]
    suffix = paths[0].suffix.lower() if len(paths) == 1 else None
    if suffix == ".parquet":
        stored = pq.read_table(paths[0])
        return pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in stored.to_pydict().items()})
    if suffix in (".json", ".jsonl", ".ndjson"):
        records = [*read_documents(next(table_files(table, offline=False)), table).values()]
        return pd.DataFrame(records, dtype=object) if all(isinstance(one, dict) for one in records) else None
    return None


def _typed(texts: list[str]) -> pd.Series:
    """Numbers, times and truth values get their type, if each is then written as it was. So 007 stays text."""
    for convert in (_to_number, datetime.fromisoformat, lambda text: text == "True"):
        try:
            values: list[Any] = [convert(text) if text else None for text in texts]
        except ValueError:
            continue
        if all(str(value) == text for value, text in zip(values, texts, strict=True) if text):
            return pd.Series(values, dtype=object)
    return pd.Series([text or None for text in texts], dtype=object)


def _to_number(text: str) -> int | float:
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return int(text) if text.lstrip("-").isdigit() else float(text)
