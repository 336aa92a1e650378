"""Expected distances from a model panel to human panels.

`targets` has a row for each human panel, and `cell` says which cell of the draw it meets. They are sorted by cell, and
a cell's first is the panel as it was rated. `task_cells` is how many cells the score averages over, which sets the
precision that an estimate needs.
"""

from collections.abc import Iterator
from math import ceil

import numpy as np
from scipy import sparse

from cogbench.arrays import Floats, Ints
from cogbench.scoring.model_panels import ModelPanel, blocks

# Three standard errors of an estimated task score stay within 0.001.
_STANDARD_ERROR = 0.001 / 3
_PILOT_PANELS = 100_000
_PANELS_AT_ONCE = 50_000
_PANELS_FOR_A_CHANGE = 200


def cdf(weights: Floats | Ints) -> Floats:
    """Along the last axis, without the final 1."""
    cumulative = weights @ np.tri(weights.shape[-1]).T  # Along a short axis, cumsum is several times slower.
    return cumulative[..., :-1] / cumulative[..., -1:]


def moments(sums: Ints | Floats, squares: Ints | Floats, size: Ints | Floats | int) -> Floats:
    """The mean and the population variance, stacked."""
    mean = sums / size
    return np.stack([mean, squares / size - mean**2])


def mean_and_variance(weights: Floats | Ints) -> Floats:
    """From shape (rows, points) to (rows, 2)."""
    points = np.arange(weights.shape[1])
    return moments(weights @ points, weights @ points**2, weights.sum(axis=1)).T


def cdf_errors(draw: ModelPanel, cell: Ints, targets: Floats, task_cells: int) -> Floats:
    """The expected absolute error of the CDF at each point. Their sum is the earth mover's distance."""
    errors, shares = np.empty_like(targets), np.arange(draw.size + 1) / draw.size
    for cells, rows, own in _blocks(cell, (targets.shape[1] + 1) * len(shares)):
        for point, chances in enumerate(draw[cells].chance_at_most().swapaxes(0, 1)):
            errors[rows, point] = _expected_errors(shares, chances, own, targets[rows, point])
    return errors


def moment_errors(draw: ModelPanel, cell: Ints, targets: Floats, task_cells: int) -> Floats:
    """The expected absolute error of the mean, and of the variance."""
    if (outcomes := draw.outcomes()) is None:
        return _estimated_errors(draw, cell, targets.T, task_cells).T
    errors, possible = np.empty_like(targets), moments(*outcomes, draw.size)
    # Many outcomes share a mean or a variance, and are merged.
    merged = [np.unique(values.round(12), return_inverse=True) for values in possible]
    merges = [sparse.csr_array((np.ones(len(index)), (np.arange(len(index)), index))) for _, index in merged]
    for cells, rows, own in _blocks(cell, possible.shape[1]):
        chances = draw[cells].chance_of_outcomes()
        for moment, ((values, _), merge) in enumerate(zip(merged, merges, strict=True)):
            errors[rows, moment] = _expected_errors(values, chances @ merge, own, targets[rows, moment])
    return errors


def _blocks(cell: Ints, values_per_cell: int) -> Iterator[tuple[slice, slice, Ints]]:
    """A block of cells, its rows, and each row's cell within the block."""
    for cells in blocks(cell[-1] + 1, values_per_cell):
        rows = slice(*np.searchsorted(cell, [cells.start, cells.stop]))
        yield cells, rows, cell[rows] - cells.start


def _expected_errors(values: Floats, chances: Floats, cell: Ints, targets: Floats) -> Floats:
    """E|X - target|, where X has sorted `values` with each cell's `chances`. Running sums make a target cheap."""
    chance, total = chances.cumsum(axis=1), (chances * values).cumsum(axis=1)
    last = np.searchsorted(values, targets) - 1
    shortfall = np.where(last < 0, 0, targets * chance[cell, last] - total[cell, last])
    return (2 * shortfall + total[cell, -1] - targets).clip(min=0)


def _estimated_errors(draw: ModelPanel, cell: Ints, all_targets: Floats, task_cells: int) -> Floats:
    """Monte Carlo with a control variate: the signed error, whose expectation is known.

    A pilot sets each cell's coefficient and measures the noise that is left, and so the number of panels.
    It also tells how the error changes from the panel as it was rated to the cell's other panels.
    """
    random = np.random.default_rng(0)
    targets = all_targets[:, np.searchsorted(cell, np.arange(len(draw)))]
    moves, changes = all_targets - targets[:, cell], np.empty_like(all_targets)
    expected_gap = np.stack(draw.expected_moments()) - targets

    def gaps(cells: slice, panels: int) -> Floats:
        return moments(*draw[cells].sample(random, panels), draw.size) - targets[:, cells, None]

    pilot = max(16, ceil(_PILOT_PANELS / task_cells))
    slope, noise = np.empty_like(targets), np.empty_like(targets)
    for cells, rows, own in _blocks(cell, 10 * pilot):
        gap = gaps(cells, pilot)
        few = gap[:, own, :_PANELS_FOR_A_CHANGE]
        changes[:, rows] = (abs(few - moves[:, rows, None]) - abs(few)).mean(axis=2)
        first, second = np.array_split(gap, 2, axis=2)
        slope[:, cells] = np.sign(first).mean(axis=2)
        noise[:, cells] = (abs(second) - slope[:, cells, None] * second).var(axis=2, ddof=1)

    panels = max(pilot, ceil(noise.mean(axis=1).max() / (_STANDARD_ERROR**2 * task_cells)))
    rounds = ceil(panels / _PANELS_AT_ONCE)
    residual = np.zeros_like(targets)
    for _ in range(rounds):
        for cells in blocks(len(draw), 10 * ceil(panels / rounds)):
            gap = gaps(cells, ceil(panels / rounds))
            residual[:, cells] += (abs(gap) - slope[:, cells, None] * gap).mean(axis=2) / rounds
    return (residual + slope * expected_gap)[:, cell] + changes
