"""Scores of hard labels: precision, recall, F1 and Cohen's kappa, all from confusion counts."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogbench.scoring.alignment import Aligned
from cogbench.scoring.cell_scores import CellScores
from cogbench.scoring.draws import Floats, Ints
from cogbench.survey import MISSING, Survey

Estimate = tuple[float | None, float | None]
Points = NDArray[np.integer[Any]]

MEASURES = ("precision", "recall", "f1")
_JACKKNIFE_GROUPS = 200


def confusion(first: Points, second: Points, points: int, situation: Ints | None = None) -> Ints:
    """From two arrays of (rows, dimensions), counts of shape (groups of situations, dimensions, first, second)."""
    row, dimension = np.nonzero((first != MISSING) & (second != MISSING))
    group = np.unique(row if situation is None else situation[row], return_inverse=True)[1] % _JACKKNIFE_GROUPS
    shape = (group.max(initial=0) + 1, first.shape[1], points, points)
    slots = np.ravel_multi_index((group, dimension, first[row, dimension], second[row, dimension]), shape)
    return np.bincount(slots, minlength=np.prod(shape)).reshape(shape)


def kappa(counts: Ints) -> Floats:
    """Cohen's kappa over the last two axes. NaN where both sides give one and the same label throughout."""
    total = counts.sum(axis=(-2, -1)).astype(float)
    by_chance = (counts.sum(axis=-1).astype(float) * counts.sum(axis=-2)).sum(axis=-1)
    return _ratio(total * counts.trace(axis1=-2, axis2=-1) - by_chance, total**2 - by_chance)


def mean_kappa(counts: Ints) -> Estimate:
    return jackknife(lambda summed: mean_of_defined(kappa(summed))[..., None], counts)[0]


def mean_of_defined(values: Floats) -> Floats:
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def tallies(counts: Ints) -> Ints:
    """From (..., predicted, true) to (..., class, 3): how often a class was hit, predicted and true."""
    return np.stack([counts.diagonal(axis1=-2, axis2=-1), counts.sum(axis=-1), counts.sum(axis=-2)], axis=-1)


def classification(tallied: Ints, classes: Sequence[str]) -> dict[str, Estimate]:
    """`MEASURE_CLASS`, `MEASURE_micro` and `MEASURE_macro`, from tallies of shape (groups, classes, 3)."""

    def measured(measure: str, counts: Ints) -> Floats:
        hits, predicted, true = np.moveaxis(np.concatenate([counts.sum(axis=-2, keepdims=True), counts], -2), -1, 0)
        values = _ratio(hits, {"precision": predicted, "recall": true, "f1": (predicted + true) / 2}[measure])
        # A class that is never predicted must not lift the macro precision by dropping out of it.
        present = np.where(predicted + true > 0, np.nan_to_num(values), np.nan)[..., 1:]
        return np.insert(values, 1, mean_of_defined(present), axis=-1)

    return {
        f"{measure}_{name}": estimate
        for measure in MEASURES
        for name, estimate in zip(
            ("micro", "macro", *classes), jackknife(partial(measured, measure), tallied), strict=True
        )
    }


def jackknife(statistics: Callable[[Ints], Floats], counts: Ints) -> list[Estimate]:
    """Each statistic of the summed counts, and its standard error from leaving out one group at a time."""
    total, groups = counts.sum(axis=0), len(counts)
    errors = np.sqrt((groups - 1 or np.nan) * statistics(total - counts).var(axis=0))
    return [(defined(value), defined(error)) for value, error in zip(statistics(total), errors, strict=True)]


def defined(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def hard_labels(survey: Survey, aligned: Aligned, cells: CellScores) -> Ints:
    """Shape (situations, dimensions): the most probable point, the lowest if several tie."""
    labels = np.full(survey.rated.shape, MISSING)
    labels[aligned.position, aligned.dimension] = cells.pooled_probabilities().argmax(axis=1)
    return labels


def label_metrics(survey: Survey) -> list[str]:
    classes = ("micro", "macro", *_keys(survey.dimension_names)) if survey.scale.size == 2 else ()
    kappas = [f"kappa_{name}" for name in _rater_keys(survey)]
    return [*(f"{measure}_{name}" for measure in MEASURES for name in classes), *kappas]


def label_scores(survey: Survey, aligned: Aligned, cells: CellScores) -> dict[str, Estimate]:
    """On a two-point scale, the upper point against the majority. With fixed annotators, kappa with each."""
    labels, points, scores = hard_labels(survey, aligned, cells), survey.scale.size, {}
    if points == 2:
        scores = classification(tallies(confusion(labels, survey.majority, 2))[:, :, 1], _keys(survey.dimension_names))
    for name, own in zip(_rater_keys(survey), survey.annotators.values(), strict=True):
        scores[f"kappa_{name}"] = mean_kappa(confusion(labels, own, points))
    return scores


def _rater_keys(survey: Survey) -> list[str]:
    """A long id may be a platform's worker id, which has no place in published scores."""
    names = sorted(survey.annotators)
    return _keys([name if len(name) <= 10 else f"rater{names.index(name) + 1}" for name in survey.annotators])


def _keys(names: Sequence[str]) -> list[str]:
    """lm-eval splits a metric's name at a comma, and prints it in a Markdown table."""
    return [re.sub(r"[,|\s]", "_", name) for name in names]


def _ratio(top: Any, bottom: Any) -> Floats:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))
