"""Tables in xlsx files: which sheet is meant, and which files are refused before they are parsed."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from difflib import get_close_matches
from functools import partial
from itertools import islice
from typing import Any

from cogbench.errors import CogbenchError, excerpt, listing, suggestion
from cogbench.spec.sources import TableSource
from cogbench.tables import limits
from cogbench.tables.grids import HEADER_SEARCH_ROWS, header_position, to_rows
from cogbench.tables.headers import Row
from cogbench.tables.opening import TableFile
from cogbench.tables.rows import Rows
from cogbench.tables.values import folded, to_text
from cogbench.tables.wanted import Wanted

_CHUNK_BYTES = 1_000_000
_UNCOMPUTED_FORMULA = re.compile(rb'<f>(?<!t="str"><f>)[^<]*</f><v(?: ?/>|></v>)')
_TEXT_BETWEEN_TAGS = re.compile(rb">[^<\r\n\t ]")
_CURE = "Copy the table alone into a new workbook, or save it as CSV."

_check_limit = partial(limits.check_limit, cure=_CURE)


def read_workbook(file: TableFile, table: TableSource, wanted: Wanted) -> Rows:
    with zipfile.ZipFile(file.path) as archive:
        _check_sizes(file, archive)
        _check_sheets(file, archive)
    import openpyxl

    with closing(openpyxl.load_workbook(file.path, read_only=True, data_only=True, keep_links=False)) as book:
        names = [sheet.title for sheet in book.worksheets]
        if table.sheet and table.sheet not in names:
            raise CogbenchError(f"{file} has no sheet {table.sheet!r}. {suggestion(table.sheet, names)}")
        headers: dict[str, Row] = {}
        for name in [table.sheet] if table.sheet else names:
            head = list(islice(_rows(file, book[name]), HEADER_SEARCH_ROWS)) or [()]
            headers[name] = head[header_position(head, wanted)]
        chosen = max(headers, key=lambda name: wanted.fit(headers[name]))
        width = None
        if wanted.required and not wanted.lacking(headers[chosen]):
            _check_other_sheets(file, table, chosen, headers, wanted)
            if not wanted.verbatim:
                width = max(position + 1 for position, name in enumerate(headers[chosen]) if name)
        return to_rows(_rows(file, book[chosen], width), str(file), wanted, ragged=True)


def _check_other_sheets(
    file: TableFile, table: TableSource, chosen: str, headers: dict[str, Row], wanted: Wanted
) -> None:
    """A sheet that has the columns, or nearly, may hold more of the table."""
    option = table.option("sheet")
    cure = "Put all the rows in one sheet, under one header" + (
        f", or name the one to read with {option}." if option else "."
    )
    if len(complete := [name for name in headers if not wanted.lacking(headers[name])]) > 1:
        raise CogbenchError(f"{file}: the sheets {listing(complete)} all have the columns. {cure}")
    for sheet, header in headers.items():
        names = {folded(name): name for name in header if name}
        lacking = wanted.lacking(header)
        spare = sorted(names.keys() - set(map(folded, wanted.required)))
        respelt = {
            column: names[near]
            for column in lacking[:100]
            for near in get_close_matches(folded(column), spare[:100], n=1, cutoff=0.75)
        }
        alike = len(wanted.required) - len(lacking) + len(respelt)
        # A sheet of ids and texts alone is a list of the situations.
        if sheet != chosen and alike > len(wanted.required) / 2 and (alike > 2 or len(names) >= len(wanted.required)):
            faults = (f"{one!r} (it has {excerpt(respelt[one])})" if one in respelt else repr(one) for one in lacking)
            raise CogbenchError(
                f"{file}: the sheet {sheet!r} has nearly the columns of {chosen!r}, but lacks {listing(faults, 5)}. "
                f"Its rows would be lost. {cure}"
            )


def _rows(file: TableFile, sheet: Any, width: int | None = None) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
    surplus = 0
    for number, fields in enumerate(sheet.iter_rows(), 1):
        if number > limits.MAX_SHEET_ROWS:
            _check_limit(file, "rows or more in a sheet", number, limits.MAX_SHEET_ROWS)
        if not fields:
            yield ()
            continue
        _check_limit(file, "columns", len(fields), limits.MAX_SHEET_COLUMNS)
        row = ["" if field.value is None else _as_shown(field) for field in fields[:width]]
        # A gap between two fields takes no room in the file, but takes time here.
        empty = row.count("")
        surplus += empty - limits.EMPTY_FIELDS_PER_VALUE * (len(row) - empty)
        if surplus > limits.MAX_SURPLUS_EMPTY_FIELDS:
            raise CogbenchError(
                f"{file}: the sheet {sheet.title!r} has over {limits.EMPTY_FIELDS_PER_VALUE:,} empty cells "
                f"for each value. {_CURE}"
            )
        yield row


def _as_shown(field: Any) -> str:
    text = to_text(field.value).replace("_x000D_", "")
    # An id such as 007 is stored as the number 7 with the format 000.
    return text.zfill(len(field.number_format)) if text.isdigit() and set(field.number_format) == {"0"} else text


def _check_sizes(file: TableFile, archive: zipfile.ZipFile) -> None:
    for entry in archive.infolist():
        if entry.filename in limits.MAX_PART_BYTES:
            _check_limit(file, f"bytes in {entry.filename}", entry.file_size, limits.MAX_PART_BYTES[entry.filename])
    limits.check_unpacked(file, file.path.stat().st_size, archive.infolist(), _CURE)


def _check_sheets(file: TableFile, archive: zipfile.ZipFile) -> None:
    """Skim the XML in chunks, which is far quicker than parsing it."""
    empty_bytes = 0
    for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
        rows, columns, last_field = 0, 0, b""
        with archive.open(name) as sheet:
            while chunk := sheet.read(_CHUNK_BYTES):
                if _UNCOMPUTED_FORMULA.search(last_field + chunk):
                    raise CogbenchError(
                        f"{file} has formulas without values. Open it in a spreadsheet program and save it."
                    )
                last_field = chunk[max(0, chunk.rfind(b"<c ")) :][-_CHUNK_BYTES // 10 :]
                new_rows = chunk.count(b"<row") - chunk.count(b"<rowBreaks")
                rows += new_rows
                columns = 0 if new_rows else columns + sum(map(chunk.count, (b"<c ", b"<c>", b"<c/")))
                empty_bytes += 0 if _TEXT_BETWEEN_TAGS.search(chunk) else len(chunk)
                _check_limit(file, "rows or more in a sheet", rows, limits.MAX_SHEET_ROWS)
                _check_limit(file, "columns or more", columns, limits.MAX_SHEET_COLUMNS)
                _check_limit(file, "bytes or more of empty rows", empty_bytes, limits.MAX_EMPTY_BYTES)
