"""Is one system really better than another? Paired tests, clustered by situation."""

import warnings
from typing import Any

import numpy as np
from scipy import stats

from cogbench.errors import CogbenchError, listing
from cogbench.predictions import Predictions
from cogbench.scoring.alignment import align
from cogbench.scoring.cell_scores import CELL_METRICS
from cogbench.scoring.draws import Floats, Ints
from cogbench.scoring.labels import defined
from cogbench.scoring.summary import Evaluation, clustered_mean, reply_caveats
from cogbench.survey import Survey

LEVEL = 0.05
Test = dict[str, Any]


def compare(survey: Survey, a: Predictions, b: Predictions, metric: str | None = None) -> dict[str, Any]:
    """Differences are B minus A, so below 0 means that B is better.

    The test of `metric` over all cells was chosen beforehand, and stands alone. Its tests per dimension are one family
    for Holm's correction, and the other metrics are another.
    """
    shared = survey.situations.index[np.intersect1d(align(survey, a).position, align(survey, b).position)]
    if len(shared) < 2:
        raise CogbenchError(f"{a.source} and {b.source} must have two situations or more in common.")
    first, second = (Evaluation(survey, one.about(shared)) for one in (a, b))
    metrics = [name for name in CELL_METRICS if not np.isnan(first.per_cell[name]).all()]
    if (metric := metric or metrics[0]) not in metrics:
        raise CogbenchError(f"{metric} cannot be compared cell by cell here. Choose from: {listing(metrics)}.")
    situation, dimension = first.aligned.situation, first.aligned.dimension
    in_dimension = {name: dimension == position for position, name in enumerate(survey.dimension_names)}

    def tested(name: str, cells: Any = slice(None)) -> Test:
        return paired_test(first.per_cell[name][cells], second.per_cell[name][cells], situation[cells])

    distances = first.per_cell["wasserstein"], second.per_cell["wasserstein"]
    return {
        "metric": metric,
        "situations": len(shared),
        "caveats": [f"{name}: {note}" for name, one in {"A": first, "B": second}.items() for note in _caveats(one)],
        "overall": holm({metric: tested(metric)}) | holm({name: tested(name) for name in metrics if name != metric}),
        "dimensions": holm({name: tested(metric, cells) for name, cells in in_dimension.items()}),
        "paper_t_test": {name: _papers_p(*(one[cells] for one in distances)) for name, cells in in_dimension.items()},
    }


def paired_test(a: Floats, b: Floats, situation: Ints) -> Test:
    difference, error = clustered_mean(b - a, situation)
    test: Test = {"a": clustered_mean(a, situation)[0], "b": clustered_mean(b, situation)[0]}
    test |= {"difference": difference, "stderr": error, "low": None, "high": None, "p": None}
    if difference is None or error is None:
        return test
    student = stats.t(len(np.unique(situation[~np.isnan(a)])) - 1)
    margin = float(student.isf(LEVEL / 2)) * error
    # A copy of a run differs from it by rounding alone, which may well have one sign throughout.
    p = 1.0 if abs(difference) < 1e-7 else float(2 * student.sf(abs(difference) / error)) if error else 0.0
    return test | {"low": difference - margin, "high": difference + margin, "p": p}


def holm(tests: dict[str, Test]) -> dict[str, Test]:
    ranked = sorted((name for name, test in tests.items() if test["p"] is not None), key=lambda name: tests[name]["p"])
    scaled = [min(1.0, tests[name]["p"] * (len(ranked) - rank)) for rank, name in enumerate(ranked)]
    adjusted = dict(zip(ranked, np.maximum.accumulate(scaled).tolist(), strict=True))
    return {
        name: test | {"p_adjusted": adjusted.get(name), "significant": adjusted.get(name, 1) < LEVEL}
        for name, test in tests.items()
    }


def _caveats(system: Evaluation) -> list[str]:
    notes = reply_caveats(system.failed_cells, system.valid_rate[0])
    if "calibration" in system.aligned.predictions.provenance:
        notes.append("It is calibrated, so it has learnt from the raters. That is a track of its own.")
    return notes


def _papers_p(a: Floats, b: Floats) -> float | None:
    """Zhou et al. 2025, Table A8: one-tailed, two-sample, and so neither paired nor corrected."""
    with warnings.catch_warnings(action="ignore"):  # SciPy warns where it returns NaN.
        return defined(stats.ttest_ind(b, a, alternative="less").pvalue)
