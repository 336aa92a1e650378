"""Ridge multinomial regression, for every dimension at once."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from cogbench.arrays import Floats

# Just enough to keep the intercept of a rating that nobody gave finite.
INTERCEPT_PENALTY = 0.1
# Its probability is exactly 0. Minus infinity would give NaN when it is multiplied by a count of 0.
_RULED_OUT = -1e6

Offered = NDArray[np.bool_]
"""Shape (dimensions, points): the points that each dimension has."""


def log_probabilities(features: Floats, weights: Floats, offered: Offered, offset: Floats | None = None) -> Floats:
    """From (dimensions, features, units) and (dimensions, points, features) to (dimensions, points, units).

    `offset` has the shape of the result, and is added to the logits.
    """
    logits = weights @ features
    if offset is not None:
        logits += offset
    logits[~offered] = _RULED_OUT
    return np.asarray(log_softmax(logits, axis=1))


def fit_weights(
    features: Floats,
    counts: Floats,
    offered: Offered,
    penalty: float,
    start: Floats | None = None,
    offset: Floats | None = None,
) -> Floats:
    """Maximise the likelihood of `counts` less `penalty` / 2 times the squared weights. Feature 0 is the intercept."""
    dimensions, points, _ = counts.shape
    raters = counts.sum(axis=1, keepdims=True)
    penalties = np.r_[INTERCEPT_PENALTY, np.full(features.shape[1] - 1, penalty)]
    # The features are nearly collinear. In the basis that whitens the curvature, L-BFGS takes few steps.
    curvature = (features * raters) @ features.mT / points + np.diag(penalties)
    root = np.linalg.cholesky(curvature)
    basis = np.linalg.inv(root)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(dimensions, points, -1) @ basis
        logs = log_probabilities(features, weights, offered, offset)
        gradient = (np.exp(logs) * raters - counts) @ features.mT + penalties * weights
        return (penalties * weights**2).sum() / 2 - np.vdot(counts, logs), (gradient @ basis.mT).ravel()

    first = np.zeros((dimensions, points, len(penalties))) if start is None else start @ root
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-8})
    return np.asarray(found.x.reshape(first.shape) @ basis)
