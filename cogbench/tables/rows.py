"""The rows of a table, with what a message needs to point at one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.errors import CogbenchError, excerpt
from cogbench.tables.error_values import ERROR_VALUES

# Columns that no file holds: the name of each row's file, its place there, and the keys of a mapping.
FILE, ROW, KEY = "(file)", "(row)", "(key)"


@dataclass(frozen=True)
class Rows:
    """Columns of stripped text, under the names that were asked for.

    The index holds the row numbers that users see, or words where a number would not do, as in nested JSON. Rows that
    were made from one row of the file share its index.

    Attributes:
        left_out: the positions that the rows which are no real responses had. `notes` says so.
        told_apart_by: the column that tells apart the rows that were made from one.
        wordings: each column's question, if the file has it.
        value_labels: for each column, the words that the file gives to its codes, in the order of the codes.
    """

    source: str
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    left_out: tuple[int, ...] = ()
    told_apart_by: str | None = None
    wordings: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def __getitem__(self, column: str) -> pd.Series:
        return self.frame[column]

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def place(self, position: int) -> str:
        place = place_words(self.frame.index[position])
        if self.told_apart_by and (part := self[self.told_apart_by].iloc[position]):
            return f"{place}, {self.told_apart_by} {excerpt(part)}"
        return place

    def error(self, position: int, problem: str) -> CogbenchError:
        return CogbenchError(f"{self.source}, {self.place(position)}: {problem}")

    def with_frame(self, frame: pd.DataFrame, *notes: str) -> "Rows":
        return replace(self, frame=frame, notes=(*self.notes, *notes))

    def where(self, keep: NDArray[np.bool_] | pd.Series) -> "Rows":
        return self.with_frame(self.frame[keep])

    def refuse_error_values(self, columns: Iterable[str], cure: str = "Put the real value there.") -> None:
        for column in columns:
            if (row := first_true(self[column].isin(ERROR_VALUES))) is not None:
                value = excerpt(self[column].iloc[row])
                raise self.error(row, f"{value} in column {column!r} is a spreadsheet's error value. {cure}")


def place_words(index: object) -> str:
    return index if isinstance(index, str) else f"row {index}"


def first_true(flags: NDArray[np.bool_] | pd.Series) -> int | None:
    return int(np.argmax(flags)) if flags.any() else None
