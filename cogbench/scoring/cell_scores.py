"""A system's predictions for each cell, and the model panels that are drawn from them."""

from collections.abc import Iterator

import numpy as np

from cogbench.arrays import Floats, Ints
from cogbench.scoring.alignment import Aligned
from cogbench.scoring.metrics import METRICS, paper
from cogbench.scoring.model_panels import Independent, ModelPanel, WithoutReplacement

PANEL_METRICS = tuple(metric.name for metric in paper.AS_RUN)
CELL_METRICS = tuple(name for name in METRICS if name in ("cramer", *PANEL_METRICS))


def at_temperature(probabilities: Floats, temperature: float) -> Floats:
    """Temperature 0 gives the most likely rating, with ties shared."""
    relative = probabilities / probabilities.max(axis=-1, keepdims=True)
    weights = (relative == 1).astype(float) if temperature == 0 else relative ** (1 / temperature)
    return weights / weights.sum(axis=-1, keepdims=True)


class CellScores:
    """`temperature` is one number, or one per cell."""

    def __init__(self, aligned: Aligned, temperature: float | Floats = 1.0) -> None:
        self.aligned = aligned
        self._human = aligned.human
        self._raters = aligned.human.sum(axis=1)
        values = aligned.predictions.values
        self.failed_rows = values.sum(axis=1) == 0
        self.probabilities = np.where(self.failed_rows[:, None], 1.0, values)
        row_temperature = np.broadcast_to(temperature, len(self._human))[aligned.cell]
        for value in np.unique(row_temperature):
            rows = row_temperature == value
            self.probabilities[rows] = at_temperature(self.probabilities[rows], value)
        # One of a rater's samples is a draw from their shares, so only pooled samples are drawn without replacement.
        pooled = aligned.predictions.kind == "counts" and aligned.ratings is None
        self.samples = values.sum(axis=1).astype(int) if pooled else np.zeros_like(self._raters)

    def panel_moments(self) -> Floats:
        """Shape (2, cells): the model panel's expected mean, in points, and its expected variance."""
        moments = np.empty((2, len(self._human)))
        for cells, draw in self.draws():
            moments[:, cells] = draw.expected_moments()
        return moments

    def pooled_probabilities(self) -> Floats:
        """Shape (cells, points): in a profile task, the mean over the cell's raters."""
        totals = np.add.reduceat(self.probabilities, self.first_rows())
        return totals / totals.sum(axis=1, keepdims=True)

    def first_rows(self) -> Ints:
        return np.searchsorted(self.aligned.cell, np.arange(len(self._human)))

    def _rater_rows(self) -> Iterator[tuple[Ints, Ints]]:
        """The cells of each panel size, and their rows: shape (cells, raters)."""
        first_rows = self.first_rows()
        for size in np.unique(self._raters):
            cells = np.flatnonzero(self._raters == size)
            yield cells, first_rows[cells, None] + np.arange(size)

    def draws(self) -> Iterator[tuple[Ints, ModelPanel]]:
        """The cells, in groups that share a kind and a size of model panel."""
        if self.aligned.ratings is not None:
            for cells, rows in self._rater_rows():
                yield cells, Independent(self.probabilities[rows])
            return
        sampled = self.samples > 0
        for size in np.unique(self._raters[~sampled]).tolist():
            cells = np.flatnonzero(~sampled & (self._raters == size))
            yield cells, Independent(self.probabilities[cells, None], repeats=size)
        taken = np.minimum(self.samples, self._raters)
        for size in np.unique(taken[sampled]).tolist():
            cells = np.flatnonzero(taken == size)
            yield cells, WithoutReplacement(self.aligned.predictions.values[cells].astype(int), size)
