"""Every metric for every cell: sorts the cells into groups that share a kind of model panel."""

from collections.abc import Callable, Iterator

import numpy as np

from cogbench.scoring import panel_metrics, proper_metrics
from cogbench.scoring.alignment import Aligned
from cogbench.scoring.draws import Draw, Floats, Independent, Ints, WithoutReplacement

PANEL_METRICS = ("wasserstein", "mean_mae", "var_mae")
CELL_METRICS = ("cramer", *PANEL_METRICS)


def at_temperature(probabilities: Floats, temperature: float) -> Floats:
    """Temperature 0 gives the most likely rating, with ties shared."""
    relative = probabilities / probabilities.max(axis=-1, keepdims=True)
    weights = (relative == 1).astype(float) if temperature == 0 else relative ** (1 / temperature)
    return weights / weights.sum(axis=-1, keepdims=True)


class CellScores:
    """Each method gives a value per cell. `temperature` is one number, or one per cell."""

    def __init__(self, aligned: Aligned, temperature: float | Floats = 1.0) -> None:
        self._aligned = aligned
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

    def metrics(self) -> dict[str, Floats]:
        return dict(zip(CELL_METRICS, [self.cramer(), self.wasserstein(), *self.moment_errors()], strict=True))

    def panel_moments(self) -> Floats:
        """Shape (2, cells): the model panel's expected mean, in points, and its expected variance."""
        moments = np.empty((2, len(self._human)))
        for cells, draw in self._draws():
            moments[:, cells] = draw.expected_moments()
        return moments

    def wasserstein(self) -> Floats:
        distances = np.empty(len(self._human))
        for cells, draw in self._draws():
            distances[cells] = panel_metrics.wasserstein(draw, self._human[cells])
        return distances

    def moment_errors(self) -> Floats:
        errors = np.empty((2, len(self._human)))
        for cells, draw in self._draws():
            errors[:, cells] = panel_metrics.moment_errors(draw, self._human[cells], len(self._human))
        return errors

    def cramer(self) -> Floats:
        if self._aligned.ratings is not None:
            return self._per_rater(proper_metrics.profile_cramer)
        distances = proper_metrics.cramer(self.probabilities, self._human)
        several = self.samples > 1
        distances[several] -= proper_metrics.sampling_noise(self._aligned.predictions.values[several])
        return distances

    def profile_gain(self) -> Floats:
        return self._per_rater(proper_metrics.profile_gain)

    def pooled_probabilities(self) -> Floats:
        """Shape (cells, points): in a profile task, the mean over the cell's raters."""
        totals = np.add.reduceat(self.probabilities, self._first_rows())
        return totals / totals.sum(axis=1, keepdims=True)

    def _first_rows(self) -> Ints:
        return np.searchsorted(self._aligned.cell, np.arange(len(self._human)))

    def _rater_rows(self) -> Iterator[tuple[Ints, Ints]]:
        """The cells of each panel size, and their rows: shape (cells, raters)."""
        first_rows = self._first_rows()
        for size in np.unique(self._raters):
            cells = np.flatnonzero(self._raters == size)
            yield cells, first_rows[cells, None] + np.arange(size)

    def _per_rater(self, metric: Callable[[Floats, Ints], Floats]) -> Floats:
        assert self._aligned.ratings is not None
        values = np.empty(len(self._human))
        for cells, rows in self._rater_rows():
            values[cells] = metric(self.probabilities[rows], self._aligned.ratings[rows])
        return values

    def _draws(self) -> Iterator[tuple[Ints, Draw]]:
        if self._aligned.ratings is not None:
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
            yield cells, WithoutReplacement(self._aligned.predictions.values[cells].astype(int), size)
