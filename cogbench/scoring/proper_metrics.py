"""Scores that honest spread minimises. Each gives a value per cell, and NaN for a cell with one rater."""

import numpy as np

from cogbench.scoring.draws import Floats, Ints


def cdf(weights: Floats | Ints) -> Floats:
    """Along the last axis, without the final 1."""
    cumulative = weights.cumsum(axis=-1)
    return cumulative[..., :-1] / cumulative[..., -1:]


def sampling_noise(counts: Floats | Ints) -> Floats:
    """An unbiased estimate of the squared distance from a sample's CDF to its population's."""
    size, shares = counts.sum(axis=-1), cdf(counts)
    return (shares * (1 - shares)).sum(axis=-1) / np.where(size > 1, size - 1, np.nan)


def cramer(predicted: Floats, human: Ints) -> Floats:
    """The squared CDF distance to the raters' population, estimated without bias. 0 is perfect."""
    return ((cdf(predicted) - cdf(human)) ** 2).sum(axis=-1) - sampling_noise(human)


def profile_cramer(predicted: Floats, ratings: Ints) -> Floats:
    """`cramer` from a prediction per rater: shapes (cells, raters, points) and (cells, raters)."""
    gaps = cdf(predicted) - _steps(ratings, predicted.shape[2])
    raters = ratings.shape[1]
    over_pairs = (gaps.sum(axis=1) ** 2 - (gaps**2).sum(axis=1)).sum(axis=1)
    return over_pairs / (raters * (raters - 1) or np.nan)


def profile_gain(predicted: Floats, ratings: Ints) -> Floats:
    """How much better a rater's own profile predicts them than the others' do, in ranked probability score."""
    shares, steps = cdf(predicted), _steps(ratings, predicted.shape[2])
    # The squared terms of the own and the swapped scores cancel, which leaves twice a covariance.
    covariance = ((shares - shares.mean(axis=1, keepdims=True)) * steps).sum(axis=(1, 2))
    return 2 * covariance / (ratings.shape[1] - 1 or np.nan)


def _steps(ratings: Ints, points: int) -> Floats:
    return (ratings[..., None] <= np.arange(points - 1)).astype(float)
