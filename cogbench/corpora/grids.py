"""Tables as people keep them, in CSV or a workbook: the header is found by its column names."""

import csv
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from cogbench.corpora.cells import folded, to_text
from cogbench.corpora.limits import MAX_FILE_BYTES, MAX_ROWS, check_limit
from cogbench.errors import CogbenchError, excerpt, listing, suggestion
from cogbench.spec.schema import Table

SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 50
_UNQUOTED = "If quotes are ordinary text in this file, set `quoted: false` beside `file` (for autolabel, --no-quoted)."
_UNCOMPUTED_FORMULA = re.compile(rb'(?<!t="str")><f>[^<]*</f><v(?: ?/>|></v>)')

Row = Sequence[str]


def read_delimited(path: Path, table: Table, wanted: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    csv.field_size_limit(MAX_FILE_BYTES)

    def rows(separator: str, *, strict: bool) -> Any:
        with path.open(encoding=text_encoding(table)) as file:
            quoting: Any = csv.QUOTE_MINIMAL if table.quoted else csv.QUOTE_NONE
            reader = csv.reader(file, delimiter=separator, quoting=quoting, strict=strict, skipinitialspace=True)
            number = 0
            try:
                for number, row in enumerate(reader, 1):  # noqa: B007
                    yield row
            except csv.Error as error:
                raise CogbenchError(
                    f"{path}, row {number + 1}: a quote mark is out of place ({error}). Close the quote, and double "
                    "any quote inside it. " + _UNQUOTED
                ) from None

    def fit(separator: str) -> tuple[int, int]:
        with closing(rows(separator, strict=False)) as head:
            return max((_fit(row, wanted) for row in islice(head, _HEADER_SEARCH_ROWS)), default=(0, 0))

    separator = max(SEPARATORS, key=fit)
    frame = _to_frame(rows(separator, strict=True), str(path), wanted, optional, ragged=False)
    # A text that starts with a quote mark swallows the rows up to the next one. Real texts hold no tabs.
    for column in frame if separator == "\t" else ():
        if swallowed := [cell for cell in frame[column].unique() if re.search(r"\t.*\n.*\t", cell)]:
            raise CogbenchError(
                f"{path}, row {(frame[column] == swallowed[0]).idxmax()}: a quote mark joins several rows into one. "
                + _UNQUOTED
            )
    return frame


def read_workbook(path: Path, table: Table, wanted: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_limit(path, "bytes, unpacked", sum(entry.file_size for entry in archive.infolist()), MAX_FILE_BYTES)
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        if any(_UNCOMPUTED_FORMULA.search(sheet) for sheet in sheets):
            raise CogbenchError(f"{path} has formulas without values. Open it in a spreadsheet program and save it.")
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:

        def rows(sheet: str) -> Iterator[Row]:
            book[sheet].reset_dimensions()  # Some programs record a wrong size, which would cut the table.
            return ([_as_shown(cell) for cell in row] for row in book[sheet].iter_rows())

        names = [sheet.title for sheet in book.worksheets]
        if table.sheet and table.sheet not in names:
            raise CogbenchError(f"{path} has no sheet {table.sheet!r}. {suggestion(table.sheet, names)}")
        found = {
            name: max((_fit(row, wanted)[0] for row in islice(rows(name), _HEADER_SEARCH_ROWS)), default=0)
            for name in ([table.sheet] if table.sheet else names)
        }
        if len(complete := [name for name, count in found.items() if count == len(wanted)]) > 1:
            raise CogbenchError(f"{path}: the sheets {listing(complete)} all have the columns. Name one as `sheet`.")
        return _to_frame(rows(max(found, key=found.__getitem__)), str(path), wanted, optional, ragged=True)


def text_encoding(table: Table) -> str:
    return "utf-8-sig" if table.encoding.lower() in ("utf-8", "utf8") else table.encoding


def match_columns(header: Row, source: str, wanted: Sequence[str], optional: Sequence[str]) -> dict[str, int]:
    """The position of each wanted column, and of each optional one that is there."""
    names = [folded(name) for name in header]
    positions = {}
    for column in (*wanted, *optional):
        found = [position for position, name in enumerate(names) if name == folded(column)]
        if len(found) > 1:
            found = [position for position in found if header[position].strip() == column] or found
        if len(found) > 1:
            raise CogbenchError(f"{source} has {len(found)} columns named {column!r}. Rename all but one.")
        if found:
            positions[column] = found[0]
        elif column in wanted:
            if any("\0" in name for name in header):
                raise UnicodeError
            others = [name.strip()[:40] for name in header if name.strip() and folded(name) not in map(folded, wanted)]
            raise CogbenchError(f"{source} has no column {column!r}. {suggestion(column, others) if others else ''}")
    return positions


def _fit(row: Row, wanted: Sequence[str]) -> tuple[int, int]:
    """How much a row looks like the header."""
    names = {folded(cell) for cell in row} - {""}
    return sum(folded(column) in names for column in wanted), len(names)


def _as_shown(cell: Any) -> str:
    text = to_text(cell.value).replace("_x000D_", "")
    # An id such as 007 is stored as the number 7 with the format 000.
    return text.zfill(len(cell.number_format)) if text.isdigit() and set(cell.number_format) == {"0"} else text


def _to_frame(
    rows: Iterable[Row], source: str, wanted: Sequence[str], optional: Sequence[str], *, ragged: bool
) -> pd.DataFrame:
    numbered = ((number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row)))
    head = list(islice(numbered, _HEADER_SEARCH_ROWS))
    if not head:
        raise CogbenchError(f"{source} is empty.")
    fits = [_fit(row, wanted) for _, row in head]
    found = [count for count, _ in fits]
    start = found.index(len(wanted)) if len(wanted) in found else fits.index(max(fits))
    header, below = head[start][1], head[start + 1 :]
    positions = match_columns(header, source, wanted, optional)
    picks, width = list(positions.values()), len(header)
    body = below[_qualtrics_rows(header, [row for _, row in below[:2]]) :]
    named = max(position + 1 for position, name in enumerate(header) if name.strip())
    # Some programs end the header, or every row, with more separators. One row that differs has lost its place.
    usual = widths.pop() if len(widths := {len(row) for _, row in body}) == 1 and len(body) > 1 else width
    usual = width if usual < named else usual
    numbers, cells = [], list[str]()
    for number, row in chain(body, numbered):
        if row[1:] == header[1:] and folded(row[0]) == folded(
            header[0]
        ):  # Files that were joined end to end repeat it.
            continue
        if not ragged and (len(row) != usual or (usual > width and any(map(str.strip, row[width:])))):
            raise CogbenchError(
                f"{source}, row {number} ({excerpt(row[0], 30)}) has {len(row)} cells, and the header has {width}. "
                "Put quotes around a text that holds the separator, and remove lines that are not data."
            )
        if len(row) < named:
            row = [*row, *[""] * (named - len(row))]
        numbers.append(number)
        # Interned, a text that stands in a hundred rows is kept once.
        cells += [sys.intern(row[position].strip()) for position in picks]
        if len(numbers) > MAX_ROWS:
            check_limit(source, "rows or more", len(numbers), MAX_ROWS)
    columns = {name: cells[offset :: len(picks)] for offset, name in enumerate(positions)}
    return pd.DataFrame(columns, index=numbers, dtype=object)


def _qualtrics_rows(header: Row, below: list[Row]) -> int:
    """Under its header, Qualtrics writes each question's wording and then, in a CSV, import ids."""
    for count, row in enumerate(below, 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return count
    worded = {("responseid", "response id"), ("startdate", "start date")}
    return int(bool(below) and any(pair in worded for pair in zip(map(folded, header), map(folded, below[0]))))  # noqa: B905
