"""`skill`, which puts `cramer` and `brier` on a scale from ignoring the text (0) to perfect (1)."""

from cogbench.arrays import Floats
from cogbench.scoring.metrics.cramer import priors_score, proper_score
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels


def ignoring_text(panels: Panels) -> Floats:
    return priors_score(panels) / panels.worst_score


METRICS = [
    Metric(
        "skill",
        "The share of the prior's cramer or brier that the system removes: 0 for ignoring the text, and 1 for perfect.",
        lambda panels: ignoring_text(panels) - proper_score(panels) / panels.worst_score,
        higher_is_better=True,
        divisor=ignoring_text,
        options="any",
        pooled=True,
        fewest_raters=2,
        headline=True,
    )
]
