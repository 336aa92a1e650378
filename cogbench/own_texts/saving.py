"""The file that `cogbench predict` writes, and which existing file it may write over."""

import re
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

import pandas as pd

from cogbench.files import writing_to
from cogbench.outputs import Outputs
from cogbench.own_texts.job import Job
from cogbench.predictions import NOISE_COLUMN, SAMPLES_COLUMN, SEEN_COLUMN, Predictions
from cogbench.spec.schema import TableSource
from cogbench.tables.values import canonical, to_text
from cogbench.tables.whole import read_whole
from cogbench.tables.writing import WRITERS, as_text, check_fits, escaped_for_sheet, write_csv, write_table

_LONG_HEADER = re.compile(rf"item_id,dimension(,p\d+)+,mean(,({SAMPLES_COLUMN}|{NOISE_COLUMN}|{SEEN_COLUMN}|track))*")
# The start of a long table is enough to know it by.
_ROWS_CHECKED = 10_000


def check_output(path: Path | None, job: Job, *, replace: bool) -> None:
    is_own = partial(_is_wide_table, job=job) if job.added_columns else _is_long_table
    Outputs(job.files, replace=replace).check(path, is_own, suffixes=[*WRITERS])
    if path:
        given = job.texts.given if job.added_columns else job.texts.asked.index.to_frame()
        check_fits(path, given, job.row_count, given.shape[1] + len(job.added_columns))
        with writing_to(path):  # A folder that cannot be written to is found before the work.
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()


def save(frame: pd.DataFrame, place: Path | TextIO) -> None:
    if isinstance(place, Path):
        write_table(frame, place)
    else:
        write_csv(frame, place)


def _is_long_table(path: Path) -> bool:
    if path.suffix.lower() in (".csv", ".tsv", ""):
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        table = pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False, nrows=_ROWS_CHECKED)
        # Another system's table may have these very columns, but hardly six decimals in every cell as well.
        if not all(column.str.fullmatch(r"(\d\.\d{6})?").all() for _, column in table.filter(regex=r"^p\d").items()):
            return False
    elif Predictions.is_stored_in(path):
        return False
    else:
        table = read_whole(TableSource(file=path), ["item_id"])[1]
    return bool(_LONG_HEADER.fullmatch(",".join(table.columns)))


def _is_wide_table(path: Path, job: Job) -> bool:
    """It has the columns that would be written now, and nothing of the user's that the input lacks."""

    def spelling(value: Any) -> str:
        return canonical(escaped_for_sheet(to_text(value)).lstrip("'"))

    given, added = job.texts.given, [name for name in job.added_columns if name != SEEN_COLUMN]
    table = read_whole(TableSource(file=path), [as_text(added[0])])[1].drop(columns=SEEN_COLUMN, errors="ignore")
    if [*map(spelling, table)] != [*map(spelling, [*given, *added])] or len(table) > len(given):
        return False
    stored, current = table.iloc[:, : given.shape[1]].to_numpy().flat, given[: len(table)].to_numpy().flat
    return all(spelling(old) == spelling(new) for old, new in zip(stored, current, strict=True))
