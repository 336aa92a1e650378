"""The three metrics of Zhou et al. 2025, which compare the raters with a model panel of the same size."""

from dataclasses import replace

from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels

_AS_RUN = [
    Metric(
        "wasserstein",
        "The expected earth mover's distance between the raters and as many ratings from the system.",
        Panels.wasserstein,
        headline=True,
    ),
    Metric(
        "mean_mae",
        "The expected gap between the mean of the raters and that of as many ratings from the system.",
        lambda panels: panels.moment_errors[:, 0],
        seeded=True,
    ),
    Metric(
        "var_mae",
        "The expected gap between the variance of the raters and that of as many ratings from the system.",
        lambda panels: panels.moment_errors[:, 1],
        seeded=True,
    ),
]


def _tuned(metric: Metric) -> Metric:
    meaning = f"{metric.name} at the temperature that is best on the other situations."
    return replace(metric, name=f"{metric.name}_tuned", meaning=meaning, applies=lambda run: run.tunable, tuned=True)


METRICS = [form for metric in _AS_RUN for form in (metric, _tuned(metric))]
