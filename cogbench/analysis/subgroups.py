"""Sorting a survey's responses into groups, by a column of the raters' profiles or by a field of the situations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cogbench.arrays import Ints
from cogbench.errors import CogbenchError, excerpt, suggestion
from cogbench.prompting.profiles import is_known
from cogbench.survey import Survey
from cogbench.tables.values import canonical, map_distinct, to_number, to_text

MOST_GROUPS = 20
# Rarer words are pooled. Each would have a useless interval, and weaken the correction for the others.
LEAST_SHARE = 0.01
# A column with more numbers than this is cut into bands.
MOST_NUMBERS = 7
BANDS = 4
NOT_STATED = "(not stated)"


@dataclass(frozen=True)
class Subgroups:
    """The groups of one column.

    Attributes:
        of_raters: whether the column describes the raters, and not the situations.
        group: per response, the position of its group in `names`.
    """

    column: str
    of_raters: bool
    names: list[str]
    group: Ints

    @classmethod
    def of(cls, survey: Survey, column: str) -> Self:
        survey.require_ratings()
        fields = survey.situations.drop(columns="text")
        _check_column(column, survey.profiles.columns.tolist(), fields.columns.tolist())
        if of_raters := column in survey.profiles:
            labels = _labels(survey.profiles[column], zero_is_unknown=column == "age")
        else:
            labels = _labels(fields[column], zero_is_unknown=False).take(survey.responses["situation"].to_numpy())
        if len(names := list(labels.categories)) < 2:
            raise CogbenchError(
                f"--by {column} gives only the group {excerpt(names[0])}. Choose a column with a few common values."
            )
        return cls(column, of_raters, names, labels.codes.astype(np.int64))


def _check_column(column: str, profile: list[str], fields: list[str]) -> None:
    if column in profile and column in fields:
        raise CogbenchError(f"--by {column}: `columns.profile` and `columns.fields` both have it. Rename one.")
    if column not in (known := profile + fields):
        raise CogbenchError(
            f"--by takes a name in the task's `columns.profile` or `columns.fields`, and {excerpt(column)} is in "
            f"neither. {suggestion(column, known) if known else 'This task has none: add the column there.'}"
        )


def _labels(values: pd.Series, *, zero_is_unknown: bool) -> pd.Categorical:
    """Numbers come first, rising. Words follow, the commonest first, and then the rest and the unknown."""
    numbers = map_distinct(values, to_number, float)
    known = map_distinct(values, is_known, bool) & ~(zero_is_unknown & (numbers == 0))
    is_number = known & np.isfinite(numbers)
    labels = values.groupby(map_distinct(values, canonical, object)).transform("first").to_numpy(object, copy=True)
    labels[is_number], bands = _banded(numbers[is_number])
    counts = pd.Series(labels[known & ~is_number]).value_counts()
    words, kept = list(counts.index), min((counts >= LEAST_SHARE * len(labels)).sum(), MOST_GROUPS - len(bands) - 1)
    if len(rest := words[kept:]) > 1:
        words = words[:kept]
        words.append(f"({len(rest):,} other values)")
        labels[pd.Index(labels).isin(rest)] = words[-1]
    labels[~known] = NOT_STATED
    return pd.Categorical(labels, pd.Index([*bands, *words, NOT_STATED]).unique()).remove_unused_categories()


def _banded(numbers: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each number's label, and all labels in order. Bands are about equally full, and equal numbers share one."""
    distinct, which, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    band = np.arange(len(distinct))
    if len(distinct) > MOST_NUMBERS:
        middles = (counts.cumsum() - counts / 2) / len(numbers)
        band = np.unique((middles * BANDS).astype(int), return_inverse=True)[1]
    ends = (distinct[band == one][[0, -1]].tolist() for one in np.unique(band))
    names = [to_text(low) if low == high else f"{to_text(low)} to {to_text(high)}" for low, high in ends]
    return np.array(names, object)[band[which]], names
