"""CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

# A text that has such an apostrophe already gets one more, so that two texts never become equal.
_FORMULA_START = re.compile(r"^(?='*\s*[=@+-])(?![-+]?\d+(\.\d+)?\Z)")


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
    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_text))
    return safe.rename(columns=as_text).to_csv(index=False, float_format="%.6f", lineterminator="\n")
