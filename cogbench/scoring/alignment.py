"""Matching predicted rows with a survey's cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.arrays import Ints
from cogbench.errors import CogbenchError, suggestion
from cogbench.predictions import Predictions
from cogbench.scoring.ties import matched
from cogbench.survey import MISSING, Survey


@dataclass(frozen=True)
class Aligned:
    """The scored cells in the survey's order, and their predictions in the same order.

    Attributes:
        situation: per cell, the position of its situation among those scored.
        position: per cell, the position of its situation in the survey.
        dimension: per cell.
        human: shape (cells, points), the panel's counts.
        cell: per predicted row.
        unit: per predicted row, the position of its situation or, if predictions are per rater, of its response.
        ratings: per predicted row, the point that its rater chose. None unless predictions are per rater.
        offered: the survey's.
    """

    predictions: Predictions
    situation: Ints
    position: Ints
    dimension: Ints
    human: Ints
    cell: Ints
    unit: Ints
    ratings: Ints | None
    offered: NDArray[np.bool_]


def align(survey: Survey, predictions: Predictions) -> Aligned:
    """Every rated cell must be predicted once. A row for a cell that nobody rated has nothing to be scored on."""
    survey.require_ratings()
    return align_asked(survey, predictions)


def align_asked(survey: Survey, predictions: Predictions) -> Aligned:
    """As `align`, but it also takes a survey without ratings, all of whose cells must be predicted."""
    _check_values(predictions)
    predictions = matched(survey, predictions)
    rows, source = predictions.rows, predictions.source
    situation = _positions(predictions, "item_id", survey.situations.index)
    dimension = _positions(predictions, "dimension", pd.Index(survey.dimension_names))
    _check_options(survey, predictions, dimension)
    # A unit is what one row predicts on one dimension: a situation or, in a profile task, a response.
    if predictions.per_rater:
        unit_situation, rated = survey.responses["situation"].to_numpy(), survey.points != MISSING
        predicted = pd.MultiIndex.from_arrays([situation, rows["rater"]])
        unit = pd.MultiIndex.from_frame(survey.responses).get_indexer(predicted)
        if (unit < 0).any():
            row = rows.iloc[np.argmin(unit)]
            raise CogbenchError(f"{source}, row {row.name}: {row['rater']!r} is not a rater of {row['item_id']!r}.")
    else:
        unit_situation, rated, unit = np.arange(len(survey.situations)), survey.asked, situation

    row_of = np.full(rated.shape, -1)
    slots, first_rows = np.unique(np.ravel_multi_index((unit, dimension), rated.shape), return_index=True)
    row_of.flat[slots] = first_rows
    if (repeated := row_of[unit, dimension] != np.arange(len(rows))).any():
        again = int(np.argmax(repeated))
        row, first = rows.iloc[again], rows.index[row_of[unit[again], dimension[again]]]
        raise CogbenchError(
            f"{source}, row {row.name}: item {row['item_id']!r}, dimension {row['dimension']!r} "
            f"repeats row {first}. Keep one of them."
        )
    expected = rated & np.isin(unit_situation, situation)[:, None] if predictions.partial else rated
    if len(absent := np.argwhere(expected & (row_of < 0))):
        first_unit, first_dimension = absent[0]
        rater = f", rater {survey.responses['rater'].iloc[first_unit]!r}" if predictions.per_rater else ""
        raise CogbenchError(
            f"{source}: the row for item {survey.situations.index[unit_situation[first_unit]]!r}, dimension "
            f"{survey.dimension_names[first_dimension]!r}{rater} is missing ({len(absent):,} of {expected.sum():,} "
            "rows are). Every rated cell needs a prediction."
        )

    unit, dimension = np.nonzero(expected)
    cell_key = unit_situation[unit] * len(survey.dimensions) + dimension
    order = np.argsort(cell_key, kind="stable")
    unit, dimension = unit[order], dimension[order]
    cell_keys, cell = np.unique(cell_key[order], return_inverse=True)
    cell_situation, cell_dimension = np.divmod(cell_keys, len(survey.dimensions))
    return Aligned(
        predictions=predictions.take(row_of[unit, dimension]),
        situation=np.unique(cell_situation, return_inverse=True)[1],
        position=cell_situation,
        dimension=cell_dimension,
        human=survey.counts[cell_situation, cell_dimension],
        cell=cell,
        unit=unit,
        ratings=survey.points[unit, dimension].astype(np.int64) if predictions.per_rater else None,
        offered=survey.offered,
    )


def _check_values(predictions: Predictions) -> None:
    values, source = predictions.values, predictions.source
    if values.shape != (len(predictions.rows), predictions.scale.size) or not len(values):
        raise CogbenchError(f"{source} needs {predictions.scale.size} values for each of its rows.")
    if predictions.kind == "counts":
        right, expected = (values % 1 == 0).all(axis=1), "counts"
    else:
        # Only a run may have a row of zeros, where it got no valid reply.
        failed = (predictions.rows["valid"] == 0).to_numpy() if "valid" in predictions.rows else False
        totals = values.sum(axis=1)
        right, expected = (abs(totals - 1) < 1e-3) | (failed & (totals == 0)), "a distribution"
    if not (right := right & (values >= 0).all(axis=1)).all():
        row = int(np.argmin(right))
        raise CogbenchError(f"{source}, row {predictions.rows.index[row]}: {values[row]} is not {expected}.")


def _check_options(survey: Survey, predictions: Predictions, dimension: Ints) -> None:
    sizes = survey.offered.sum(axis=1)
    if sizes.min() == predictions.scale.size:
        return
    beyond = np.arange(predictions.scale.size) >= sizes[dimension, None]
    if len(stray := np.argwhere(beyond & (predictions.values > 0))):
        row, point = stray[0]
        raise CogbenchError(
            f"{predictions.source}, row {predictions.rows.index[row]}: {survey.dimension_names[dimension[row]]!r} has "
            f"{sizes[dimension[row]]} options, so p{point + 1} must be 0 or empty."
        )


def _positions(predictions: Predictions, column: str, known: pd.Index) -> Ints:
    positions = known.get_indexer(pd.Index(predictions.rows[column]))
    if (positions < 0).any():
        row = predictions.rows.iloc[np.argmin(positions)]
        value = str(row[column])
        padded = [name for name in known if name.lstrip("0") == value.lstrip("0")]
        hint = f"If it is {padded[0]!r}, save ids as text to keep their zeros." if padded else suggestion(value, known)
        raise CogbenchError(f"{predictions.source}, row {row.name}: the task has no {column} {value!r}. {hint}")
    return positions
