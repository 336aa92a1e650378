"""A correlation over situations, averaged over the dimensions, with the terms that its error needs."""

import numpy as np

from cogbench.arrays import Floats
from cogbench.scoring.uncertainty import Design

# Any two points lie on a line.
_FEWEST_CELLS = 3
_LEAST_SPREAD = 1e-9


def mean_correlation(design: Design, first: Floats, second: Floats) -> tuple[float, Floats]:
    """As `Design.ratio`, for Pearson's r. A dimension on which either side is constant has none, and is left out."""
    cells = len(design.situation)
    values, measured = np.stack([first, second]), ~np.isnan(first[:cells])
    terms, slopes, correlations = np.zeros(cells), np.zeros((2, cells)), []
    for dimension in np.unique(design.dimension[measured]):
        own = np.flatnonzero(measured & (design.dimension == dimension))
        spreads = values[:, own].std(axis=1, keepdims=True)
        if len(own) < _FEWEST_CELLS or spreads.min() < _LEAST_SPREAD:
            continue
        standard = (values[:, own] - values[:, own].mean(axis=1, keepdims=True)) / spreads
        correlations.append(r := standard.prod(axis=0).mean())
        terms[own] = _jackknife_terms(standard, r)
        slopes[:, own] = (standard[::-1] - r * standard) / spreads / len(own)
    if not correlations:
        return np.nan, first * np.nan
    # A changed panel moves r as its slope says.
    cell = design.panel_cell
    moves = (slopes[:, cell] * (values - values[:, cell])).sum(axis=0)
    return float(np.mean(correlations)), (terms[cell] + moves) / len(correlations)


def _jackknife_terms(standard: Floats, r: float) -> Floats:
    """How much r falls without each cell. The delta method would be too sure where there are few."""
    others = standard.shape[1] - 1
    variances = (others - standard**2).prod(axis=0)
    # A cell that holds all of one side's spread leaves no correlation behind.
    without = (others * r - standard.prod(axis=0)) / np.sqrt(np.where(variances > _LEAST_SPREAD, variances, np.inf))
    return np.asarray((without.mean() - without) * others / (others + 1))
