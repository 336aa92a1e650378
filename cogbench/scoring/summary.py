"""A task's scores: every metric of the registry, the hard labels' scores, and details."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogbench.arrays import Floats, Ints
from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.scoring.alignment import align
from cogbench.scoring.cell_scores import CellScores
from cogbench.scoring.hard_labels import label_scores, two_point_dimensions
from cogbench.scoring.metrics import METRICS, RunKind, metrics_for, ranking_metric
from cogbench.scoring.panel_metrics import cdf, mean_and_variance
from cogbench.scoring.panels import Panels
from cogbench.scoring.scores import Scores
from cogbench.scoring.uncertainty import Design, Estimate, flattened
from cogbench.survey import MISSING, Survey
from cogbench.tracks import has_history, is_few_shot, shows_task_ratings

TEMPERATURES = np.arange(7) * 0.25
FOLDS = 5
NO_VALID_REPLY_HINT = (
    "If the model reasons before it answers, give it room: --gen_kwargs max_gen_toks=4096. "
    "If it ignores the format, use the exact method, or --gen_kwargs prefill=true (not on a chat API)."
)
_LEAST_SPREAD = 1e-12
_SCALE_DETAILS = ("tuned_temperature", "wasserstein_direct", "var_correlation")


class Evaluation:
    """One system on one survey, cell by cell. If the dimensions' options differ, its `parts` do the measuring.

    With `only`, the name of a metric in the registry, no time is spent on the others.
    """

    def __init__(
        self, survey: Survey, predictions: Predictions, *, is_part: bool = False, only: str | None = None
    ) -> None:
        self.survey, self.aligned = survey, align(survey, predictions)
        self.cells = CellScores(self.aligned, 1.0 if predictions.temperature is None else predictions.temperature)
        if self.cells.failed_rows.all() and not is_part:
            raise CogbenchError(
                f"No cell of {predictions.source} has a valid reply, so there is nothing to score. "
                + NO_VALID_REPLY_HINT
            )
        self.design = Design.of(survey, self.aligned)
        has_temperature = predictions.temperature is not None
        # A fold's temperature is chosen on the other folds, whose prompts would have shown its ratings.
        self._tuning_would_leak = has_temperature and shows_task_ratings(predictions.provenance)
        tunable = has_temperature and not self._tuning_would_leak and self.aligned.situation.max() + 1 >= FOLDS
        metrics = metrics_for(RunKind(survey, predictions.per_rater, tunable))
        self.metrics, self._only = {key: one for key, one in metrics.items() if only in (None, one.name)}, only
        self._tunable = any(metric.tuned for metric in self.metrics.values())

    @property
    def parts(self) -> dict[str, "Evaluation"]:
        """The system on each of the survey's parts that it has a cell of."""
        return self._parts if len(self.survey.parts) > 1 else dict.fromkeys(self.survey.parts, self)

    @cached_property
    def _parts(self) -> dict[str, "Evaluation"]:
        run, parts = self.aligned.predictions.tied_to(self.survey), self.survey.parts.items()
        rated = {name: part for name, part in parts if self.cells_of(name).any()}
        return {name: Evaluation(part, run, is_part=True, only=self._only) for name, part in rated.items()}

    def cells_of(self, part: str) -> NDArray[np.bool_]:
        return np.isin(self.aligned.dimension, self.survey.part_dimensions[part])

    @cached_property
    def measured(self) -> dict[str, tuple[Floats, Floats]]:
        """Each metric's `per_cell` and `second`, on the design's panels."""
        if len(self.survey.parts) > 1:
            return self._measured_by_parts()
        # The tuned metrics are fewer, so measuring them first keeps the peak of memory lower.
        measured = (self._measure(tuned=True) if self._tunable else {}) | self._measure(tuned=False)
        return {name: measured[name] for name in self.metrics}

    @property
    def per_cell(self) -> dict[str, Floats]:
        return {name: values[: len(self.aligned.human)] for name, (values, _) in self.measured.items()}

    def estimates(self, cells: Any = None) -> dict[str, Estimate]:
        """Each metric over all the cells, or over those that a mask selects."""
        design, panels = self.design.within(cells)
        return {
            name: design.estimate(*self.figure(name, design, panels), raters=metric.counts_raters)
            for name, metric in self.metrics.items()
        }

    def figure(self, name: str, design: Design, panels: Ints | slice) -> tuple[float, Floats]:
        """A metric's score and the terms of its error, on the part of the design that `Design.within` gives."""
        per_cell, second = self.measured[name]
        return self.metrics[name].combined(design, per_cell[panels], second[panels])

    @cached_property
    def scores(self) -> Scores:
        """One flat dictionary: each metric with its errors, and details. What is undefined is None."""
        survey, aligned = self.survey, self.aligned
        possible = [*METRICS, *metrics_for(RunKind(survey, profiles=True, tunable=True))]
        estimates = dict.fromkeys(possible, Estimate()) | self.estimates() | label_scores(survey, aligned, self.cells)
        scores = flattened(estimates) | self._details()
        if binary := two_point_dimensions(survey):
            tied = survey.majority[aligned.position, aligned.dimension] == MISSING
            scores["tied_cells"] = int(np.sum(tied & np.isin(aligned.dimension, binary)))
        return Scores(scores, partial=scores["situations"] < len(survey.situations))

    @property
    def ranking_metric(self) -> str | None:
        return ranking_metric(self.survey, self.scores)

    @cached_property
    def _temperatures(self) -> Floats:
        """For each fold, the temperature with the best wasserstein on the other folds."""
        aligned = self.aligned
        distances = (Panels(self.survey, CellScores(aligned, value)).wasserstein() for value in TEMPERATURES)
        totals = np.array([np.bincount(aligned.situation % FOLDS, one) for one in distances])
        elsewhere = totals.sum(axis=1, keepdims=True) - totals
        return TEMPERATURES[elsewhere.round(9).argmin(axis=0)]

    def _measure(self, *, tuned: bool) -> dict[str, tuple[Floats, Floats]]:
        cells = CellScores(self.aligned, self._temperatures[self.aligned.situation % FOLDS]) if tuned else self.cells
        panels, ones = Panels(self.survey, cells, self.design), np.broadcast_to(1.0, len(self.design.panel_cell))
        metrics = {name: one for name, one in self.metrics.items() if one.tuned == tuned}
        seconds = {name: panels.measure(one.second) for name, one in metrics.items() if one.second}
        return {
            name: (panels.measure(one.per_cell, one.fewest_raters), seconds.get(name, ones))
            for name, one in metrics.items()
        }

    def _measured_by_parts(self) -> dict[str, tuple[Floats, Floats]]:
        """Each part's values at its own panels. A metric is NaN at those of the parts that it does not cover."""
        ones = np.broadcast_to(1.0, len(self.design.panel_cell))
        measured = {key: (ones * np.nan, ones.copy() if one.second else ones) for key, one in self.metrics.items()}
        for name, part in self.parts.items():
            _, panels = self.design.within(self.cells_of(name))
            for metric in part.metrics.values():
                for whole, own in zip(measured[metric.key(self.survey, name)], part.measured[metric.name], strict=True):
                    if whole is not ones:
                        whole[panels] = own
        return measured

    def scale_details(self) -> dict[str, float | None]:
        """The details that need an ordered scale. With several, each has its own."""
        if not self.survey.is_one_scale:
            return dict.fromkeys(_SCALE_DETAILS) | {
                f"{key}_{name}": value
                for name, part in self.parts.items()
                if part.survey.is_one_scale
                for key, value in part.scale_details().items()
            }
        predicted, human = self.cells.pooled_probabilities(), self.aligned.human
        raters = human.sum(axis=1)
        variances = np.stack([mean_and_variance(one)[raters > 1, 1] for one in (predicted, human)])
        varies = variances.shape[1] > 1 and np.ptp(variances, axis=1).min() > _LEAST_SPREAD
        return {
            "tuned_temperature": float(np.median(self._temperatures)) if self._tunable else None,
            "wasserstein_direct": float(abs(cdf(predicted) - cdf(human)).sum(axis=1).mean()),
            "var_correlation": float(np.corrcoef(variances)[0, 1]) if varies else None,
        }

    def _details(self) -> dict[str, Any]:
        aligned, cells, provenance = self.aligned, self.cells, self.aligned.predictions.provenance
        raters = aligned.human.sum(axis=1)
        return self.scale_details() | {
            "failed_cells": len(np.unique(aligned.cell[cells.failed_rows])),
            "short_cells": int(((cells.samples > 0) & (cells.samples < raters)).sum()),
            "cells": len(raters),
            "situations": int(aligned.situation.max()) + 1,
            "raters": len(np.unique(self.design.rater[self.design.response])) or None,
            "texts_seen_in_training": int(provenance.get("texts_seen_in_training") or 0),
            "calibrated": "calibration" in provenance,
            "few_shot": is_few_shot(provenance),
            "history": has_history(provenance),
            "tuning_would_leak": self._tuning_would_leak,
        }


def score(survey: Survey, predictions: Predictions) -> Scores:
    return Evaluation(survey, predictions).scores
