"""Isotonic regression: for each column of a table, the best curve from inputs to outputs that never falls."""

import numpy as np
from scipy.optimize import isotonic_regression

from cogbench.arrays import Floats

# Inputs that agree in twelve places are tied, so that rounding cannot order them.
_STEPS = 10**12


class Isotonic:
    """`inputs` and `outputs` have the shape (rows, columns), and lie between 0 and 1."""

    def __init__(self, inputs: Floats, outputs: Floats) -> None:
        # A level is the rows with one input in one column. Levels are sorted by column, and then by input.
        keys = np.arange(inputs.shape[1]) * (_STEPS + 1) + np.rint(inputs * _STEPS).astype(np.int64)
        levels, self._level = np.unique(keys.ravel(), return_inverse=True)
        self._column, self._outputs = levels // (_STEPS + 1), outputs

    def fit(self, weights: Floats) -> Floats:
        """The curves at every row. A row without weight gets the mean of a curve at its two neighbours."""
        column, outputs = self._column, self._outputs
        mass = np.bincount(self._level, weights.repeat(outputs.shape[1]))
        sums = np.bincount(self._level, (weights[:, None] * outputs).ravel())
        seen = mass > 0
        # Each column is lifted above the one before, so one regression fits them all and never pools two.
        lift = 2 * column[seen]
        curve = isotonic_regression(sums[seen] / mass[seen] + lift, weights=mass[seen]).x - lift
        sizes = np.bincount(column[seen])
        first, last = (sizes.cumsum() - sizes)[column], (sizes.cumsum() - 1)[column]
        before = seen.cumsum() - 1
        fitted = (curve[before.clip(first, last)] + curve[(before + ~seen).clip(first, last)]) / 2
        return np.asarray(fitted[self._level].reshape(outputs.shape))
