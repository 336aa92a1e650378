"""A system's predictions for each cell, and the model panels that are drawn from them."""

from collections.abc import Iterator

import numpy as np

from cogbench.arrays import Floats, Ints
from cogbench.scoring.alignment import Aligned
from cogbench.scoring.model_panels import Independent, ModelPanel, WithoutReplacement


def at_temperature(probabilities: Floats, temperature: float) -> Floats:
    """Temperature 0 gives the most likely rating, with ties shared."""
    relative = probabilities / probabilities.max(axis=-1, keepdims=True)
    weights = (relative == 1).astype(float) if temperature == 0 else relative ** (1 / temperature)
    return weights / weights.sum(axis=-1, keepdims=True)


class CellScores:
    """A system's distributions at a `temperature`, which is one number or one per cell. A failed row is uniform."""

    def __init__(self, aligned: Aligned, temperature: float | Floats = 1.0) -> None:
        self.aligned = aligned
        self._raters = aligned.human.sum(axis=1)
        values = aligned.predictions.values
        self.failed_rows = values.sum(axis=1) == 0
        self.probabilities = values.astype(float)
        self.probabilities[self.failed_rows] = aligned.offered[aligned.dimension[aligned.cell[self.failed_rows]]]
        row_temperature = np.broadcast_to(temperature, len(self._raters))[aligned.cell]
        for value in np.unique(temperature):
            rows = row_temperature == value
            # Sums along short rows are much faster on an array that is stored column by column.
            self.probabilities[rows] = at_temperature(np.asfortranarray(self.probabilities[rows]), value)
        # A cell's samples are drawn without replacement. With profiles each rater gives one draw, so shares suffice.
        pooled = aligned.predictions.kind == "counts" and aligned.ratings is None
        self.samples = values.sum(axis=1).astype(int) if pooled else np.zeros_like(self._raters)

    def panel_moments(self) -> Floats:
        """Shape (2, cells): the model panel's expected mean, in points, and its expected variance."""
        moments = np.empty((2, len(self._raters)))
        for cells, draw in self.draws():
            moments[:, cells] = draw.expected_moments()
        return moments

    def pooled_probabilities(self) -> Floats:
        """Shape (cells, points): in a profile task, the mean over the cell's raters."""
        totals = np.add.reduceat(self.probabilities, self.first_rows())
        return totals / totals.sum(axis=1, keepdims=True)

    def first_rows(self) -> Ints:
        return np.searchsorted(self.aligned.cell, np.arange(len(self._raters)))

    def draws(self) -> Iterator[tuple[Ints, ModelPanel]]:
        """The cells, in groups that share a kind and a size of model panel."""
        first_rows, sampled = self.first_rows(), self.samples > 0
        for size in np.unique(self._raters[~sampled]).tolist():
            cells = np.flatnonzero(~sampled & (self._raters == size))
            # With profiles, each of a cell's rows gives one rating. Without, its only row gives them all.
            rows, repeats = (1, size) if self.aligned.ratings is None else (size, 1)
            yield cells, Independent(self.probabilities[first_rows[cells, None] + np.arange(rows)], repeats)
        taken = np.minimum(self.samples, self._raters)
        for size in np.unique(taken[sampled]).tolist():
            cells = np.flatnonzero(taken == size)
            yield cells, WithoutReplacement(self.aligned.predictions.values[cells].astype(int), size)
