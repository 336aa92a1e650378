"""`cramer` and `brier` in two parts: what recalibration could remove, and what would remain.

A system's *signal* is how much better its recalibrated predictions are than a constant. What remains is the prior's
score less the signal. docs/metrics.md explains the method.
"""

from typing import Literal

import numpy as np

from cogbench.arrays import Floats, Ints
from cogbench.scoring.isotonic import Isotonic
from cogbench.scoring.metrics.cramer import model_noise, priors_score, proper_score
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels, measured_once

_FOLDS = 5
# A curve does too well on the cells that it was fitted on, and too badly on others. In this mix the two about cancel.
_IN_SAMPLE = 0.3


@measured_once
def remaining(panels: Panels) -> Floats:
    aligned = panels.system.aligned
    scored = aligned.human.sum(axis=1) > 1
    # A dimension with fewer cells than folds is taken to have no signal.
    dimensions = np.flatnonzero(np.bincount(aligned.dimension, scored) >= _FOLDS)
    if not len(dimensions):
        return np.full(len(panels.cell), np.nan)
    predicted, observed, weights, noise = _rows(panels)
    # The signal is linear in the ratings, so these two give it for every changed panel too.
    level, slope = terms = np.zeros((2, *predicted.shape))
    for dimension in dimensions:
        cells = scored & (aligned.dimension == dimension)
        rows = np.flatnonzero(cells[aligned.cell])
        fold = cells.cumsum()[aligned.cell[rows]] % _FOLDS
        # Having only a few replies adds noise to the predictions, which hides that share of the signal.
        variance = panels.total(predicted[rows].var(axis=0, keepdims=True)).item()
        hidden = min(1, noise[rows].mean() / variance) if variance else 0
        # The prior is fitted on these very cells, so one cell's share of the signal is gone from its score already.
        scale = (1 + hidden) * (1 - 1 / cells.sum())
        terms[:, rows] = scale * _gain_terms(predicted[rows], observed[rows], weights[rows], fold)
    if panels.profiles:
        signal = panels.mean(lambda _, rating: level + slope * panels.shares(rating))
    else:
        signal = panels.shares(panels.human)
        signal *= slope[panels.cell]
        signal += level[panels.cell]
    return priors_score(panels) - panels.total(signal)


def _rows(panels: Panels) -> tuple[Floats, Floats, Floats, Floats]:
    """For each predicted row: the shares to recalibrate, the raters' shares, its weight, and the noise in the first."""
    system, aligned = panels.system, panels.system.aligned
    predicted = panels.shares(system.probabilities)
    if aligned.ratings is None:
        return predicted, panels.shares(aligned.human), np.ones(len(predicted)), model_noise(panels)
    # As in `cramer`, a rating meets only the other raters' predictions. Knowing who is rating is `profile_gain`'s job.
    size = aligned.human.sum(axis=1)[aligned.cell]
    others, mean = np.maximum(size - 1, 1), panels.shares(system.pooled_probabilities())[aligned.cell]
    gaps, observed = predicted - mean, panels.shares(np.eye(aligned.human.shape[1]))[aligned.ratings]
    return mean - gaps / others[:, None], observed, 1 / size, panels.total(gaps**2) * size / others**2


def _gain_terms(predicted: Floats, observed: Floats, weights: Floats, fold: Ints) -> Floats:
    """Stacked a and b, such that a + b * share is how much closer to a share the curve is than the best constant."""
    curves = Isotonic(predicted, observed)

    def fitted_on(weights: Floats) -> Floats:
        constant, curve = np.average(observed, axis=0, weights=weights), curves.fit(weights)
        return np.stack([constant**2 - curve**2, 2 * (curve - constant)])

    held_out = sum(fitted_on(weights * (fold != one)) * (fold == one)[:, None] for one in range(_FOLDS))
    return _IN_SAMPLE * fitted_on(weights) + (1 - _IN_SAMPLE) * held_out


def _parts(score: str, options: Literal["ordered", "unordered"]) -> list[Metric]:
    parts = {
        "removable": (
            f"The part of {score} that recalibrating each dimension could remove: bias, and being too sure or unsure.",
            lambda panels: proper_score(panels) - remaining(panels),
        ),
        "remaining": (
            f"The part of {score} that recalibrating each dimension would leave. Without signal, it is the prior's.",
            remaining,
        ),
    }
    return [
        Metric(f"{score}_{part}", *own, options=options, pooled=options == "unordered", fewest_raters=2, fitted=True)
        for part, own in parts.items()
    ]


METRICS = [*_parts("cramer", "ordered"), *_parts("brier", "unordered")]
