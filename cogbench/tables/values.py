"""What a value in a table means, however it was typed or saved."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.tables.error_values import NOT_AVAILABLE

BLANKS = frozenset({"", "na", "n/a", "nan", "null", ".", *map(str.casefold, NOT_AVAILABLE)})
_LOOKALIKES = str.maketrans("\N{RIGHT SINGLE QUOTATION MARK}", "'", "\ufeff\u200b")


def to_text(value: Any) -> str:
    """A value from a workbook, JSON or Parquet, as it would stand in a CSV."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def folded(text: str) -> str:
    """A name or a label without what people do not notice: letter case, stray blanks, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_LOOKALIKES).split())


def text_key(text: str) -> str:
    """Equal for texts that differ only in letter case and blanks."""
    return hashlib.sha256(folded(text).encode()).hexdigest()[:12]


def letters_of(text: str) -> str:
    """Equal for copies of a text, which may differ in punctuation too. One's ratings must not reach another."""
    return "".join(re.findall(r"\w", folded(text))) or folded(text)


def to_number(text: str) -> float:
    """NaN if the text is no number. The numbers read here are small, so a comma is a decimal mark."""
    try:
        return math.nan if "_" in text else float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def canonical(text: str) -> str:
    """One spelling for 4, 4.0 and 4,0, and one for "Agree" and "agree "."""
    number = to_number(text)
    return to_text(number) if math.isfinite(number) else folded(text)


def map_distinct(column: pd.Series, convert: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
    """Convert each distinct value once: a column of a million ratings has a dozen."""
    codes, values = pd.factorize(column)
    return np.array([convert(value) for value in values], dtype=dtype)[codes]
