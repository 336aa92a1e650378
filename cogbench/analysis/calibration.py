"""Post-hoc calibration: from a system's predictions on all dimensions to the raters' distribution on each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveFloat, model_validator
from threadpoolctl import threadpool_limits

from cogbench.analysis.regression import Offered, fit_weights, log_probabilities
from cogbench.arrays import Floats, Ints
from cogbench.errors import CogbenchError, listing
from cogbench.files import json_hash, read_versioned, write_text
from cogbench.predictions import NOISE_COLUMN, Predictions, resized
from cogbench.scoring.alignment import Aligned, align_asked
from cogbench.scoring.cell_scores import CellScores
from cogbench.scoring.ranked_probability import proper_scores
from cogbench.scoring.ties import check_made_for
from cogbench.survey import Dimension, Scale, Survey
from cogbench.tables.values import letters_of, text_key
from cogbench.tracks import shows_task_ratings

FORMAT_VERSION = 2

# These are used only in fitting. A saved calibrator holds everything that is needed to apply it.
FOLDS = 5
PENALTIES = (1e6, 1e4, 3e3, 1e3, 300.0, 100.0, 30.0, 10.0)
_SMALLEST_PROBABILITY = 1e-4
# A dimension's own prediction says the most about it. At three times the scale, it has a ninth of the penalty.
_OWN_SCALE = 3


@dataclass(frozen=True)
class Units:
    """Arrays of shape (dimensions, points, units), where a unit is a situation or, with profiles, a response."""

    aligned: Aligned
    row_dimension: Ints
    row_unit: Ints
    situation: Ints
    probabilities: Floats
    counts: Floats

    @classmethod
    def of(cls, survey: Survey, predictions: Predictions, dimensions: list[str], points: int) -> Self:
        if "calibration" in predictions.provenance:
            raise CogbenchError(f"{predictions.source} is calibrated already. Give the run that it was made from.")
        aligned = align_asked(survey, predictions)
        _, first, unit = np.unique(aligned.unit, return_index=True, return_inverse=True)
        dimension = pd.Index(dimensions).get_indexer(pd.Index(aligned.predictions.rows["dimension"]))
        probabilities = np.full((len(dimensions), points, len(first)), np.nan)
        counts = np.zeros_like(probabilities)
        probabilities[dimension, :, unit] = resized(CellScores(aligned).probabilities, points)
        rated = aligned.human if aligned.ratings is None else np.eye(points)[aligned.ratings]
        counts[dimension, :, unit] = resized(rated.astype(float), points)
        return cls(aligned, dimension, unit, aligned.position[aligned.cell[first]], probabilities, counts)

    def inputs(self, smallest_probability: float, ordered: NDArray[np.bool_]) -> Floats:
        """Shape (dimensions, points + 1, units): the log-probabilities, and then the mean. NaN where not predicted."""
        means = np.arange(self.counts.shape[1]) @ self.probabilities
        means[~ordered] *= 0
        return np.concatenate([np.log(self.probabilities + smallest_probability), means[:, None]], axis=1)


class Calibrator(BaseModel):
    """A fitted calibration, which can be saved and applied to other runs.

    `weights` has one set for each fold, fitted without that fold, and a last set that is fitted on all the data. A
    situation from the fitting data is recognised by its text or id, and gets the set that never saw its ratings.
    `questions` holds what each dimension asked. It is empty for format 1, which did not store that.
    """

    format_version: int = FORMAT_VERSION
    fitted_on: dict[str, Any]
    scale: Scale
    dimensions: list[str]
    questions: list[Dimension]
    smallest_probability: PositiveFloat
    own_scale: PositiveFloat
    centers: list[list[float]]
    spreads: list[list[float]]
    mean_products: list[list[float]]
    fold_of_text: dict[str, int]
    fold_of_id: dict[str, int]
    penalties: list[float]
    weights: list[list[list[list[float]]]]

    @property
    def folds(self) -> int:
        return len(self.weights) - 1

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        if stored.get("format_version") != 1:
            return stored
        return stored | {"format_version": 2, "questions": [], "smallest_probability": 1e-4, "own_scale": 3}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        dimensions, points = len(self.dimensions), self.scale.size
        if (
            np.shape(self.weights)[1:] != (dimensions, points, 1 + points + dimensions)
            or {np.shape(self.centers), np.shape(self.spreads)} != {(dimensions, points + 1)}
            or np.shape(self.mean_products) != (dimensions, dimensions)
            or len(self.penalties) != len(self.weights)
            or not {*self.fold_of_text.values(), *self.fold_of_id.values()} <= set(range(self.folds))
        ):
            raise ValueError
        return self

    @classmethod
    def fit(cls, survey: Survey, predictions: Predictions, task: str) -> Self:
        survey.require_ratings()
        if shows_task_ratings(predictions.provenance):
            raise CogbenchError(
                f"The prompts of {predictions.source} may show other situations' ratings, so each fold's ratings would "
                "reach its own weights. Calibrate a zero-shot run or, if the examples are from `examples.task`, give "
                "the Predictions of the rated task. A table does not say where its examples are from."
            )
        units = Units.of(survey, predictions, survey.dimension_names, survey.scale.size)
        ordered = np.array([dimension.ordered for dimension in survey.dimensions])
        keys = survey.situations["text"].map(_text_hash).iloc[np.unique(units.situation)]
        if keys.nunique() < 2 * FOLDS:
            raise CogbenchError(f"Calibration needs {2 * FOLDS} different situations, and there are {keys.nunique()}.")
        folds = pd.Series(pd.factorize(keys)[0] % FOLDS, keys.index)
        inputs = np.ma.masked_invalid(units.inputs(_SMALLEST_PROBABILITY, ordered))
        centers, spreads = inputs.mean(axis=2).filled(0), inputs.std(axis=2).filled(0)
        spreads[spreads < 1e-6] = 1
        standard = ((inputs - centers[..., None]) / spreads[..., None]).filled(0)
        fold = folds[survey.situations.index[units.situation]].to_numpy()
        # The products are small, and NumPy's and SciPy's threads would take the cores from each other.
        with threadpool_limits(1):
            penalties, weights = _cross_fitted(_features(standard, _OWN_SCALE), units.counts, fold, survey)
        return cls(
            fitted_on={"task": task, "model": predictions.provenance.get("model"), "data_sha256": survey.fingerprint},
            scale=survey.scale,
            dimensions=survey.dimension_names,
            questions=list(survey.dimensions),
            smallest_probability=_SMALLEST_PROBABILITY,
            own_scale=_OWN_SCALE,
            centers=centers.tolist(),
            spreads=spreads.tolist(),
            mean_products=(standard[:, -1] @ standard[:, -1].T / len(fold)).tolist(),
            fold_of_text=dict(zip(keys, folds, strict=True)),
            fold_of_id=dict(zip(keys.index, folds, strict=True)),
            penalties=penalties,
            weights=[one.tolist() for one in weights],
        )

    def check(self, survey: Survey, *, reworded: bool = False) -> Sequence[Dimension]:
        """Refuse a survey with other questions, and return the calibrator's own. `reworded` accepts other words."""
        asked = check_made_for(survey, self.scale, self.dimensions, self.questions, "The calibrator", reworded=reworded)
        if unknown := [name for name in survey.dimension_names if name not in self.dimensions]:
            raise CogbenchError(f"The calibrator has no {listing(unknown)}. Fit one on this task.")
        return asked

    def apply(self, survey: Survey, predictions: Predictions, *, reworded: bool = False) -> Predictions:
        """The survey needs no ratings."""
        asked = self.check(survey, reworded=reworded)
        units = Units.of(survey, predictions, self.dimensions, self.scale.size)
        offered = np.arange(self.scale.size) < [[len(one.options)] for one in asked]
        features, calibrated = self.features_of(survey, units, asked), np.empty_like(units.counts)
        fold = self.folds_of(survey)[units.situation]
        for number, weights in enumerate(self.weights):
            own = fold == number
            calibrated[..., own] = np.exp(log_probabilities(features[..., own], np.array(weights), offered))
        values = calibrated[units.row_dimension, : survey.scale.size, units.row_unit]
        record = {"fitted_on": self.fitted_on, "penalties": self.penalties, "sha256": json_hash(self.weights)}
        return calibrated_run(survey, units.aligned.predictions, values, record)

    def features_of(self, survey: Survey, units: Units, asked: Sequence[Dimension]) -> Floats:
        """What the weights apply to. `asked` are the calibrator's own dimensions."""
        inputs = units.inputs(self.smallest_probability, np.array([one.ordered for one in asked]))
        standard = np.nan_to_num((inputs - np.array(self.centers)[..., None]) / np.array(self.spreads)[..., None])
        # A dimension that this task lacks gets the mean that the others imply.
        has, products = np.isin(self.dimensions, survey.dimension_names), np.array(self.mean_products)
        implied = products[~has][:, has] @ np.linalg.pinv(products[has][:, has], rcond=1e-4, hermitian=True)
        standard[~has, -1] = implied @ standard[has, -1]
        return _features(standard, self.own_scale)

    def folds_of(self, survey: Survey) -> Ints:
        """For each situation, the position in `weights` of a set that never saw its ratings."""
        texts = survey.situations["text"]
        # Release 0.2.0 hashed each text with its punctuation.
        by_text = texts.map(_text_hash).map(self.fold_of_text).fillna(texts.map(text_key).map(self.fold_of_text))
        by_id = survey.situations.index.to_series().map(self.fold_of_id)
        return np.asarray(by_text.fillna(by_id).fillna(self.folds), dtype=np.int64)

    def save(self, path: str | Path) -> None:
        write_text(Path(path), self.model_dump_json())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return read_versioned(Path(path), FORMAT_VERSION, cls.model_validate, "`--save-calibrator` writes one.")


def calibrated_run(survey: Survey, run: Predictions, values: Floats, record: dict[str, Any]) -> Predictions:
    """The run with these values, and with the `record` of its calibration."""
    return replace(
        run,
        rows=run.rows.drop(columns=NOISE_COLUMN, errors="ignore"),  # It is of the values before calibration.
        # A cell without a valid reply stays one, so that it is still counted.
        values=values * (run.values.sum(axis=1, keepdims=True) > 0),
        kind="probabilities",
        temperature=None,
        provenance=run.provenance | {"calibration": record},
    ).tied_to(survey)


def unit_losses(survey: Survey, logs: Floats, counts: Floats) -> Floats:
    """Each unit's proper score, summed over its ratings. Both arrays have the shape (dimensions, points, units)."""
    sizes = survey.offered.sum(axis=1)[:, None, None]
    ordered = np.array([dimension.ordered for dimension in survey.dimensions])[:, None, None]
    return np.asarray((proper_scores(np.exp(logs).mT, sizes, ordered).mT * counts).sum(axis=(0, 1)))


def _text_hash(text: str) -> str:
    """Copies of a text share it. A saved calibrator holds it in place of the text."""
    return text_key(letters_of(text))


def _features(standard: Floats, own_scale: float) -> Floats:
    """For each dimension: an intercept, its own log-probabilities, and every dimension's mean."""
    dimensions, _, units = standard.shape
    means = standard[:, -1] * np.where(np.eye(dimensions), own_scale, 1)[..., None]
    return np.concatenate([np.ones((dimensions, 1, units)), own_scale * standard[:, :-1], means], axis=1)


def _cross_fitted(features: Floats, counts: Floats, fold: Ints, survey: Survey) -> tuple[list[float], list[Floats]]:
    """Each fold's penalty and weights, and those of all the data. Both are chosen without the fold's own ratings."""

    def without(*left_out: int) -> tuple[Floats, Floats, Offered]:
        kept = ~np.isin(fold, left_out)
        return features.compress(kept, axis=2), counts.compress(kept, axis=2), survey.offered

    # losses[f, g] is the loss on fold g of the weights that were fitted without folds f and g.
    losses = np.zeros((FOLDS, FOLDS, len(PENALTIES)))
    for pair in combinations(range(FOLDS), 2):
        training, weights = without(*pair), None
        for step, penalty in enumerate(PENALTIES):
            weights = fit_weights(*training, penalty, weights)
            by_unit = unit_losses(survey, log_probabilities(features, weights, survey.offered), counts)
            losses[pair, pair[::-1], step] = np.bincount(fold, by_unit)[[*pair[::-1]]]
    chosen = [PENALTIES[int(np.argmin(total))] for total in (*losses.sum(axis=1), losses.sum(axis=(0, 1)))]
    return chosen, [fit_weights(*without(number), penalty) for number, penalty in enumerate(chosen)]
