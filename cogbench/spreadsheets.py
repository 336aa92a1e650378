"""CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

_FORMULA_START = re.compile(r"^(?=\s*[=@+-])(?![-+]?\d+(\.\d+)?\Z)")


def as_text(value: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula. An apostrophe stops that."""
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value


def to_csv(frame: pd.DataFrame) -> str:
    safe = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(as_text))
    return safe.rename(columns=as_text).to_csv(index=False, float_format="%.6f", lineterminator="\n")
