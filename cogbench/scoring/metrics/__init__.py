"""The registry of metrics. To add one, write a module here with a list `METRICS`, and name it in `_MODULES`."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from cogbench.scoring import reciprocals
from cogbench.scoring.metrics.metric import Metric, RunKind
from cogbench.scoring.uncertainty import margin
from cogbench.survey import Survey

# Metrics are shown in this order.
_MODULES = ("cramer", "skill", "worth", "paper", "mean_correlation", "recalibration", "profile_gain", "valid_rate")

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


def is_lopsided(key: str) -> bool:
    """Whether a score's interval reaches further up than down, so that no ± can give it."""
    metric = metric_of(key)
    return bool(metric and metric.reciprocal)


def interval_of(key: str, value: float, stderr: float, df: float) -> tuple[float, float]:
    """The ends of a score's 95% interval. If it `is_lopsided`, the upper one may be infinite."""
    half = margin(stderr, df)
    return reciprocals.interval(value, half) if is_lopsided(key) else (value - half, value + half)


def main_metric(survey: Survey) -> str:
    """The one to rank systems by."""
    return "cramer" if survey.is_one_scale else "skill" if any(one.ordered for one in survey.dimensions) else "brier"


def ranking_metric(survey: Survey, scores: Mapping[str, Any]) -> str | None:
    """The main metric or, if no cell has two raters, wasserstein. None if no one score covers the survey."""
    return next((name for name in (main_metric(survey), "wasserstein") if scores[name] is not None), None)
