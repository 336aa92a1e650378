"""Calibration for each rater: from a run, and how a rater answered other situations, to that rater's distribution."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from cogbench.analysis.calibration import FOLDS, Calibrator, Units, calibrated_run, unit_losses
from cogbench.analysis.regression import fit_weights, log_probabilities
from cogbench.arrays import Floats, Ints
from cogbench.files import json_hash
from cogbench.predictions import Predictions
from cogbench.survey import MISSING, Survey
from cogbench.tables.values import letters_of

PENALTIES = (100.0, 10.0, 1.0, 0.1)
# A short history says little, so each is averaged with this many responses that were just as expected.
_NEUTRAL_RESPONSES = 2

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class _Responses:
    """The responses to a run's situations.

    Attributes:
        chosen: shape (dimensions, points, responses); 1 at each rating that was given.
        rater, text: a number for each rater, and for each set of equal texts.
    """

    survey: Survey
    chosen: Floats
    rater: Ints
    text: Ints

    def features(self, expected: Floats, known: Mask) -> Floats:
        """An intercept, the `expected` shares, and how much more often than expected the rater chose each option.

        That is counted in their `known` responses to other texts: on this dimension, and on all with its options.
        """
        rated = self.chosen.sum(axis=1, keepdims=True) * known
        residuals, counts = self._on_other_texts((self.chosen - expected) * rated), self._on_other_texts(rated)
        own, pooled = residuals / (counts + _NEUTRAL_RESPONSES), np.empty_like(residuals)
        for alike in self.survey.part_dimensions.values():
            pooled[alike] = residuals[alike].mean(axis=0) / (counts[alike].mean(axis=0) + _NEUTRAL_RESPONSES)
        return np.concatenate([np.ones_like(rated), expected, own, pooled], axis=1)

    def _on_other_texts(self, values: Floats) -> Floats:
        """For each response, the sum over its rater's responses to other texts. The last axis is the responses."""
        table = pd.DataFrame(values.reshape(-1, len(self.rater)).T)
        on_all, on_this = (table.groupby(keys).transform("sum") for keys in ([self.rater], [self.rater, self.text]))
        return (on_all - on_this).to_numpy().T.reshape(values.shape)


def personalised(survey: Survey, predictions: Predictions, task: str) -> Predictions:
    """A calibrated row for each rating. No rating of a text, or of an equal one, reaches that text's rows."""
    survey.require_histories("--history")
    calibrator = Calibrator.fit(survey, predictions, task)
    units = Units.of(survey, predictions, survey.dimension_names, survey.scale.size)
    given = survey.responses[survey.responses["situation"].isin(units.situation)]
    situation, points = given["situation"].to_numpy(), survey.points[given.index]
    unit = np.searchsorted(np.unique(units.aligned.unit), given.index if predictions.per_rater else situation)
    responses = _Responses(
        survey,
        chosen=(points.T[:, None] == np.arange(survey.scale.size)[:, None]).astype(float),
        rater=pd.factorize(given["rater"])[0],
        text=pd.factorize(survey.situations["text"].map(letters_of))[0][situation],
    )

    inputs, fold = calibrator.features_of(survey, units, survey.dimensions), calibrator.folds_of(survey)[situation]
    personal, penalties, fitted = np.empty_like(responses.chosen), [], []
    with threadpool_limits(1):
        for number in range(FOLDS):
            # Even the expected ratings of the other folds come from the weights that never saw this one.
            base = log_probabilities(inputs, np.array(calibrator.weights[number]), survey.offered)[..., unit]
            own = fold == number
            penalty, weights = _fit(responses, base, training=~own, validating=fold == (number + 1) % FOLDS)
            features = responses.features(np.exp(base), known=np.ones_like(own))[..., own]
            personal[..., own] = np.exp(log_probabilities(features, weights, survey.offered, base[..., own]))
            penalties.append(penalty)
            fitted.append(weights.tolist())

    response, dimension = np.nonzero(points != MISSING)
    run = _with_a_row_each(units, unit[response], dimension, given["rater"].to_numpy()[response])
    record = {"fitted_on": calibrator.fitted_on, "history": True, "penalties": penalties, "sha256": json_hash(fitted)}
    return calibrated_run(survey, run, personal[dimension, :, response], record)


def _fit(responses: _Responses, base: Floats, training: Mask, validating: Mask) -> tuple[float, Floats]:
    """The penalty, and the weights of what a history adds to the `base` log-probabilities.

    The histories that are learnt from hold only `training` responses. Otherwise the weights would hold the others too.
    """
    survey, features = responses.survey, responses.features(np.exp(base), known=training)

    def fit(kept: Mask, penalty: float, start: Floats | None) -> Floats:
        inputs, counts, offset = (one.compress(kept, axis=2) for one in (features, responses.chosen, base))
        return fit_weights(inputs, counts, survey.offered, penalty, start, offset)

    trials, weights = [], None
    for penalty in PENALTIES:
        weights = fit(training & ~validating, penalty, weights)
        logs = log_probabilities(features[..., validating], weights, survey.offered, base[..., validating])
        trials.append((unit_losses(survey, logs, responses.chosen[..., validating]).sum(), penalty, weights))
    _, penalty, weights = min(trials, key=lambda trial: trial[0])
    return penalty, fit(training, penalty, weights)


def _with_a_row_each(units: Units, unit: Ints, dimension: Ints, raters: NDArray[np.object_]) -> Predictions:
    """The run, with its row for each of these units and dimensions, under these raters' names."""
    row_of = np.zeros(units.counts.shape[::2], dtype=int)
    row_of[units.row_dimension, units.row_unit] = np.arange(len(units.row_unit))
    run = units.aligned.predictions.take(row_of[dimension, unit])
    rows = run.rows.drop(columns="rater", errors="ignore").set_axis(pd.RangeIndex(1, len(raters) + 1))
    rows.insert(2, "rater", raters)
    return replace(run, rows=rows)
