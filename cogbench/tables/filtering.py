"""Which rows meet a condition."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from cogbench.errors import excerpt
from cogbench.spec.filters import Condition
from cogbench.tables.rows import Rows, first_true
from cogbench.tables.values import BLANKS, canonical, folded, map_distinct, to_number

# As numbers, two longer ids could be rounded to one.
_EXACT_DIGITS = 15
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def passes(rows: Rows, column: str, condition: Condition) -> NDArray[np.bool_]:
    """Letter case and the spelling of a number do not matter. An empty cell meets no `min` or `max`."""
    allowed, barred = set(map(compared, condition.allowed)), set(map(compared, condition.barred))
    rows.where(~is_blank(rows, column)).refuse_error_values([column])
    kept = map_distinct(rows[column], lambda one: compared(one) in (allowed or {compared(one)}) - barred, bool)
    if condition.min is None and condition.max is None:
        return kept
    numbers = map_distinct(rows[column], _number, float)
    if (row := first_true(kept & np.isnan(numbers) & ~is_blank(rows, column))) is not None:
        raise rows.error(
            row,
            f"{excerpt(rows[column].iloc[row])} in column {column!r} is not plainly a number, which `min` and `max` "
            "need. Correct it, without a thousands separator, or list it under `not`.",
        )
    low, high = (-math.inf if condition.min is None else condition.min), condition.max
    return kept & (numbers >= low) & (numbers <= (math.inf if high is None else high))


def is_blank(rows: Rows, column: str) -> NDArray[np.bool_]:
    return map_distinct(rows[column], lambda value: folded(value) in BLANKS, bool)


def never_met(rows: Rows, column: str, condition: Condition) -> list[str]:
    """The values that a condition lists and no row has, which may be typing errors."""
    present = set(map(compared, rows[column].unique()))
    return [one for one in (*condition.allowed, *condition.barred) if one and compared(one) not in present]


def compared(value: str) -> str:
    """A typed answer may end in a full stop."""
    value = value.removesuffix(".")
    return canonical(value) if len(value) <= _EXACT_DIGITS else folded(value)


def _number(value: str) -> float:
    return math.nan if _THOUSANDS_OR_DECIMALS.fullmatch(value) else to_number(value)
