"""One way in for every table, whatever its format."""

import codecs
import logging
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cogbench.arrays import Ints
from cogbench.errors import CogbenchError, listing
from cogbench.spec.sources import TableSource
from cogbench.tables import qualtrics
from cogbench.tables.grids import read_delimited
from cogbench.tables.headers import holders
from cogbench.tables.inner_values import exploded, with_fields
from cogbench.tables.json_tables import JSON_SUFFIXES, Record, from_records, read_json
from cogbench.tables.labelled import read_labelled
from cogbench.tables.limits import MAX_ROWS, check_limit
from cogbench.tables.opening import TableFile, table_files, text_encoding
from cogbench.tables.rows import FILE, KEY, ROW, Rows, first_true, place_words
from cogbench.tables.values import to_text
from cogbench.tables.wanted import Wanted
from cogbench.tables.workbooks import read_workbook

logger = logging.getLogger(__name__)

Reader = Callable[[TableFile, TableSource, Wanted], Rows]


def read_table(
    table: TableSource, wanted: Sequence[str], optional: Sequence[str] = (), *, offline: bool = False
) -> Rows:
    rows = read_with_error_values(table, wanted, optional, offline=offline)
    rows.refuse_error_values(rows.frame.columns)
    return rows


def read_with_error_values(
    table: TableSource, wanted: Sequence[str], optional: Sequence[str] = (), *, offline: bool = False
) -> Rows:
    """For a caller that uses only some of the rows, and calls `refuse_error_values` on those."""
    return read_rows(table, Wanted(wanted, optional), offline=offline)


def read_rows(table: TableSource, wanted: Wanted, *, offline: bool = False, reader: Reader | None = None) -> Rows:
    """Read the files, leave out previews, and reshape. The default `reader` is that of each file's suffix."""
    made = {FILE, ROW, *[KEY] * bool(table.explode), *([wanted.wide.group_column] if wanted.wide else [])}
    in_file = replace(
        wanted,
        required=[column for column in dict.fromkeys([*wanted.required, *table.explode]) if column not in made],
        optional=[column for column in wanted.optional if column not in made],
    )
    if table.dataset:
        parts = {table.dataset: _read_dataset(table, in_file)}
    else:
        parts, size = {}, 0
        with closing(table_files(table, offline=offline)) as files:
            for file in files:
                with explained(file, table):
                    read = reader or _READERS.get(file.path.suffix.lower(), read_delimited)
                    parts[file.name] = read(file, table, in_file)
                size += len(parts[file.name].frame)
                check_limit(file, "rows, with the files before it", size, MAX_ROWS)
    rows = _without_previews(_joined(parts, table, [*wanted.required, *wanted.optional]))
    if wanted.wide:
        rows = wanted.wide.lengthened(rows)
    if table.explode:
        if whole := [name for name in wanted.answers if set(holders(name)).isdisjoint(table.explode)]:
            raise CogbenchError(
                f"{rows.source}: {whole[0]!r} is not in `ratings.explode`, so its one answer would count as "
                "several raters'. Add it there, or give it a task of its own."
            )
        rows = exploded(with_fields(rows, table.explode), table.explode, table.separator)
    return _as_wanted(rows, wanted)


def read_frame(frame: pd.DataFrame, wanted: Sequence[str], optional: Sequence[str] = ()) -> Rows:
    """A DataFrame, read as its CSV would be. An index with a name is a column."""
    source, asked = "the DataFrame", Wanted(wanted, optional)
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    if frame.empty:
        raise CogbenchError("The DataFrame has no rows.")
    positions = asked.positions([str(name) for name in frame], source)
    columns = {name: frame.iloc[:, place].to_numpy(object, na_value="") for name, place in positions.items()}
    texts = {name: [to_text(value) for value in values] for name, values in columns.items()}
    rows = Rows(source, pd.DataFrame(texts, range(1, len(frame) + 1), dtype=object))
    return _as_wanted(_without_previews(rows), asked)


def _joined(parts: dict[str, Rows], table: TableSource, columns: Sequence[str]) -> Rows:
    """The rows of every file, with the columns that say where each came from, if those are asked for."""
    frames = []
    for name, rows in parts.items():
        if rows.frame.empty:
            raise CogbenchError(f"{rows.source} has no rows under its header.")
        frame = rows.frame
        if len(parts) > 1:
            frame = frame.set_axis([f"{name}, {place_words(place)}" for place in frame.index])
        origin = {FILE: [name] * len(frame), ROW: frame.index.map(str)}
        if asked := {column: origin[column] for column in origin if column in columns}:
            frame = pd.concat([frame, pd.DataFrame(asked, index=frame.index, dtype=object)], axis=1)
        frames.append(frame)
    if len(parts) == 1:
        return rows.with_frame(frame)
    return replace(rows, source=str(table.file or table.url), frame=pd.concat(frames).fillna("").astype(object))


def _as_wanted(rows: Rows, wanted: Wanted) -> Rows:
    """Take the fields out of the columns that hold them, and drop those columns."""
    rows = with_fields(rows, wanted.required, wanted.optional)
    asked = {*wanted.required, *wanted.optional, rows.told_apart_by}
    return rows if wanted.everything else rows.with_frame(rows.frame[[name for name in rows.frame if name in asked]])


def _without_previews(rows: Rows) -> Rows:
    source, frame = rows.source, rows.frame
    if not (markers := [name for name in qualtrics.MARKERS if name in frame]):
        return rows
    reasons = qualtrics.reasons_to_leave_out(frame)
    rows, kept = rows.with_frame(frame.drop(columns=markers)), reasons == ""
    if unknown := qualtrics.unknown_statuses(frame):
        note = f"Rows of every Status are used ({listing(unknown, 5)}). If some are previews or tests, delete them."
        logger.warning("%s: %s", source, note)
        rows = rows.with_frame(rows.frame, note)
    if kept.all():
        return rows
    kinds = listing(f"{count:,} {kind}" for kind, count in Counter(reasons[~kept]).items())
    if not kept.any():
        raise CogbenchError(
            f"{source}: Qualtrics marks every row as no real response ({kinds}). "
            "To use them all the same, delete the columns Status and DistributionChannel."
        )
    note = (
        f"Rows that Qualtrics marks as no real response are left out ({kinds}): rows {listing(frame.index[~kept], 5)}."
    )
    logger.warning("%s: %s", source, note)
    return replace(rows.with_frame(rows.frame[kept], note), left_out=tuple(np.flatnonzero(~kept)))


def read_texts(
    table: TableSource, id_column: str | None, text_column: str, others: Sequence[str]
) -> tuple[Rows, pd.Index]:
    """A table with a row per text, and its ids: from `id_column`, else from item_id or id, else each row's place."""
    id_columns = [id_column] if id_column else ["item_id", "id"]
    rows = read_table(table, [text_column, *filter(None, [id_column]), *others], id_columns)
    return rows, checked_ids(rows, text_column, next((name for name in id_columns if name in rows.frame), None))


def row_places(rows: Rows) -> Ints:
    """Each row's place under the header, from 1. Rows that were left out count too."""
    return np.delete(np.arange(len(rows.frame) + len(rows.left_out)), list(rows.left_out)) + 1


def checked_ids(rows: Rows, text_column: str, id_column: str | None = None) -> pd.Index:
    ids = rows[id_column] if id_column else pd.Series(row_places(rows), dtype=str)
    for faulty, problem in [
        (rows[text_column] == "", "there is no text. Add it, or remove the row."),
        (ids.duplicated() | (ids == ""), "the id is empty or repeated. Give each text its own."),
    ]:
        if (row := first_true(faulty)) is not None:
            raise rows.error(row, problem)
    return pd.Index(ids, name="item_id")


def read_lines(table: TableSource, pattern: str, form: str, wanted: Sequence[str], *, offline: bool = False) -> Rows:
    """A text file as a table: a row per line, and a column per named group of `pattern`, which users know as `form`."""
    try:
        form_of_line = re.compile(pattern)
    except re.error as error:
        raise CogbenchError(f"{form} is not a regular expression: {error}.") from None

    def read(file: TableFile, table: TableSource, wanted: Wanted) -> Rows:
        records = []
        for number, line in enumerate(file.path.read_text(encoding=text_encoding(table)).split("\n"), 1):
            if not line.strip():
                continue
            if not (match := form_of_line.search(line)):
                raise CogbenchError(f"{file}, row {number} does not match {form}. Correct that.")
            records.append(Record(number, (match.groupdict(),)))
        if not records:
            raise CogbenchError(f"{file} is empty.")
        return replace(from_records(records, form, wanted), source=str(file))

    rows = read_rows(table, Wanted(wanted), offline=offline, reader=read)
    rows.refuse_error_values(wanted)
    return rows


def load_dataset(table: TableSource) -> Any:
    import datasets

    try:
        saved = Path(str(table.dataset))
        if (saved / "state.json").exists() or (saved / "dataset_dict.json").exists():
            return datasets.load_from_disk(saved if (saved / "state.json").exists() else saved / table.split)
        return datasets.load_dataset(table.dataset, table.subset, split=table.split, revision=table.revision)
    except Exception as error:  # The library and the hub have dozens of exception classes with no common base.
        raise CogbenchError(
            f"Cannot load the dataset {table.dataset!r}: {error}\nCheck `dataset`, `subset`, `split` and `revision`. "
            "To work offline, run `cogbench fetch TASK` first."
        ) from None


@contextmanager
def explained(file: TableFile, table: TableSource) -> Iterator[None]:
    """Turn what goes wrong while a file is read into a message."""
    if (suffix := file.path.suffix.lower()) in (".xls", ".ods", ".rds", ".numbers", ".zip", ".gz"):
        raise CogbenchError(f"{file}: cogbench does not read {suffix} files here. Save the table as CSV or xlsx.")
    try:
        codecs.lookup(table.encoding)
    except LookupError:
        raise CogbenchError(
            f"{file}: there is no encoding {table.encoding!r}. Correct {table.option('encoding')}. "
            'Windows\'s "ANSI" is often cp1252.'
        ) from None
    try:
        yield
    except UnicodeError:
        raise CogbenchError(
            f"{file} is not {table.encoding} text. Save it as UTF-8, or name its encoding with "
            f"{table.option('encoding')}. Excel on Windows writes cp1252 or utf-16."
        ) from None
    except RecursionError:
        raise CogbenchError(f"{file} is nested too deeply. Save it as a flat table, with an object per row.") from None
    except (OSError, KeyError, SyntaxError, ValueError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        raise CogbenchError(f"Cannot read {file} ({error}). Check that the file is whole, and its format.") from None


def _read_parquet(file: TableFile, _: TableSource, wanted: Wanted) -> Rows:
    with pq.ParquetFile(file.path) as parquet:
        check_limit(file, "rows", parquet.metadata.num_rows, MAX_ROWS)
        header = parquet.schema_arrow.names
        positions = wanted.positions(header, str(file))
        columns = {name: parquet.read([header[position]])[0] for name, position in positions.items()}
        return Rows(str(file), _from_arrow(columns))


def _read_dataset(table: TableSource, wanted: Wanted) -> Rows:
    dataset = load_dataset(table)
    check_limit(table.dataset, "rows", len(dataset), MAX_ROWS)
    arrow = dataset.with_format("arrow")[:]
    positions = wanted.positions(arrow.column_names, str(table.dataset))
    frame = _from_arrow({name: arrow[position] for name, position in positions.items()})
    for name, position in positions.items():
        # A ClassLabel stores 0 for its first label, which would pass for a rating that is one too low.
        if labels := getattr(dataset.features[arrow.column_names[position]], "names", None):
            frame[name] = frame[name].map({str(code): label for code, label in enumerate(labels)}).fillna("")
    return Rows(str(table.dataset), frame)


def _from_arrow(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    texts = {}
    for name, column in columns.items():
        if pa.types.is_nested(column.type):
            texts[name] = np.array([*map(to_text, column.to_pylist())], dtype=object)
            continue
        encoded = column.combine_chunks().dictionary_encode()
        distinct = np.array([*map(to_text, encoded.dictionary.to_pylist()), ""], dtype=object)
        texts[name] = distinct[encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    frame = pd.DataFrame(texts, dtype=object)
    frame.index += 1
    return frame


_READERS: dict[str, Reader] = {
    **dict.fromkeys(JSON_SUFFIXES, read_json),
    **dict.fromkeys((".sav", ".zsav", ".dta"), read_labelled),
    ".parquet": _read_parquet,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
}
