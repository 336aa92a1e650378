"""The paper's three metrics, as expectations over a model panel. 0 is best; `human` is counts per point."""

from math import ceil

import numpy as np

from cogbench.scoring.draws import Draw, Floats, Ints, blocks

# Three standard errors of an estimated task score stay within 0.001.
_STANDARD_ERROR = 0.001 / 3
_PILOT_PANELS = 100_000
_PANELS_AT_ONCE = 50_000


def wasserstein(draw: Draw, human: Ints) -> Floats:
    """Per cell, the expected earth mover's distance between the two panels."""
    human_cdf = human.cumsum(axis=1)[:, :-1, None] / human.sum(axis=1)[:, None, None]
    model_cdf = np.arange(draw.size + 1) / draw.size
    distances = [
        np.einsum("ckj,ckj->c", draw[cells].chance_at_most(), abs(model_cdf - human_cdf[cells]))
        for cells in blocks(len(draw), human.shape[1] * (draw.size + 1))
    ]
    return np.concatenate(distances).clip(min=0)


def moment_errors(draw: Draw, human: Ints, task_cells: int) -> Floats:
    """Shape (2, cells): the expected absolute error of the panel's mean, and of its variance.

    `task_cells` is how many cells the score averages over, which sets the precision that an estimate needs.
    """
    points = np.arange(human.shape[1])
    targets = moments(human @ points, human @ points**2, human.sum(axis=1))
    if (outcomes := draw.outcomes()) is None:
        return _estimated_errors(draw, targets, task_cells)
    possible = moments(*outcomes, draw.size)
    errors = [
        np.einsum("co,mco->mc", draw[cells].chance_of_outcomes(), abs(possible[:, None] - targets[:, cells, None]))
        for cells in blocks(len(draw), possible.shape[1])
    ]
    return np.concatenate(errors, axis=1).clip(min=0)


def moments(sums: Ints | Floats, squares: Ints | Floats, size: Ints | int) -> Floats:
    """The mean and the population variance, stacked."""
    mean = sums / size
    return np.stack([mean, squares / size - mean**2])


def _estimated_errors(draw: Draw, targets: Floats, task_cells: int) -> Floats:
    """Monte Carlo with a control variate: the signed error, whose expectation is known.

    A pilot sets each cell's coefficient and measures the noise that is left, and so the number of panels.
    """
    random = np.random.default_rng(0)
    expected_gap = np.stack(draw.expected_moments()) - targets

    def gaps(cells: slice, panels: int) -> Floats:
        return moments(*draw[cells].sample(random, panels), draw.size) - targets[:, cells, None]

    pilot = max(16, ceil(_PILOT_PANELS / task_cells))
    slope, noise = np.empty_like(targets), np.empty_like(targets)
    for cells in blocks(len(draw), 10 * pilot):
        first, second = np.array_split(gaps(cells, pilot), 2, axis=2)
        slope[:, cells] = np.sign(first).mean(axis=2)
        noise[:, cells] = (abs(second) - slope[:, cells, None] * second).var(axis=2, ddof=1)

    panels = max(pilot, ceil(noise.mean(axis=1).max() / (_STANDARD_ERROR**2 * task_cells)))
    rounds = ceil(panels / _PANELS_AT_ONCE)
    residual = np.zeros_like(targets)
    for _ in range(rounds):
        for cells in blocks(len(draw), 10 * ceil(panels / rounds)):
            gap = gaps(cells, ceil(panels / rounds))
            residual[:, cells] += (abs(gap) - slope[:, cells, None] * gap).mean(axis=2) / rounds
    return residual + slope * expected_gap
