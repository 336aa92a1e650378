"""The registry of metrics. A new one is a module here with a list `METRICS`, and its name in `_MODULES`."""

from importlib import import_module

from cogbench.scoring.metrics.metric import Metric, RunKind

# In the order in which they are shown. The first that is defined decides a comparison.
_MODULES = ("cramer", "skill", "paper", "profile_gain", "valid_rate")

METRICS: dict[str, Metric] = {
    metric.name: metric for module in _MODULES for metric in import_module(f"{__name__}.{module}").METRICS
}


def metrics_for(setting: RunKind) -> dict[str, Metric]:
    return {name: metric for name, metric in METRICS.items() if metric.applies(setting)}
