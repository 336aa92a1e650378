"""Tables as files, in which a user's text stays text when a spreadsheet opens them."""

import csv
import json
import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date, time
from io import StringIO
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cogbench.errors import CogbenchError
from cogbench.files import atomic_write
from cogbench.tables.limits import MAX_SHEET_COLUMNS, MAX_SHEET_ROWS, check_limit
from cogbench.tables.values import to_text

# A text that has such an apostrophe already gets one more, so that two texts never become equal.
_FORMULA_START = re.compile(r"^(?='*\s*[=@+-])(?![-+]?\d*[.,]?\d+([eE][-+]?\d+)?\Z)")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LONGEST_SHEET_TEXT = 32_767
_LARGEST_SHEET_INTEGER = 10**15
_ROWS_AT_ONCE = 50_000


def as_text(value: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula. An apostrophe stops that."""
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value


def restored(column: pd.Series, names: Collection[str]) -> pd.Series:
    """Take the apostrophes of `as_text` off a column that should hold some of these names."""
    if column.isin(names).all():
        return column
    # An id is marked twice if it went through two of our tables, such as autolabel's and then predict's.
    originals = {as_text(as_text(name)): name for name in names} | {as_text(name): name for name in names}
    return column.map(lambda value: originals.get(value, value))


def to_csv(frame: pd.DataFrame) -> str:
    text = StringIO()
    write_csv(frame, text)
    return text.getvalue()


def write_csv(frame: pd.DataFrame, file: TextIO, separator: str = ",") -> None:
    """Columns of floats get six decimals. A column of Python objects keeps every digit."""

    def safe(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        return pd.Series([as_text(_flat(value)) for value in column.tolist()], column.index, dtype=object)

    for start in range(0, max(len(frame), 1), _ROWS_AT_ONCE):
        part = frame[start : start + _ROWS_AT_ONCE].apply(safe).rename(columns=as_text)
        # Python 3.11 does not quote a text for its carriage return, at which a reader would then start a new row.
        fields = part.select_dtypes(exclude="number").to_numpy().flat
        has_return = any(isinstance(field, str) and "\r" in field for field in fields)
        layout: dict[str, Any] = {"sep": separator, "quoting": csv.QUOTE_ALL if has_return else csv.QUOTE_MINIMAL}
        part.to_csv(file, header=not start, index=False, float_format="%.6f", lineterminator="\n", **layout)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """In the format that the name's ending says. A name without one gets CSV."""
    with atomic_write(path) as temporary:
        WRITERS[path.suffix.lower() or ".csv"](frame, temporary)


def check_fits(path: Path, given: pd.DataFrame, rows: int, columns: int) -> None:
    """Refuse a table of this size, with the values of `given` in it, if its format would cut it."""
    if path.suffix.lower() != ".xlsx":
        return
    cure = "Write .csv or .parquet."
    check_limit(path, "rows", rows + 1, MAX_SHEET_ROWS, f"{cure} Or add --wide.")
    check_limit(path, "columns", columns, MAX_SHEET_COLUMNS, cure)
    for name, values in given.items():
        if any(len(str(_for_sheet(value))) > _LONGEST_SHEET_TEXT for value in values):
            raise CogbenchError(
                f"{path}: column {name!r} has a text of over {_LONGEST_SHEET_TEXT:,} characters, which a workbook "
                f"would cut. {cure}"
            )


def _flat(value: Any) -> Any:
    return to_text(value) if isinstance(value, list | dict) else value


def _delimited(separator: str) -> Callable[[pd.DataFrame, Path], None]:
    def write(frame: pd.DataFrame, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            write_csv(frame, file, separator)

    return write


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def field(value: Any) -> Any:
        if not isinstance(value := _for_sheet(value), str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # Or "=1+1" would be a formula, and "#N/A" an error.
        return text

    book = Workbook(write_only=True)
    sheet = book.create_sheet("ratings")
    sheet.append([*map(field, frame.columns)])
    for row in frame.itertuples(index=False):
        sheet.append([*map(field, row)])
    book.save(path)


def _for_sheet(value: Any) -> Any:
    if value is None or value != value:
        return None
    limit = math.inf if isinstance(value, float) else _LARGEST_SHEET_INTEGER
    is_number = isinstance(value, int | float) and abs(value) < limit
    if is_number or (isinstance(value, date | time) and not getattr(value, "tzinfo", None)):
        return value
    return escaped_for_sheet(str(_flat(value)))


def escaped_for_sheet(text: str) -> str:
    """XML cannot hold control characters, so a workbook spells them like _x000B_."""
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    pq.write_table(pa.table({name: _arrow_array(column) for name, column in frame.items()}), path, compression="zstd")


def _arrow_array(column: pd.Series) -> pa.Array:
    """A column has one type, and JSON's values may have several. If no type holds them unchanged, they become text."""
    if column.dtype != object:
        return pa.array(column, from_pandas=True)
    values = [None if value != value else value for value in column]
    has_nanoseconds = any(getattr(value, "nanosecond", 0) for value in values)
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(pd.Series(values) if has_nanoseconds else values)
        # Parquet cannot store an object without keys.
        if array.to_pylist() == values and "struct<>" not in str(array.type):
            return array
    return pa.array([to_text(value) or None for value in values])


def _write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for row in frame.itertuples(index=False):
            record = {name: _for_json(value) for name, value in zip(frame, row, strict=True)}
            print(json.dumps(record, ensure_ascii=False, default=str), file=file)


def _for_json(value: Any) -> Any:
    """JSON has no number for NaN or infinity."""
    if value != value:
        return None
    return str(value) if isinstance(value, float) and math.isinf(value) else value


WRITERS = {
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
