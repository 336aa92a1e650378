"""`mean_correlation`, which sees whether a system follows the text, however biased its ratings are."""

from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panel_metrics import mean_and_variance

METRICS = [
    Metric(
        "mean_correlation",
        "Pearson's r of the system's mean rating with the raters' over situations, averaged over the dimensions.",
        lambda panels: mean_and_variance(panels.predicted)[:, 0],
        higher_is_better=True,
        correlate=lambda panels: mean_and_variance(panels.human)[:, 0],
        pooled=True,
    )
]
