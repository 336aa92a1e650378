"""Tables as people keep them, in CSV or a workbook: the header is found by its column names."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

import pandas as pd

from cogbench.errors import CogbenchError, excerpt
from cogbench.spec.sources import TableSource
from cogbench.tables import qualtrics
from cogbench.tables.headers import Row
from cogbench.tables.limits import MAX_FILE_BYTES, MAX_ROWS, check_limit
from cogbench.tables.opening import TableFile, text_encoding
from cogbench.tables.rows import Rows
from cogbench.tables.values import folded
from cogbench.tables.wanted import Wanted, placed_name

SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
HEADER_SEARCH_ROWS = 50


def read_delimited(file: TableFile, table: TableSource, wanted: Wanted) -> Rows:
    csv.field_size_limit(MAX_FILE_BYTES)
    option = table.option("quoted")
    cure = "Close the quote, and double any quote inside it."
    cure += f" If quotes are ordinary text in this file, use {option}." if option else ""

    def rows(separator: str, *, strict: bool) -> Any:
        with file.path.open(encoding=text_encoding(table)) as text:
            quoting: Any = csv.QUOTE_MINIMAL if table.quoted else csv.QUOTE_NONE
            reader = csv.reader(text, delimiter=separator, quoting=quoting, strict=strict, skipinitialspace=True)
            number = 0
            try:
                for number, row in enumerate(reader, 1):  # noqa: B007
                    yield row
            except csv.Error as error:
                raise CogbenchError(
                    f"{file}, row {number + 1}: a quote mark is out of place ({error}). {cure}"
                ) from None

    def first_rows(separator: str) -> list[Row]:
        with closing(rows(separator, strict=False)) as all_rows:
            return list(islice(all_rows, HEADER_SEARCH_ROWS))

    def fit(separator: str) -> tuple[int, int]:
        head = first_rows(separator)
        if wanted.required:
            return max(map(wanted.fit, head), default=(0, 0))
        # With no name to look for, the right separator is the one that gives most rows the same width.
        widths = Counter(len(row) for row in head if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    separator = max(SEPARATORS, key=fit)
    if wanted.verbatim and _is_one_column(first_rows(separator), wanted):
        separator = _NO_SEPARATOR
    read = to_rows(rows(separator, strict=True), str(file), wanted, ragged=False)
    frame = read.frame
    # A text that starts with a quote mark swallows the rows up to the next one. Real texts hold no tabs.
    for column in frame if separator == "\t" else ():
        if swallowed := [field for field in frame[column].unique() if re.search(r"\t.*\n.*\t", field)]:
            raise CogbenchError(
                f"{file}, row {(frame[column] == swallowed[0]).idxmax()}: a quote mark joins several rows into one. "
                + cure
            )
    return read


def _is_one_column(head: list[Row], wanted: Wanted) -> bool:
    """If every row has more fields than the header, they may be R's row names, and not commas in the texts."""
    widths = [len(row) for row in head[header_position(head, wanted) :] if row] if head else []
    return widths[:1] == [1] and 1 in widths[1:]


def to_rows(rows: Iterable[Row], source: str, wanted: Wanted, *, ragged: bool) -> Rows:
    last_number, empty_rows = 0, list[int]()

    def filled_rows() -> Iterator[tuple[int, Row]]:
        nonlocal last_number
        for number, row in enumerate(rows, 1):
            if is_filled := any(map(str.strip, row)):
                yield number, row
            elif wanted.verbatim and (ragged or len(row) > 1):
                empty_rows.append(number)
            # Blank lines at the end are no rows, but a line of "" is one.
            last_number = number if is_filled or (row and not ragged) else last_number

    numbered = filled_rows()
    head = list(islice(numbered, HEADER_SEARCH_ROWS))
    if not head:
        raise CogbenchError(f"{source} is empty.")
    start = header_position([row for _, row in head], wanted)
    header, below = head[start][1], head[start + 1 :]
    extra_headers = qualtrics.extra_headers(header, [row for _, row in below[:2]])
    positions = wanted.positions(header, source, extra_headers)
    picks, width = list(positions.values()), len(header)
    body = below[len(extra_headers) :]
    named = max(position + 1 for position, name in enumerate(header) if name.strip() or position in picks)
    # Some programs end the header, or every row, with more separators. One row that differs has lost its place.
    usual = widths.pop() if len(widths := {len(row) for _, row in body}) == 1 and len(body) > 1 else width
    usual = width if usual < named else usual
    numbers, fields = [], list[str]()
    unnamed: dict[str, dict[int, str]] = {}
    is_line_by_line = wanted.verbatim and named == 1
    for number, row in chain(body, numbered):
        # Files that were joined end to end repeat the header.
        if not is_line_by_line and row[1:] == header[1:] and folded(row[0]) == folded(header[0]):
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
        for position in range(named, len(row)) if wanted.verbatim else ():
            if field := row[position].strip():
                unnamed.setdefault(placed_name(position), {})[number] = field
        if len(numbers) > MAX_ROWS:
            check_limit(source, "rows or more", len(numbers), MAX_ROWS)
    columns = {name: fields[offset :: len(picks)] for offset, name in enumerate(positions)}
    frame = pd.DataFrame(columns, index=numbers, dtype=object)
    if wanted.verbatim and numbers:
        first = head[start + len(extra_headers)][0] + 1
        # A spreadsheet may save any number of empty rows under a table.
        inner = [number for number in empty_rows if first <= number < numbers[-1]]
        kept = range(first, last_number + 1) if is_line_by_line else sorted([*numbers, *inner])
        frame = frame.join(pd.DataFrame(unnamed, dtype=object)).reindex(kept).fillna("")
    wordings = dict(enumerate(extra_headers[0] if extra_headers else ()))
    return Rows(
        source,
        frame,
        wordings={name: wordings[position].strip() for name, position in positions.items() if position in wordings},
    )


def header_position(head: list[Row], wanted: Wanted) -> int:
    """The first row that has all the required names or, if none are required, that is too full for a title."""
    fits = [wanted.fit(row) for row in head]
    best = max(fits)
    complete = (count == len(wanted.required) and (count or 2 * names > best[1]) for count, names in fits)
    return next((position for position, is_header in enumerate(complete) if is_header), fits.index(best))
