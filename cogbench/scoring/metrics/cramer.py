"""`cramer`, the main metric. The noise of a small panel is subtracted, so a perfect system scores 0 on average."""

import numpy as np

from cogbench.arrays import Floats, Ints
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panel_metrics import cdf
from cogbench.scoring.panels import Panels


def cramer(panels: Panels) -> Floats:
    if panels.profiles:
        # The mean over pairs of raters of the product of their gaps.
        squared = panels.mean(lambda own, rating: cdf(own) - cdf(rating)) ** 2
        spread = panels.mean(lambda own, rating: (cdf(own) - cdf(rating)) ** 2) - squared
        return squared.sum(axis=1) - spread.sum(axis=1) / np.maximum(panels.size - 1, 1)
    system = panels.system
    model_noise = _sampling_noise(system.probabilities, system.samples) * (system.samples > 1)
    return distance_to_raters(panels.predicted, panels) - model_noise[panels.cell]


def distance_to_raters(predicted: Floats, panels: Panels) -> Floats:
    """The squared distance between CDFs, less the part that is due to having only a few raters."""
    noise, gaps = _sampling_noise(panels.human, panels.size), cdf(predicted)
    gaps -= cdf(panels.human)  # In place, because these are the largest arrays in scoring.
    return np.square(gaps, out=gaps).sum(axis=1) - noise


def _sampling_noise(weights: Floats | Ints, size: Floats | Ints) -> Floats:
    """An unbiased estimate of the squared distance from a sample's CDF to its population's."""
    shares = cdf(weights)
    return (shares * (1 - shares)).sum(axis=1) / np.maximum(size - 1, 1)


METRICS = [
    Metric(
        "cramer",
        "The squared distance between the system's CDF and that of people like the raters, where 0 is perfect.",
        cramer,
        fewest_raters=2,
        headline=True,
    )
]
