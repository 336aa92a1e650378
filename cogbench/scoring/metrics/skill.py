"""`skill`, which puts `cramer` on a scale from ignoring the text (0) to perfect (1)."""

from cogbench.arrays import Floats
from cogbench.scoring.metrics.cramer import cramer, distance_to_raters
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels


def ignoring_text(panels: Panels) -> Floats:
    return distance_to_raters(panels.prior, panels)


METRICS = [
    Metric(
        "skill",
        "The share of the prior's cramer that the system removes: 0 for ignoring the text, and 1 for perfect.",
        lambda panels: ignoring_text(panels) - cramer(panels),
        higher_is_better=True,
        divisor=ignoring_text,
        fewest_raters=2,
        headline=True,
    )
]
