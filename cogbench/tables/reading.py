"""One way in for every table, whatever its format."""

import codecs
import json
import logging
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cogbench.errors import CogbenchError, excerpt, listing
from cogbench.spec.schema import TableSource
from cogbench.tables import qualtrics
from cogbench.tables.download import locate
from cogbench.tables.error_values import ERROR_VALUES
from cogbench.tables.grids import match_columns, read_delimited, text_encoding
from cogbench.tables.limits import MAX_FILE_BYTES, MAX_ROWS, check_limit
from cogbench.tables.values import to_text
from cogbench.tables.workbooks import read_workbook

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rows:
    """Columns of stripped text, under the names that were asked for, indexed by the row numbers that users see."""

    source: str
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    left_out: tuple[int, ...] = ()
    """The numbers of the rows that are no real responses. `notes` says so."""

    def __getitem__(self, column: str) -> pd.Series:
        return self.frame[column]

    def number(self, position: int) -> int:
        return int(self.frame.index[position])

    def error(self, position: int, problem: str) -> CogbenchError:
        return CogbenchError(f"{self.source}, row {self.number(position)}: {problem}")

    def where(self, keep: NDArray[np.bool_] | pd.Series) -> "Rows":
        return Rows(self.source, self.frame[keep], self.notes, self.left_out)

    def refuse_error_values(self, columns: Iterable[str], cure: str = "Put the real value there.") -> None:
        for column in columns:
            if (row := first_true(self[column].isin(ERROR_VALUES))) is not None:
                value = excerpt(self[column].iloc[row])
                raise self.error(row, f"{value} in column {column!r} is a spreadsheet's error value. {cure}")


def first_true(flags: NDArray[np.bool_] | pd.Series) -> int | None:
    return int(np.argmax(flags)) if flags.any() else None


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
    wanted = list(dict.fromkeys(wanted))
    if table.dataset:
        source, frame = table.dataset, _read_dataset(table, wanted, optional)
    else:
        path = locate(table, offline=offline)
        with _explained(path, table):
            source, frame = str(path), _READERS.get(path.suffix.lower(), read_delimited)(path, table, wanted, optional)
    if frame.empty:
        raise CogbenchError(f"{source} has no rows under its header.")
    return _without_previews(source, frame)


def read_frame(frame: pd.DataFrame, wanted: Sequence[str], optional: Sequence[str] = ()) -> Rows:
    """A DataFrame, read as its CSV would be. An index with a name is a column."""
    source = "the DataFrame"
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    if frame.empty:
        raise CogbenchError("The DataFrame has no rows.")
    positions = match_columns([str(name) for name in frame], source, wanted, optional)
    columns = {name: frame.iloc[:, place].to_numpy(object, na_value="") for name, place in positions.items()}
    texts = {name: [to_text(value) for value in values] for name, values in columns.items()}
    return _without_previews(source, pd.DataFrame(texts, range(1, len(frame) + 1), dtype=object))


def _without_previews(source: str, frame: pd.DataFrame) -> Rows:
    if not (markers := [name for name in qualtrics.MARKERS if name in frame]):
        return Rows(source, frame)
    reasons = qualtrics.reasons_to_leave_out(frame)
    rows, kept = Rows(source, frame.drop(columns=markers)), reasons == ""
    if unknown := qualtrics.unknown_statuses(frame):
        note = f"Rows of every Status are used ({listing(unknown, 5)}). If some are previews or tests, delete them."
        logger.warning("%s: %s", source, note)
        rows = Rows(source, rows.frame, (note,))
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
    return Rows(source, rows.frame[kept], (note,), tuple(frame.index[~kept]))


def read_texts(
    table: TableSource, id_column: str | None, text_column: str, others: Sequence[str]
) -> tuple[Rows, pd.Index]:
    """A table with a row per text, and its ids: from `id_column`, else from item_id or id, else each row's place."""
    id_columns = [id_column] if id_column else ["item_id", "id"]
    rows = read_table(table, [text_column, *filter(None, [id_column]), *others], id_columns)
    return rows, checked_ids(rows, text_column, next((name for name in id_columns if name in rows.frame), None))


def checked_ids(rows: Rows, text_column: str, id_column: str | None = None) -> pd.Index:
    places = np.arange(1, len(rows.frame) + 1) + np.searchsorted(rows.left_out, rows.frame.index)
    ids = rows[id_column] if id_column else pd.Series(places, dtype=str)
    for faulty, problem in [
        (rows[text_column] == "", "there is no text. Add it, or remove the row."),
        (ids.duplicated() | (ids == ""), "the id is empty or repeated. Give each text its own."),
    ]:
        if (row := first_true(faulty)) is not None:
            raise rows.error(row, problem)
    return pd.Index(ids, name="item_id")


def read_lines(table: TableSource, pattern: str, form: str, wanted: Sequence[str], *, offline: bool = False) -> Rows:
    """A text file as a table: a row per line, and a column per named group of `pattern`, which users know as `form`."""
    path = locate(table, offline=offline)
    with _explained(path, table):
        lines = path.read_text(encoding=text_encoding(table)).split("\n")
    try:
        matches = {number: re.search(pattern, line) for number, line in enumerate(lines, 1) if line.strip()}
    except re.error as error:
        raise CogbenchError(f"{form} is not a regular expression: {error}.") from None
    records = {}
    for number, match in matches.items():
        if not match:
            raise CogbenchError(f"{path}, row {number} does not match {form}. Correct that.")
        records[number] = match.groupdict()
    if not records:
        raise CogbenchError(f"{path} is empty.")
    rows = Rows(str(path), _from_records(records, form, wanted, ()))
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
def _explained(path: Path, table: TableSource) -> Iterator[None]:
    check_limit(path, "bytes", path.stat().st_size, MAX_FILE_BYTES)
    if path.suffix.lower() in (".xls", ".ods", ".sav", ".dta", ".rds", ".numbers", ".zip", ".gz"):
        raise CogbenchError(f"{path}: cogbench does not read {path.suffix} files. Save the table as CSV or xlsx.")
    try:
        codecs.lookup(table.encoding)
    except LookupError:
        raise CogbenchError(
            f"{path}: there is no encoding {table.encoding!r}. Correct {table.option('encoding')}. "
            'Windows\'s "ANSI" is often cp1252.'
        ) from None
    try:
        yield
    except UnicodeError:
        raise CogbenchError(
            f"{path} is not {table.encoding} text. Save it as UTF-8, or name its encoding with "
            f"{table.option('encoding')}. Excel on Windows writes cp1252 or utf-16."
        ) from None
    except RecursionError:
        raise CogbenchError(f"{path} is nested too deeply. Save it as a flat table, with an object per row.") from None
    except (OSError, KeyError, SyntaxError, ValueError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        raise CogbenchError(f"Cannot read {path} ({error}). Check that the file is whole, and its format.") from None


def _read_json(path: Path, table: TableSource, wanted: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """A list of objects or, as JSON Lines, an object per line."""
    text = path.read_text(encoding=text_encoding(table))
    if re.match(r"\s*(\[|\{\s*\n)", text):
        whole = _parse_json(text, path, 1)
        objects = list(enumerate(whole if isinstance(whole, list) else [whole], 1))
    else:
        lines = enumerate(text.split("\n"), 1)
        objects = [(number, _parse_json(line, path, number)) for number, line in lines if line.strip()]
    for number, record in objects:
        nested = record.get(table.records) if isinstance(record, dict) and table.records else [record]
        if not isinstance(nested, list) or not all(isinstance(row, dict) for row in nested):
            expected = f"an object with a list of objects in {table.records!r}" if table.records else "an object"
            raise CogbenchError(f"{path}, row {number} is not {expected}.")
    if table.records:
        records = dict(enumerate((record | row for _, record in objects for row in record[table.records]), 1))
    else:
        records = dict(objects)
    return _from_records(records, str(path), wanted, optional)


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise CogbenchError(
            f"{path}, line {first_line + error.lineno - 1} is not JSON ({error.msg}). "
            "The file should hold one list of objects, or one whole object on each line."
        ) from None


def _from_records(
    records: dict[int, dict[str, Any]], source: str, wanted: Sequence[str], optional: Sequence[str]
) -> pd.DataFrame:
    check_limit(source, "rows", len(records), MAX_ROWS)
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    columns = {
        name: [to_text(record.get(header[position])) for record in records.values()]
        for name, position in match_columns(header, source, wanted, optional).items()
    }
    return pd.DataFrame(columns, index=list(records), dtype=object)


def _read_parquet(path: Path, _: TableSource, wanted: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        check_limit(path, "rows", file.metadata.num_rows, MAX_ROWS)
        header = file.schema_arrow.names
        positions = match_columns(header, str(path), wanted, optional)
        return _from_arrow({name: file.read([header[position]])[0] for name, position in positions.items()})


def _read_dataset(table: TableSource, wanted: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    dataset = load_dataset(table)
    check_limit(table.dataset, "rows", len(dataset), MAX_ROWS)
    arrow = dataset.with_format("arrow")[:]
    positions = match_columns(arrow.column_names, str(table.dataset), wanted, optional)
    frame = _from_arrow({name: arrow[position] for name, position in positions.items()})
    for name, position in positions.items():
        # A ClassLabel stores 0 for its first label, which would pass for a rating that is one too low.
        if labels := getattr(dataset.features[arrow.column_names[position]], "names", None):
            frame[name] = frame[name].map({str(code): label for code, label in enumerate(labels)}).fillna("")
    return frame


def _from_arrow(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    texts = {}
    for name, column in columns.items():
        if name in qualtrics.MARKERS and pa.types.is_nested(column.type):
            continue
        encoded = column.combine_chunks().dictionary_encode()
        distinct = np.array([*map(to_text, encoded.dictionary.to_pylist()), ""], dtype=object)
        texts[name] = distinct[encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    frame = pd.DataFrame(texts, dtype=object)
    frame.index += 1
    return frame


_READERS = {
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
    ".parquet": _read_parquet,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
}
