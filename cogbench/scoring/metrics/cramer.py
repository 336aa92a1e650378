"""`cramer`, the main metric, and `brier`, which is the same for unordered options.

The noise of a small panel is subtracted, so a perfect system scores 0 on average.
"""

import numpy as np

from cogbench.arrays import Floats, Ints
from cogbench.predictions import NOISE_COLUMN
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels, measured_once


@measured_once
def proper_score(panels: Panels) -> Floats:
    shares = panels.shares
    if panels.profiles:
        # The mean over pairs of raters of the product of their gaps.
        squared = panels.mean(lambda own, rating: shares(own) - shares(rating)) ** 2
        spread = panels.mean(lambda own, rating: (shares(own) - shares(rating)) ** 2) - squared
        return panels.total(squared) - panels.total(spread) / np.maximum(panels.size - 1, 1)
    return _distance_to_raters(panels.predicted, panels) - model_noise(panels)[panels.cell]


@measured_once
def priors_score(panels: Panels) -> Floats:
    return _distance_to_raters(panels.prior, panels)


def model_noise(panels: Panels) -> Floats:
    """Per cell of a run without profiles: the part of the squared distance that is due to having only a few replies."""
    system = panels.system
    of_samples = sampling_noise(panels, system.probabilities, system.samples) * (system.samples > 1)
    return of_samples + np.asarray(system.aligned.predictions.rows.get(NOISE_COLUMN, 0))


def _distance_to_raters(predicted: Floats, panels: Panels) -> Floats:
    """The squared distance between the shares, less the part that is due to having only a few raters."""
    noise, gaps = sampling_noise(panels, panels.human, panels.size), panels.shares(predicted)
    gaps -= panels.shares(panels.human)  # In place, because these are the largest arrays in scoring.
    return panels.total(np.square(gaps, out=gaps)) - noise


def sampling_noise(panels: Panels, weights: Floats | Ints, size: Floats | Ints) -> Floats:
    """An unbiased estimate of the squared distance from a sample's shares to its population's."""
    shares = panels.shares(weights)
    return panels.total(shares * (1 - shares)) / np.maximum(size - 1, 1)


METRICS = [
    Metric(
        "cramer",
        "The squared distance between the system's CDF and that of people like the raters, where 0 is perfect.",
        proper_score,
        fewest_raters=2,
        headline=True,
    ),
    Metric(
        "brier",
        "For unordered options: half the squared distance to the shares of people like the raters, where 0 is perfect.",
        proper_score,
        options="unordered",
        pooled=True,
        fewest_raters=2,
        headline=True,
    ),
]
