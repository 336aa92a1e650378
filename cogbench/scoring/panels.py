"""What a metric is measured on: each cell's panel of raters, and the changed panels that its error needs."""

from collections.abc import Callable
from functools import cached_property, wraps

import numpy as np
from numpy.typing import NDArray

from cogbench.arrays import Floats, Ints
from cogbench.scoring import panel_metrics
from cogbench.scoring.baselines import prior
from cogbench.scoring.cell_scores import CellScores
from cogbench.scoring.uncertainty import Design
from cogbench.survey import Survey


class Panels:
    """A row for each panel. A metric's function takes this, and returns a value for each row.

    All its dimensions have the same options. The first rows are the cells as they were rated. With a `design`,
    the panels that it lists follow.

    Attributes:
        cell: the cell that each panel belongs to.
        human: shape (panels, points), the raters' counts.
        size: how many raters each has.
        system: the system's predictions, by cell.
        ordered: whether the options have an order.
        worst_score: as the survey has it.
        kept: the values of the functions that are `measured_once`.
    """

    def __init__(self, survey: Survey, system: CellScores, design: Design | None = None) -> None:
        self._survey, self.system, aligned = survey, system, system.aligned
        cells, self._sizes = np.arange(len(aligned.human)), aligned.human.sum(axis=1)
        self.profiles = aligned.ratings is not None
        self._varied = design is not None and len(design.cell) > 0
        self.ordered = survey.is_ordered
        self.worst_score = survey.worst_score
        self.kept: dict[Callable[[Panels], Floats], Floats] = {}
        self._steps = (0, 1, -1) if self._varied else (0,)
        # For each panel that lacks a rating, its cell and that rating; and for each rating, its panel among those.
        self._left = point = self._panel_without = cells[:0]
        if design and self._varied:
            # Without profiles, raters who gave a cell the same rating are alike, and one panel serves them all.
            kinds = np.arange(len(design.cell)) if self.profiles else design.cell * survey.scale.size + design.point
            _, first, self._panel_without = np.unique(kinds, return_index=True, return_inverse=True)
            self._left, point = design.cell[first], design.point[first]
        self.cell: Ints = np.concatenate([np.tile(cells, len(self._steps)), self._left])
        left_out = self._without(aligned.human, point[:, None] == np.arange(survey.scale.size))
        self.human: Floats = np.concatenate([*self._moved(aligned.human), left_out])
        self.size = self.human @ np.ones(survey.scale.size)

    @property
    def predicted(self) -> Floats:
        """Shape (panels, points): the system's probabilities. With profiles, their mean over the panel's raters."""
        if self.profiles:
            return self.mean(lambda own, _: own)
        own = self.system.probabilities
        return np.concatenate([*self._displaced(own), own.take(self._left, axis=0)])

    def shares(self, weights: Floats | Ints) -> Floats:
        """What a proper score compares: each row's CDF or, if the options have no order, each option's share."""
        return panel_metrics.cdf(weights) if self.ordered else weights / weights.sum(axis=1, keepdims=True)

    def total(self, terms: Floats) -> Floats:
        """The sum over the columns of `shares`. Probability that moves between unordered options shows in two."""
        return terms.sum(axis=1) if self.ordered else terms.sum(axis=1) / 2

    def measure(self, function: "Callable[[Panels], Floats]", fewest_raters: int = 1) -> Floats:
        """The function's values in the design's order. They are NaN for a cell with too few raters, or none left."""
        values = np.where(self._sizes[self.cell] >= fewest_raters, function(self), np.nan)
        kept, left_out = np.split(values, [len(values) - len(self._left)])
        return np.concatenate([kept, np.where(self._sizes[self._left] > 1, left_out, np.nan)[self._panel_without]])

    def mean(self, function: Callable[[Floats, Floats], Floats]) -> Floats:
        """With profiles: each panel's mean of function(a rater's prediction, their rating as a distribution)."""
        aligned = self.system.aligned
        assert aligned.ratings is not None
        ratings = np.eye(self.human.shape[1])[aligned.ratings]
        values = [*map(function, self._displaced(self.system.probabilities), self._moved(ratings))]
        totals = [np.add.reduceat(one, self.system.first_rows()) for one in values]
        left_out = [self._without(totals[0], values[0])] if self._varied else []
        return np.concatenate(totals + left_out) / self.size[:, None]

    @property
    def prior(self) -> Floats:
        """Shape (panels, points): the `prior` baseline. It is fitted on the raters, so it moves when they all do."""
        own = prior(self._survey)[self.system.aligned.dimension]
        return np.concatenate([*self._moved(own), own.take(self._left, axis=0)])

    def wasserstein(self) -> Floats:
        return self._against_model_panel(panel_metrics.cdf_errors, panel_metrics.cdf).sum(axis=1)

    @cached_property
    def moment_errors(self) -> Floats:
        return self._against_model_panel(panel_metrics.moment_errors, panel_metrics.mean_and_variance)

    def _against_model_panel(self, distance: Callable[..., Floats], statistic: Callable[..., Floats]) -> Floats:
        """Compare each human panel with its cell's model panel, which is drawn only once for all of them."""
        targets = statistic(self.human)
        if self.profiles:
            # Leaving a rater out also removes their prediction. Shifting the target stands in for a new model panel.
            predicted = statistic(self.predicted)
            targets -= predicted - predicted[self.cell]
        by_cell = np.argsort(self.cell, kind="stable")
        for cells, draw in self.system.draws():
            rows = by_cell[np.isin(self.cell[by_cell], cells)]
            targets[rows] = distance(draw, np.searchsorted(cells, self.cell[rows]), targets[rows], len(self._sizes))
        return targets

    def _moved(self, weights: Floats | Ints) -> list[Floats]:
        """The weights as they are and, for the design's panels, shifted one point up and one point down."""
        points = np.arange(weights.shape[1])
        return [
            weights @ np.eye(len(points))[(points + step * self.ordered).clip(0, points[-1])] for step in self._steps
        ]

    def _displaced(self, probabilities: Floats) -> list[Floats]:
        """Unordered ratings cannot be shifted, so the predictions move instead, by a distance of 1 each way."""
        direction = np.r_[1, -1, np.zeros(probabilities.shape[1] - 2)] / np.sqrt(2)
        return [probabilities if self.ordered else probabilities + step * direction for step in self._steps]

    def _without(self, totals: Floats | Ints, own: Floats | NDArray[np.bool_]) -> Floats | Ints:
        """Subtract each left-out rating from its cell's totals. A cell's only rater stays, so no panel is empty."""
        return totals.take(self._left, axis=0) - own * (self._sizes[self._left, None] > 1)


def measured_once(function: Callable[[Panels], Floats]) -> Callable[[Panels], Floats]:
    """For what several metrics build on. They must not change the array."""

    @wraps(function)
    def remembered(panels: Panels) -> Floats:
        if function not in panels.kept:
            panels.kept[function] = function(panels)
        return panels.kept[function]

    return remembered
