"""A task's scores, with standard errors clustered by situation."""

from functools import cached_property
from typing import Any

import numpy as np

from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.scoring import proper_metrics
from cogbench.scoring.alignment import Aligned, align
from cogbench.scoring.baselines import prior
from cogbench.scoring.cell_scores import PANEL_METRICS, CellScores
from cogbench.scoring.draws import Floats, Ints
from cogbench.scoring.labels import Estimate, label_scores
from cogbench.scoring.panel_metrics import moments
from cogbench.survey import MISSING, Survey

Scores = dict[str, Any]

TUNED_METRICS = tuple(f"{name}_tuned" for name in PANEL_METRICS)
HIGHER_IS_BETTER = dict.fromkeys((*PANEL_METRICS, *TUNED_METRICS, "cramer"), False) | dict.fromkeys(
    ("skill", "profile_gain", "valid_rate"), True
)
TEMPERATURES = np.arange(7) * 0.25
FOLDS = 5
NO_VALID_REPLY_HINT = (
    "If the model reasons before it answers, give it room: --gen_kwargs max_gen_toks=4096. "
    "If it ignores the format, use the exact method, or --gen_kwargs prefill=true (not on a chat API)."
)
_ROUNDING_NOISE = 1e-12


class Evaluation:
    """One system on one survey, cell by cell."""

    def __init__(self, survey: Survey, predictions: Predictions) -> None:
        self.survey, self.aligned = survey, align(survey, predictions)
        self.cells = CellScores(self.aligned, 1.0 if predictions.temperature is None else predictions.temperature)
        if self.cells.failed_rows.all():
            raise CogbenchError(
                f"No cell of {predictions.source} has a valid reply, so there is nothing to score. "
                + NO_VALID_REPLY_HINT
            )

    @cached_property
    def per_cell(self) -> dict[str, Floats]:
        return self.cells.metrics()

    @property
    def failed_cells(self) -> int:
        return len(np.unique(self.aligned.cell[self.cells.failed_rows]))

    @property
    def valid_rate(self) -> Estimate:
        if "valid" not in (rows := self.aligned.predictions.rows):
            return None, None
        valid, asked = rows[["valid", "asked"]].to_numpy(float).T
        return clustered_ratio(valid, asked, self.aligned.situation[self.aligned.cell])

    @cached_property
    def scores(self) -> Scores:
        """One flat dictionary: each metric, its `_stderr`, and details. What is undefined is None."""
        survey, aligned, cells = self.survey, self.aligned, self.cells
        predictions, situation = aligned.predictions, aligned.situation
        estimates = {name: clustered_mean(self.per_cell[name], situation) for name in PANEL_METRICS}
        estimates |= dict.fromkeys(TUNED_METRICS, (None, None))
        if (temperatures := _tuned_temperatures(aligned)) is not None:
            tuned = CellScores(aligned, temperatures[situation % FOLDS]).metrics()
            estimates |= {f"{name}_tuned": clustered_mean(tuned[name], situation) for name in PANEL_METRICS}
        estimates["cramer"] = clustered_mean(self.per_cell["cramer"], situation)
        ignoring_text = proper_metrics.cramer(prior(survey)[aligned.dimension], aligned.human)
        ratio, error = clustered_ratio(self.per_cell["cramer"], ignoring_text, situation)
        estimates["skill"] = (None if ratio is None else 1 - ratio, error)
        if predictions.per_rater:
            estimates["profile_gain"] = clustered_mean(cells.profile_gain(), situation)
        estimates["valid_rate"] = self.valid_rate
        scores = flattened(estimates | label_scores(survey, aligned, cells))
        scores["tuned_temperature"] = None if temperatures is None else float(np.median(temperatures))
        scores |= _details(aligned, cells, self.failed_cells)
        if survey.scale.size == 2:
            scores["tied_cells"] = int(np.sum(survey.majority[aligned.position, aligned.dimension] == MISSING))
        return scores | {"partial": scores["situations"] < len(survey.situations)}


def score(survey: Survey, predictions: Predictions) -> Scores:
    return Evaluation(survey, predictions).scores


def flattened(estimates: dict[str, Estimate]) -> Scores:
    return {
        key: value
        for name, pair in estimates.items()
        for key, value in zip((name, f"{name}_stderr"), pair, strict=True)
    }


def reply_caveats(failed_cells: int, rate: float | None) -> list[str]:
    notes = {
        f"{failed_cells:,} cells lack a valid reply, and are scored as uniform.": failed_cells,
        "The model rarely answers in the format (valid_rate), so the scores say little about it.": rate and rate < 0.1,
    }
    return [note for note in notes if notes[note]]


def caveats(scores: Scores) -> list[str]:
    """What a reader of these scores should know."""
    notes = {
        f"On {scores.get('tied_cells', 0):,} cells the raters tie, so precision, recall and F1 leave them out.": (
            scores.get("tied_cells")
        ),
        "cramer and skill are undefined: no cell has two raters.": scores["cramer"] is None,
        "skill is undefined: on these cells, ignoring the text is already perfect within the noise.": (
            scores["cramer"] is not None and scores["skill"] is None
        ),
    }
    return reply_caveats(scores["failed_cells"], scores["valid_rate"]) + [note for note in notes if notes[note]]


def clustered_mean(values: Floats, cluster: Ints) -> Estimate:
    return clustered_ratio(values, np.ones_like(values), cluster)


def clustered_ratio(top: Floats, bottom: Floats, cluster: Ints) -> Estimate:
    """sum(top) / sum(bottom) where `top` is not NaN, and its cluster-robust standard error (delta method)."""
    defined = ~np.isnan(top)
    top, bottom = top[defined], bottom[defined]
    if bottom.sum() <= _ROUNDING_NOISE:
        return None, None
    ratio = float(top.sum() / bottom.sum())
    residuals = np.bincount(np.unique(cluster[defined], return_inverse=True)[1], top - ratio * bottom)
    if len(residuals) < 2:
        return ratio, None
    return ratio, float(np.sqrt(len(residuals) * residuals.var(ddof=1)) / bottom.sum())


def _tuned_temperatures(aligned: Aligned) -> Floats | None:
    """For each fold, the temperature with the best wasserstein on the other folds."""
    if aligned.predictions.temperature is None or aligned.situation.max() + 1 < FOLDS:
        return None
    fold = aligned.situation % FOLDS
    totals = np.array([np.bincount(fold, CellScores(aligned, value).wasserstein()) for value in TEMPERATURES])
    elsewhere = totals.sum(axis=1, keepdims=True) - totals
    return TEMPERATURES[elsewhere.round(9).argmin(axis=0)]


def _details(aligned: Aligned, cells: CellScores, failed_cells: int) -> Scores:
    predicted, human = cells.pooled_probabilities(), aligned.human
    points, raters = np.arange(human.shape[1]), human.sum(axis=1)
    predicted_variance = moments(predicted @ points, predicted @ points**2, 1)[1][raters > 1]
    human_variance = moments(human @ points, human @ points**2, raters)[1][raters > 1]
    varies = len(human_variance) > 1 and min(np.ptp(predicted_variance), np.ptp(human_variance)) > _ROUNDING_NOISE
    return {
        "wasserstein_direct": float(abs(proper_metrics.cdf(predicted) - proper_metrics.cdf(human)).sum(axis=1).mean()),
        "var_correlation": float(np.corrcoef(predicted_variance, human_variance)[0, 1]) if varies else None,
        "failed_cells": failed_cells,
        "short_cells": int(((cells.samples > 0) & (cells.samples < raters)).sum()),
        "cells": len(human),
        "situations": int(aligned.situation.max()) + 1,
    }
