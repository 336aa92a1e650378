"""`skill`, which puts `cramer` and `brier` on a scale from ignoring the text (0) to perfect (1)."""

from cogbench.arrays import Floats
from cogbench.scoring.metrics.cramer import distance_to_raters, proper_score
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels


def ignoring_text(panels: Panels) -> Floats:
    return distance_to_raters(panels.prior, panels) / _worst(panels)


def _worst(panels: Panels) -> int:
    """The largest possible score. Dividing by it keeps a long scale from outweighing a short one."""
    return panels.human.shape[1] - 1 if panels.ordered else 1


METRICS = [
    Metric(
        "skill",
        "The share of the prior's cramer or brier that the system removes: 0 for ignoring the text, and 1 for perfect.",
        lambda panels: ignoring_text(panels) - proper_score(panels) / _worst(panels),
        higher_is_better=True,
        divisor=ignoring_text,
        options="any",
        pooled=True,
        fewest_raters=2,
        headline=True,
    )
]
