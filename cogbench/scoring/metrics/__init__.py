"""The registry of metrics. To add one, write a module here with a list `METRICS`, and name it in `_MODULES`."""

from importlib import import_module

from cogbench.scoring.metrics.metric import Metric, RunKind
from cogbench.survey import Survey

# Metrics are shown in this order.
_MODULES = ("cramer", "skill", "paper", "profile_gain", "valid_rate")

METRICS: dict[str, Metric] = {
    metric.name: metric for module in _MODULES for metric in import_module(f"{__name__}.{module}").METRICS
}
HEADLINE = tuple(name for name, metric in METRICS.items() if metric.headline)


def metrics_for(run: RunKind) -> dict[str, Metric]:
    """The metrics that this kind of run has, by keys such as `cramer` or, with several scales, `cramer_1to7`."""
    survey = run.survey
    return {
        metric.key(survey, name): metric
        for metric in METRICS.values()
        for name, part in survey.parts.items()
        if metric.suits(part) and metric.applies(run)
    }


def metric_of(key: str) -> Metric | None:
    """The metric that a key of `metrics_for` belongs to."""
    return METRICS.get(max((name for name in METRICS if f"{key}_".startswith(f"{name}_")), key=len, default=""))


def main_metric(survey: Survey) -> str:
    """The one to rank systems by."""
    return "cramer" if survey.is_one_scale else "skill" if any(one.ordered for one in survey.dimensions) else "brier"
