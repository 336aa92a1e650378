"""Expected distances from a model panel to human panels.

The functions that take a `draw` share their other arguments too:

- `targets` has a row for each human panel. It may be overwritten with the result, which saves memory.
- `cell` gives the cell of the draw that each row is compared with. The rows are sorted by cell, and a cell's first row
  is its panel as it was rated.
- `task_cells` is the number of cells that the score averages over. It sets how precise a Monte Carlo estimate must be.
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
_SHORT_ROW = 128


def cdf(weights: Floats | Ints) -> Floats:
    """From counts or probabilities of shape (rows, points) to CDFs of shape (rows, points - 1), without the final 1."""
    cumulative = _running_sums(weights)
    return np.divide(cumulative[:, :-1], cumulative[:, -1:], out=cumulative[:, :-1])


def moments(sums: Ints | Floats, squares: Ints | Floats, size: Ints | Floats | int) -> Floats:
    """The mean and the population variance, stacked."""
    mean = sums / size
    return np.stack([mean, squares / size - mean**2])


def mean_and_variance(weights: Floats | Ints) -> Floats:
    """From shape (rows, points) to (rows, 2)."""
    size, sums, squares = np.vander(np.arange(weights.shape[1], dtype=float), 3, increasing=True).T @ weights.T
    return moments(sums, squares, size).T


def cdf_errors(draw: ModelPanel, cell: Ints, targets: Floats, task_cells: int) -> Floats:
    """The expected absolute error of the CDF at each point. Their sum is the earth mover's distance."""
    shares = np.arange(draw.size + 1) / draw.size
    for cells, rows, own in _blocks(cell, (targets.shape[1] + 1) * len(shares)):
        for point, chances in enumerate(draw[cells].chance_at_most().swapaxes(0, 1)):
            targets[rows, point] = _expected_errors(shares, chances, own, targets[rows, point])
    return targets


def moment_errors(draw: ModelPanel, cell: Ints, targets: Floats, task_cells: int) -> Floats:
    """The expected absolute error of the mean, and of the variance."""
    if (outcomes := draw.outcomes()) is None:
        return _estimated_errors(draw, cell, targets.T, task_cells).T
    possible = moments(*outcomes, draw.size)
    # Many outcomes share a mean or a variance, and are merged.
    merged = [np.unique(values.round(12), return_inverse=True) for values in possible]
    merges = [sparse.csr_array((np.ones(len(index)), (np.arange(len(index)), index))) for _, index in merged]
    for cells, rows, own in _blocks(cell, possible.shape[1]):
        chances = np.asfortranarray(draw[cells].chance_of_outcomes())  # Or each sparse product would copy it.
        for moment, ((values, _), merge) in enumerate(zip(merged, merges, strict=True)):
            targets[rows, moment] = _expected_errors(values, chances @ merge, own, targets[rows, moment])
    return targets


def _running_sums(rows: Floats | Ints) -> Floats:
    """Like cumsum along each row. For short rows a matrix product is several times faster.

    Its result is stored column by column, which also makes later sums along the rows fast.
    """
    return (np.tri(rows.shape[1]) @ rows.T).T if rows.shape[1] <= _SHORT_ROW else rows.cumsum(axis=1, dtype=float)


def _blocks(cell: Ints, values_per_cell: int) -> Iterator[tuple[slice, slice, Ints]]:
    """Yield each block of cells, the rows that belong to it, and each row's cell within the block."""
    for cells in blocks(cell[-1] + 1, values_per_cell):
        rows = slice(*np.searchsorted(cell, [cells.start, cells.stop]))
        yield cells, rows, cell[rows] - cells.start


def _expected_errors(values: Floats, chances: Floats, cell: Ints, targets: Floats) -> Floats:
    """E|X - target|, where X has sorted `values` with each cell's `chances`. Running sums make a target cheap."""
    chance, total = _running_sums(chances), _running_sums(chances * values)
    last = np.searchsorted(values, targets) - 1
    shortfall = np.where(last < 0, 0, targets * chance[cell, last] - total[cell, last])
    return (2 * shortfall + total[cell, -1] - targets).clip(min=0)


def _estimated_errors(draw: ModelPanel, cell: Ints, all_targets: Floats, task_cells: int) -> Floats:
    """Monte Carlo with a control variate: the signed error, whose expectation is known.

    A small pilot sample sets each cell's coefficient and measures the remaining noise, which decides how many model
    panels are drawn. The pilot also estimates how the error changes for the cell's other human panels.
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
