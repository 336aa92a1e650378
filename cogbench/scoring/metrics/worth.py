"""`worth_raters`, which says how many people it would take to do as well as the system."""

from cogbench.arrays import Floats
from cogbench.scoring.metrics.cramer import proper_score, sampling_noise
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels


def one_fresh_rater(panels: Panels) -> Floats:
    """The expected `cramer` or `brier` of one more rater. A fresh panel of m people has that divided by m."""
    return sampling_noise(panels, panels.human, panels.size) * panels.size / panels.worst_score


METRICS = [
    Metric(
        "worth_raters",
        "How many fresh raters it would take to come as close to people like the raters as the system does.",
        one_fresh_rater,
        higher_is_better=True,
        divisor=lambda panels: proper_score(panels) / panels.worst_score,
        options="any",
        pooled=True,
        fewest_raters=2,
        headline=True,
        reciprocal=True,
    )
]
