"""`profile_gain`, which says whether a system makes use of who is rating."""

import numpy as np

from cogbench.arrays import Floats
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels


def profile_gain(panels: Panels) -> Floats:
    # The squared terms of the own and the swapped scores cancel, which leaves twice a covariance.
    shares = panels.shares
    products = panels.mean(lambda own, rating: shares(own) * shares(rating))
    covariance = panels.total(products - shares(panels.predicted) * shares(panels.human))
    return 2 * covariance * panels.size / np.where(panels.size > 1, panels.size - 1, np.nan)


METRICS = [
    Metric(
        "profile_gain",
        "How much better a rater's own profile predicts them than the others' do, in ranked probability score.",
        profile_gain,
        higher_is_better=True,
        applies=lambda run: run.profiles,
        options="any",
        fewest_raters=2,
    )
]
