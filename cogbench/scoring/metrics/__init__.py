"""The registry of metrics. To add one, write a module here with a list `METRICS`, and name it in `_MODULES`."""

from importlib import import_module

from cogbench.scoring.metrics.metric import Metric, RunKind

# Metrics are shown in this order. By default, `compare` tests the first one that both systems have.
_MODULES = ("cramer", "skill", "paper", "profile_gain", "valid_rate")

METRICS: dict[str, Metric] = {
    metric.name: metric for module in _MODULES for metric in import_module(f"{__name__}.{module}").METRICS
}
HEADLINE = tuple(name for name, metric in METRICS.items() if metric.headline)


def metrics_for(run: RunKind) -> dict[str, Metric]:
    """The metrics that this kind of run has."""
    return {name: metric for name, metric in METRICS.items() if metric.applies(run)}
