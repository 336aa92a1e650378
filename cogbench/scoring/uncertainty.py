"""Standard errors that count both samples: the situations and, where they are named, the raters.

docs/metrics.md explains the method.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from cogbench.arrays import Floats, Ints
from cogbench.scoring.alignment import Aligned
from cogbench.survey import MISSING, Survey

LEVEL = 0.05
# A stored copy of a run differs from it by less than this.
ROUNDING_NOISE = 1e-7
SUFFIXES = ("", "_stderr", "_df", "_stderr_fixed_raters")


class Estimate(NamedTuple):
    """A figure, its standard error and degrees of freedom, and the error that holds for these very raters."""

    value: float | None = None
    stderr: float | None = None
    df: float | None = None
    stderr_fixed_raters: float | None = None


def flattened(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {name + end: part for name, one in estimates.items() for end, part in zip(SUFFIXES, one, strict=True)}


def margin(stderr: float, df: float) -> float:
    """Half the width of the 95% interval."""
    return float(stderr * special.stdtrit(df, 1 - LEVEL / 2))


def by_situation(value: float, variance: float, situations: int) -> Estimate:
    if np.isnan(value):
        return Estimate()
    if situations < 2 or np.isnan(variance):
        return Estimate(float(value))
    return Estimate(float(value), float(variance**0.5), situations - 1.0, float(variance**0.5))


def effective_df(loads: NDArray[Any]) -> float:
    """A unit's part in a variance grows with the square of its load, so a few busy raters count as few."""
    return max(1.0, float((loads**2).sum() ** 2 / (loads**4).sum() - 1))


def with_raters(fixed: Estimate, influence: Any, rater: Ints, curvature: float = 0, loads: Any = None) -> Estimate:
    """Add the raters' part to an error that counts situations.

    `influence` and `rater` have an entry per response. So has `loads`, if some responses weigh more than others.
    """
    loads = np.bincount(rater, loads).astype(float)
    raters = np.count_nonzero(loads)
    if fixed.stderr is None or fixed.df is None or raters < 2:
        return fixed
    by_rater, alone = (one.item() for one in _rater_covariances(influence[:, None], rater))
    if max(fixed.stderr**2, by_rater - alone) < ROUNDING_NOISE**2:
        return fixed
    # The error by situation already holds what fresh raters would add.
    shared = (max(0, by_rater - alone) ** 0.5 + curvature) ** 2
    variance = fixed.stderr**2 + shared
    rater_df = min(effective_df(loads), fixed.df)
    # Banerjee's rule. Satterthwaite's is too sure where two or three raters happen to look alike.
    share = min(1, (min(by_rater, alone) + shared) / variance)
    quantile = np.sqrt(share * margin(1, rater_df) ** 2 + (1 - share) * margin(1, fixed.df) ** 2)
    df = fixed.df if rater_df == fixed.df else float(special.stdtridf(1 - LEVEL / 2, quantile))
    return fixed._replace(stderr=float(variance**0.5), df=df)


def influences(left_out: Floats, panel: Ints, lone: Floats, rater: Ints) -> Floats:
    """How far each rating moves a figure.

    `left_out` is the figure without that rating, and is compared with its mean over the rating's `panel`. A panel of
    one has NaN there, and `lone` is used instead.
    """
    centred = (np.bincount(panel, left_out) / np.bincount(panel).clip(min=1))[panel] - left_out
    raters = int(np.count_nonzero(np.bincount(rater)))
    return np.where(np.isnan(centred), lone * raters / max(raters - 1, 1), centred)


def _rater_covariances(influence: Floats, rater: Ints) -> tuple[Floats, Floats]:
    """Two covariances of the columns of `influence`: by a jackknife over raters, and if no rater had rated twice."""
    summed = np.stack([np.bincount(rater, column) for column in influence.T], axis=1)
    factor = 1 - 1 / np.count_nonzero(np.bincount(rater))
    return factor * summed.T @ summed, factor * influence.T @ influence


@dataclass(frozen=True)
class Design:
    """Who rated what.

    A metric is measured on four kinds of panel, in this order: each cell as it was rated, each cell with all its
    ratings one point higher, each with them one point lower, and each without one of its ratings. If the raters are
    not named, only the first kind is used. Unordered ratings stay as they are, and the predictions move.

    Attributes:
        situation, dimension: per cell.
        cell, response, point: per rating, sorted by cell. Empty if the raters are not named.
        rater: per response of the survey, a number for the person.
        points, ordered: per dimension, how many options it has, and whether they have an order.
    """

    situation: Ints
    dimension: Ints
    cell: Ints
    response: Ints
    point: Ints
    rater: Ints
    points: Ints
    ordered: NDArray[np.bool_]

    @classmethod
    def of(cls, survey: Survey, aligned: Aligned) -> Self:
        cell_at = np.full(survey.rated.shape, -1)
        cell_at[aligned.position, aligned.dimension] = np.arange(len(aligned.position))
        cells = cell_at[survey.responses["situation"]]
        response, dimension = np.nonzero((survey.points != MISSING) & (cells >= 0) & survey.named_raters)
        order = np.argsort(cells[response, dimension], kind="stable")
        at, rater = (response[order], dimension[order]), pd.factorize(survey.responses["rater"])[0]
        point, ordered = survey.points[at].astype(np.int64), np.array([one.ordered for one in survey.dimensions])
        return cls(
            aligned.situation, aligned.dimension, cells[at], at[0], point, rater, survey.offered.sum(axis=1), ordered
        )

    @cached_property
    def panel_cell(self) -> Ints:
        return np.concatenate([np.tile(np.arange(len(self.situation)), 3 if len(self.cell) else 1), self.cell])

    def within(self, cells: Any) -> "tuple[Design, Ints | slice]":
        """The design of the cells that a mask selects, and the positions of their panels. None selects all."""
        if cells is None:
            return self, slice(None)
        own = cells[self.cell]
        ratings = (np.cumsum(cells) - 1)[self.cell[own]], self.response[own], self.point[own]
        part = Design(self.situation[cells], self.dimension[cells], *ratings, self.rater, self.points, self.ordered)
        return part, np.flatnonzero(cells[self.panel_cell])

    def ratio(self, top: Floats, bottom: Floats) -> tuple[float, Floats]:
        """sum(top) / sum(bottom) over the cells where `top` is not NaN, and each panel's term in its error."""
        scored = np.flatnonzero(~np.isnan(top[: len(self.situation)]))
        total = bottom[scored].sum()
        total = total if total > 1e-12 else np.nan
        value = top[scored].sum() / total
        return value, (top - value * bottom) / total

    def estimate(self, value: float, terms: Floats, *, raters: bool = True) -> Estimate:
        """A figure with its errors. `terms` come from `ratio`: by the delta method, they sum to the figure's error."""
        cells = len(self.situation)
        scored = ~np.isnan(terms[:cells])
        sums = np.bincount(np.unique(self.situation[scored], return_inverse=True)[1], terms[:cells][scored])
        fixed = by_situation(value, len(sums) * sums.var(ddof=1) if len(sums) > 1 else np.nan, len(sums))
        if not (raters and len(self.cell)) or fixed.stderr is None:
            return fixed
        rated, raised, lowered = np.nan_to_num(terms[: 3 * cells]).reshape(3, cells)
        influence = np.bincount(self.response, self._influences(terms[3 * cells :], rated))
        responses = np.flatnonzero(np.bincount(self.response, scored[self.cell]))
        curvature = self._curvature(raised - rated, lowered - rated)
        return with_raters(fixed, influence[responses], self.rater[responses], curvature)

    def _influences(self, left_out: Floats, rated: Floats) -> Floats:
        return influences(left_out, self.cell, rated[self.cell], self.rater[self.response])

    def _curvature(self, rise: Floats, fall: Floats) -> float:
        """What the raters' error gains if the figure's slope is one standard error steeper than it was measured.

        A distance is flat where the raters happen to lean as the system does, and their influences then look too small.
        """
        up, down = self._steps
        slopes = np.bincount(self.dimension, rise) / up + np.bincount(self.dimension, fall) / down
        bends = np.nan_to_num(slopes / (up + down))[self._leans[1]]
        return 2 * max(0.0, float(bends @ self._lean_covariance**2 @ bends)) ** 0.5

    @cached_property
    def _steps(self) -> list[Floats]:
        """How far raising, and lowering, moves each dimension's mean rating. A rating at the scale's end stays."""
        top = self.points[self.dimension[self.cell]] - 1
        moved = (self._dimension_means(self._cell_means(self.point != end)) for end in (top, 0))
        return [np.where(self.ordered[: len(step)], np.where(step > 0, step, np.nan), 1) for step in moved]

    @cached_property
    def _leans(self) -> tuple[Ints, ...]:
        """The ways in which raters can lean, as (option, dimension): towards each unordered option, or else upwards."""
        ways = np.where(self.ordered, 1, self.points)[: self.dimension.max() + 1]
        return np.nonzero(np.arange(ways.max())[:, None] < ways)

    @cached_property
    def _lean_covariance(self) -> Floats:
        """How the `_leans` would vary together under other raters."""
        (options, dimensions), dimension = self._leans, self.dimension[self.cell]
        cells, others = np.bincount(self.dimension), np.bincount(self.cell)[self.cell] - 1
        responses, response = np.unique(self.response, return_inverse=True)
        columns = []
        for option in np.unique(options):
            values = np.where(self.ordered[dimension], self.point, self.point == option)
            means = self._cell_means(values)
            left_out = (means[self.cell] - values) / np.where(others, others, np.nan)
            influence = self._influences(left_out, means - self._dimension_means(means)[self.dimension])
            by_response = np.zeros((len(responses), len(cells)))
            by_response[response, dimension] = influence / cells[dimension]
            columns.append(by_response[:, dimensions[options == option]])
        return np.subtract(*_rater_covariances(np.hstack(columns), self.rater[responses]))

    def _cell_means(self, per_rating: Any) -> Floats:
        return np.bincount(self.cell, per_rating) / np.bincount(self.cell)

    def _dimension_means(self, per_cell: Floats) -> Floats:
        return np.bincount(self.dimension, per_cell) / np.bincount(self.dimension).clip(min=1)
