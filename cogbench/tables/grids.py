"""Tables as people keep them, in CSV or a workbook: the header is found by its column names."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from cogbench.errors import CogbenchError, excerpt, suggestion
from cogbench.spec.schema import TableSource
from cogbench.tables import qualtrics
from cogbench.tables.limits import MAX_FILE_BYTES, MAX_ROWS, check_limit
from cogbench.tables.values import folded

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50

Row = Sequence[str]


def read_delimited(path: Path, table: TableSource, wanted: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    csv.field_size_limit(MAX_FILE_BYTES)
    option = table.option("quoted")
    cure = "Close the quote, and double any quote inside it."
    cure += f" If quotes are ordinary text in this file, use {option}." if option else ""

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
                    f"{path}, row {number + 1}: a quote mark is out of place ({error}). {cure}"
                ) from None

    def fit(separator: str) -> tuple[int, int]:
        with closing(rows(separator, strict=False)) as head:
            return max((header_fit(row, wanted) for row in islice(head, HEADER_SEARCH_ROWS)), default=(0, 0))

    separator = max(SEPARATORS, key=fit)
    frame = to_frame(rows(separator, strict=True), str(path), wanted, optional, ragged=False)
    # A text that starts with a quote mark swallows the rows up to the next one. Real texts hold no tabs.
    for column in frame if separator == "\t" else ():
        if swallowed := [field for field in frame[column].unique() if re.search(r"\t.*\n.*\t", field)]:
            raise CogbenchError(
                f"{path}, row {(frame[column] == swallowed[0]).idxmax()}: a quote mark joins several rows into one. "
                + cure
            )
    return frame


def text_encoding(table: TableSource) -> str:
    return "utf-8-sig" if table.encoding.lower() in ("utf-8", "utf8") else table.encoding


def match_columns(
    header: Row, source: str, wanted: Sequence[str], optional: Sequence[str], extra_headers: Sequence[Row] = ()
) -> dict[str, int]:
    """The position of each wanted column, and of each optional one and each of Qualtrics's markers that is there."""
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
            known = {folded(name) for name in (*wanted, *optional)}
            others = [name.strip()[:40] for name in header if name.strip() and folded(name) not in known]
            raise CogbenchError(f"{source} has no column {column!r}. {suggestion(column, others) if others else ''}")
    return positions | qualtrics.marker_columns(header, extra_headers)


def header_fit(row: Row, wanted: Sequence[str]) -> tuple[int, int]:
    """How much a row looks like the header."""
    names = {folded(field) for field in row} - {""}
    return sum(folded(column) in names for column in wanted), len(names)


def to_frame(
    rows: Iterable[Row], source: str, wanted: Sequence[str], optional: Sequence[str], *, ragged: bool
) -> pd.DataFrame:
    numbered = ((number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row)))
    head = list(islice(numbered, HEADER_SEARCH_ROWS))
    if not head:
        raise CogbenchError(f"{source} is empty.")
    fits = [header_fit(row, wanted) for _, row in head]
    found = [count for count, _ in fits]
    start = found.index(len(wanted)) if len(wanted) in found else fits.index(max(fits))
    header, below = head[start][1], head[start + 1 :]
    extra_headers = qualtrics.extra_headers(header, [row for _, row in below[:2]])
    positions = match_columns(header, source, wanted, optional, extra_headers)
    picks, width = list(positions.values()), len(header)
    body = below[len(extra_headers) :]
    named = max(position + 1 for position, name in enumerate(header) if name.strip() or position in picks)
    # Some programs end the header, or every row, with more separators. One row that differs has lost its place.
    usual = widths.pop() if len(widths := {len(row) for _, row in body}) == 1 and len(body) > 1 else width
    usual = width if usual < named else usual
    numbers, fields = [], list[str]()
    for number, row in chain(body, numbered):
        # Files that were joined end to end repeat the header.
        if row[1:] == header[1:] and folded(row[0]) == folded(header[0]):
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
        fields += [sys.intern(row[position].strip()) for position in picks]
        if len(numbers) > MAX_ROWS:
            check_limit(source, "rows or more", len(numbers), MAX_ROWS)
    columns = {name: fields[offset :: len(picks)] for offset, name in enumerate(positions)}
    return pd.DataFrame(columns, index=numbers, dtype=object)
