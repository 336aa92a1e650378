"""The predictions for a user's texts as a table: a row per text and dimension (long), or a row per text (wide)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.arrays import Floats, Ints
from cogbench.predictions import NOISE_COLUMN, SAMPLES_COLUMN, SEEN_COLUMN, Predictions, value_columns
from cogbench.scoring.cell_scores import at_temperature
from cogbench.survey import Dimension, Survey
from cogbench.tracks import table_track


@dataclass(frozen=True)
class RatedRows:
    """What is predicted for each row of the input. An empty text, or a cell without a valid reply, has NaN.

    Attributes:
        shares: shape (rows, dimensions, points).
        for_scoring: more columns of the long form, each of shape (rows, dimensions), on how the shares were sampled.
        seen: the rows whose text the model was trained on.
    """

    survey: Survey
    shares: Floats
    for_scoring: dict[str, NDArray[np.generic]]
    seen: NDArray[np.bool_]
    track: str

    @classmethod
    def of(cls, survey: Survey, predictions: Predictions, situation_of_row: Ints, seen: NDArray[np.bool_]) -> Self:
        """An empty text has the situation -1, which is the one that is added here."""
        rows = predictions.rows
        values = np.zeros((len(survey.situations) + 1, len(survey.dimensions), survey.scale.size))
        situation = survey.situations.index.get_indexer(pd.Index(rows["item_id"]))
        dimension = pd.Index(survey.dimension_names).get_indexer(pd.Index(rows["dimension"]))
        values[situation, dimension] = predictions.values
        for_scoring: dict[str, NDArray[np.generic]] = {}
        if predictions.kind == "counts":
            for_scoring[SAMPLES_COLUMN] = values.sum(axis=2).round().astype(int)[situation_of_row]
        if NOISE_COLUMN in rows:
            noise = np.full(values.shape[:2], np.nan)
            noise[situation, dimension] = rows[NOISE_COLUMN]
            for_scoring[NOISE_COLUMN] = noise[situation_of_row]
        answered, temperature = values.any(axis=2), predictions.temperature
        values[answered] = at_temperature(values[answered], 1 if temperature is None else temperature)
        values[~answered] = np.nan
        return cls(survey, values[situation_of_row], for_scoring, seen, table_track(predictions.provenance))

    def first(self, count: int) -> Self:
        """Only so many of the dimensions."""
        survey = replace(self.survey, dimensions=self.survey.dimensions[:count])
        for_scoring = {name: values[:, :count] for name, values in self.for_scoring.items()}
        return replace(self, survey=survey, shares=self.shares[:, :count], for_scoring=for_scoring)

    def long(self, ids: pd.Index) -> pd.DataFrame:
        """`cogbench score` reads this form."""
        survey = self.survey
        cells = pd.MultiIndex.from_product([ids, survey.dimension_names], names=["item_id", "dimension"])
        frame = pd.DataFrame(self.shares.reshape(len(cells), -1), cells, value_columns(survey.scale))
        frame["mean"] = np.column_stack([self._moments(i)[0] for i in range(len(survey.dimensions))]).ravel()
        for name, values in self.for_scoring.items():
            frame[name] = values.ravel()
        if self.seen.any():
            frame[SEEN_COLUMN] = self.seen.repeat(len(survey.dimensions)).astype(int)
        if self.track:
            frame["track"] = self.track
        return frame.reset_index()

    def wide(self, given: pd.DataFrame) -> pd.DataFrame:
        added: dict[str, NDArray[np.generic]] = {}
        for position, dimension in enumerate(self.survey.dimensions):
            figures = self._moments(position) if dimension.ordered else self.shares[:, position].T
            added |= dict(zip(wide_columns(dimension), figures, strict=False))
        if self.seen.any():
            added[SEEN_COLUMN] = self.seen.astype(int)
        frame = pd.concat([given.reset_index(drop=True), pd.DataFrame(added)], axis=1)
        return frame.set_axis(given.index)

    def _moments(self, position: int) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each row's distribution."""
        numbers = _numbers(self.survey.dimensions[position])
        shares = self.shares[:, position, : len(numbers)]
        mean = shares @ numbers
        return mean, np.sqrt((shares * (numbers - mean[:, None]) ** 2).sum(axis=1))


def wide_columns(dimension: Dimension) -> list[str]:
    """Unordered options have no mean, so each gets its share."""
    parts = ("mean", "sd") if dimension.ordered else (option.label for option in dimension.options)
    return [f"{dimension.name}_{part}" for part in parts]


def _numbers(dimension: Dimension) -> Floats:
    """The number that each option stands for. A slider's bin stands for its middle."""
    count = len(dimension.options)
    if slider := dimension.slider:
        return slider.low + (np.arange(count) + 0.5) * (slider.high - slider.low) / count
    return np.array([option.value if dimension.ordered else np.nan for option in dimension.options], float)
