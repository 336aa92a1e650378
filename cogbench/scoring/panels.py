"""What a metric is measured on: each cell's panel of raters, and the changed panels that its error needs."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cogbench.arrays import Floats, Ints
from cogbench.scoring import panel_metrics
from cogbench.scoring.baselines import prior
from cogbench.scoring.model_panels import ModelPanel
from cogbench.scoring.uncertainty import Design
from cogbench.survey import Survey

if TYPE_CHECKING:
    from cogbench.scoring.cell_scores import CellScores


class Panels:
    """A row for each panel. A metric's function takes this, and returns a value for each row.

    The first rows are the cells as they were rated. With a `design`, the panels that it lists follow.

    Attributes:
        cell: the cell that each panel belongs to.
        human: shape (panels, points), the raters' counts.
        size: how many raters each has.
        predicted: shape (panels, points), the system's probabilities. With profiles, their mean over the raters.
        system: the system's predictions, by cell.
    """

    def __init__(self, survey: Survey, system: "CellScores", design: Design | None = None) -> None:
        self._survey, self.system, aligned = survey, system, system.aligned
        cells, self._sizes = np.arange(len(aligned.human)), aligned.human.sum(axis=1)
        self.profiles = aligned.ratings is not None
        self._varied = design is not None and len(design.cell) > 0
        self._steps = (0, 1, -1) if self._varied else (0,)
        # For each panel that lacks a rating, its cell and that rating; and for each rating, its panel among those.
        self._left = point = self._panel_without = cells[:0]
        if design and self._varied:
            # Without profiles, raters who gave a cell the same rating are alike, and one panel serves them all.
            kinds = np.arange(len(design.cell)) if self.profiles else design.cell * design.points + design.point
            _, first, self._panel_without = np.unique(kinds, return_index=True, return_inverse=True)
            self._left, point = design.cell[first], design.point[first]
        self.cell: Ints = np.concatenate([np.tile(cells, len(self._steps)), self._left])
        left_out = self._without(aligned.human, np.eye(survey.scale.size)[point])
        self.human: Floats = np.concatenate([*self._moved(aligned.human), left_out])
        self.size = self.human.sum(axis=1)
        self.predicted: Floats = self.mean(lambda own, _: own) if self.profiles else system.probabilities[self.cell]

    def measure(self, function: "Callable[[Panels], Floats]", fewest_raters: int = 1) -> Floats:
        """The function's values in the design's order. NaN where a cell has too few raters, or loses its only one."""
        values = np.where(self._sizes[self.cell] >= fewest_raters, function(self), np.nan)
        kept, left_out = np.split(values, [len(values) - len(self._left)])
        return np.concatenate([kept, np.where(self._sizes[self._left] > 1, left_out, np.nan)[self._panel_without]])

    def mean(self, function: Callable[[Floats, Floats], Floats]) -> Floats:
        """With profiles: each panel's mean of function(a rater's prediction, their rating as a distribution)."""
        aligned = self.system.aligned
        assert aligned.ratings is not None
        ratings = np.eye(self.human.shape[1])[aligned.ratings]
        values = [function(self.system.probabilities, moved) for moved in self._moved(ratings)]
        totals = [np.add.reduceat(one, self.system.first_rows()) for one in values]
        left_out = [self._without(totals[0], values[0])] if self._varied else []
        return np.concatenate(totals + left_out) / self.size[:, None]

    @cached_property
    def prior(self) -> Floats:
        """Shape (panels, points): the `prior` baseline. It is fitted on the raters, so it moves when they all do."""
        own = prior(self._survey)[self.system.aligned.dimension]
        return np.concatenate([*self._moved(own), own[self._left]])

    def wasserstein(self) -> Floats:
        return self._against_model_panel(panel_metrics.cdf_errors, panel_metrics.cdf).sum(axis=1)

    @cached_property
    def moment_errors(self) -> Floats:
        return self._against_model_panel(panel_metrics.moment_errors, panel_metrics.mean_and_variance)

    def _against_model_panel(self, distance: Callable[..., Floats], statistic: Callable[..., Floats]) -> Floats:
        """A cell's model panel is drawn once, and meets each of its human panels."""
        targets = statistic(self.human)
        if self.profiles:
            # A rater's prediction leaves with them. Moving the target the other way costs no new model panel.
            predicted = statistic(self.predicted)
            targets -= predicted - predicted[self.cell]
        distances = np.empty_like(targets)
        for draw, rows, cell in self._draws():
            distances[rows] = distance(draw, cell, targets[rows], len(self._sizes))
        return distances

    def _draws(self) -> Iterator[tuple[ModelPanel, Ints, Ints]]:
        by_cell = np.argsort(self.cell, kind="stable")
        for cells, draw in self.system.draws():
            rows = by_cell[np.isin(self.cell[by_cell], cells)]
            yield draw, rows, np.searchsorted(cells, self.cell[rows])

    def _moved(self, weights: Floats | Ints) -> list[Floats]:
        points = np.arange(weights.shape[1])
        return [weights @ np.eye(len(points))[(points + step).clip(0, points[-1])] for step in self._steps]

    def _without(self, totals: Floats | Ints, own: Floats | Ints) -> Floats | Ints:
        """An only rater stays, so that no function meets an empty panel."""
        return totals[self._left] - own * (self._sizes[self._left, None] > 1)
