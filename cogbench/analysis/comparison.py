"""Is one system really better than another? Paired tests that count situations and raters."""

import warnings
from typing import Any, TypeVar

import numpy as np
import scipy  # Its parts load on first use, and `score` need not wait for the slow `stats`.

from cogbench.arrays import Floats
from cogbench.errors import CogbenchError, listing
from cogbench.predictions import Predictions
from cogbench.scoring import reciprocals
from cogbench.scoring.alignment import align
from cogbench.scoring.caveats import run_caveats
from cogbench.scoring.hard_labels import defined
from cogbench.scoring.metrics import main_metric
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import LEVEL, ROUNDING_NOISE, Design, Estimate, margin
from cogbench.survey import Survey

Test = dict[str, Any]
Key = TypeVar("Key")


def compare(survey: Survey, a: Predictions, b: Predictions, metric: str | None = None) -> dict[str, Any]:
    """Differences are B minus A, in every metric that both have.

    The overall test of `metric` is the planned one, so its p-value is not corrected. Holm's correction is applied to
    that metric's tests per dimension and, separately, to the overall tests of the other metrics.
    """
    first, second = on_shared_situations(survey, a, b)
    metrics = [name for name in first.scores.metrics if second.scores[name] is not None]
    if not (metric := metric or first.ranking_metric):
        raise CogbenchError(_why_no_default(survey, metrics))
    if metric not in metrics:
        raise CogbenchError(f"{metric} cannot be compared cell by cell here. Choose from: {listing(metrics)}.")
    in_dimension = {name: first.aligned.dimension == number for number, name in enumerate(survey.dimension_names)}
    overall = {name: paired_test(first, second, name) for name in metrics}
    distances = _wasserstein_by_dimension(first), _wasserstein_by_dimension(second)
    notes = [f"{name}: {note}" for name, one in {"A": first, "B": second}.items() for note in run_caveats(one.scores)]
    if (shared := first.scores["situations"]) < len(survey.situations):
        notes.append(f"The two share only {shared:,} of the task's {len(survey.situations):,} situations.")
    return {
        "metric": metric,
        "situations": shared,
        "raters": first.scores["raters"],
        "caveats": notes,
        "overall": holm({metric: overall.pop(metric)}) | holm(overall),
        "dimensions": holm({name: paired_test(first, second, metric, cells) for name, cells in in_dimension.items()}),
        "paper_t_test": {name: _papers_p(*(one[name] for one in distances)) for name in distances[0]},
    }


def _why_no_default(survey: Survey, metrics: list[str]) -> str:
    if main_metric(survey) == "brier":
        return "No cell has two raters, which a score on unordered options needs."
    return (
        "skill has no value here: no cell has two raters, or the prior already fits as well as chance allows. "
        f"Most other metrics cover only some dimensions, so choose one with --metric: {listing(metrics, 20)}."
    )


def on_shared_situations(survey: Survey, a: Predictions, b: Predictions) -> tuple[Evaluation, Evaluation]:
    shared = survey.situations.index[np.intersect1d(align(survey, a).position, align(survey, b).position)]
    if len(shared) < 2:
        raise CogbenchError(f"{a.source} and {b.source} must have two situations or more in common.")
    return Evaluation(survey, a.about(shared)), Evaluation(survey, b.about(shared))


def paired_test(first: Evaluation, second: Evaluation, metric: str, cells: Any = None) -> Test:
    """Test the difference in a metric, over all the cells or over those that the mask `cells` selects."""
    design, panels = first.design.within(cells)
    (a, a_terms), (b, b_terms) = (one.figure(metric, design, panels) for one in (first, second))
    estimate = design.estimate(b - a, b_terms - a_terms, raters=first.metrics[metric].counts_raters)
    test = {"a": defined(a), "b": defined(b)} | t_test(estimate)
    if first.metrics[metric].reciprocal and test["p"] is not None and min(a, b) > 0:
        test |= _test_of_reciprocals(design, (a, b), (a_terms, b_terms))
    return test


def t_test(estimate: Estimate) -> Test:
    """A difference with its errors, its 95% interval, and the p-value of its being 0."""
    difference, error, df, fixed = estimate
    test = {"difference": difference, "stderr": error, "df": df, "stderr_fixed_raters": fixed}
    if difference is None or error is None or df is None:
        return test | {"low": None, "high": None, "p": None}
    # Rounding in a stored copy of a run can have the same sign in every cell, and must not count as a difference.
    distance = 0 if abs(difference) < ROUNDING_NOISE else abs(difference) / error if error else np.inf
    half = margin(error, df)
    return test | {
        "low": difference - half,
        "high": difference + half,
        "p": float(2 * scipy.special.stdtr(df, -distance)),
    }


def _test_of_reciprocals(design: Design, values: tuple[float, float], terms: tuple[Floats, Floats]) -> Test:
    """The p-value and the interval, for a ratio whose divisor can be near 0. An end that is infinite is None."""
    (a, b), (a_terms, b_terms) = values, terms
    turned = t_test(design.estimate(1 / b - 1 / a, a_terms / a**2 - b_terms / b**2))
    a_margin, b_margin = (t_test(design.estimate(0, own))["high"] for own in terms)
    ends = reciprocals.difference_interval(values, (a_margin, b_margin), turned["high"] - turned["difference"])
    low, high = (end if np.isfinite(end) else None for end in ends)
    return {"low": low, "high": high, "p": turned["p"]}


def holm(tests: dict[Key, Test]) -> dict[Key, Test]:
    ranked = sorted((name for name, test in tests.items() if test["p"] is not None), key=lambda name: tests[name]["p"])
    scaled = [min(1.0, tests[name]["p"] * (len(ranked) - rank)) for rank, name in enumerate(ranked)]
    adjusted = dict(zip(ranked, np.maximum.accumulate(scaled).tolist(), strict=True))
    return {
        name: test | {"p_adjusted": adjusted.get(name), "significant": adjusted.get(name, 1) < LEVEL}
        for name, test in tests.items()
    }


def _wasserstein_by_dimension(system: Evaluation) -> dict[str, Floats]:
    return {
        name: part.per_cell["wasserstein"][part.aligned.dimension == position]
        for part in system.parts.values()
        if part.survey.is_ordered
        for position, name in enumerate(part.survey.dimension_names)
    }


def _papers_p(a: Floats, b: Floats) -> float | None:
    """Zhou et al. 2025, Table A8: one-tailed, two-sample, and so neither paired nor corrected."""
    with warnings.catch_warnings(action="ignore"):  # SciPy warns where it returns NaN.
        return defined(scipy.stats.ttest_ind(b, a, alternative="less").pvalue)
