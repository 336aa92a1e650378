"""Ridge multinomial regression, for every dimension at once."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from cogbench.arrays import Floats

# Just enough to keep the intercept of a rating that nobody gave finite.
INTERCEPT_PENALTY = 0.1


def log_probabilities(features: Floats, weights: Floats) -> Floats:
    """From (dimensions, features, units) and (dimensions, points, features) to (dimensions, points, units)."""
    return np.asarray(log_softmax(weights @ features, axis=1))


def fit_weights(features: Floats, counts: Floats, penalty: float, start: Floats | None = None) -> Floats:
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
        logs = log_probabilities(features, weights)
        gradient = (np.exp(logs) * raters - counts) @ features.mT + penalties * weights
        return (penalties * weights**2).sum() / 2 - np.vdot(counts, logs), (gradient @ basis.mT).ravel()

    first = np.zeros((dimensions, points, len(penalties))) if start is None else start @ root
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-8})
    return np.asarray(found.x.reshape(first.shape) @ basis)
