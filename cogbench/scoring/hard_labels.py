"""Scores of hard labels: precision, recall, F1 and Cohen's kappa, all from confusion counts."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.arrays import Floats, Ints
from cogbench.scoring.alignment import Aligned
from cogbench.scoring.baselines import most_likely
from cogbench.scoring.cell_scores import CellScores
from cogbench.scoring.uncertainty import Estimate, by_situation, influences, with_raters
from cogbench.survey import MISSING, Survey

Points = NDArray[np.integer[Any]]

_JACKKNIFE_GROUPS = 200


class LabelMetric(NamedTuple):
    """A family of scores, such as `f1_micro`, `f1_macro` and `f1_DIMENSION`. They have no value for a single cell."""

    meaning: str
    higher_is_better: bool = True


# A label is the system's most probable answer.
MEASURES = {
    "precision": LabelMetric("Of the cells that the system labels yes, the share where most raters say yes."),
    "recall": LabelMetric("Of the cells where most raters say yes, the share that the system labels yes."),
    "f1": LabelMetric("The harmonic mean of precision and recall."),
}
KAPPA = LabelMetric("Cohen's kappa between the system's labels and one annotator's, averaged over the dimensions.")
# The one that stands beside the registry's metrics in a table of systems.
MAIN_LABEL_METRIC = "f1_micro"


class LeftOut(NamedTuple):
    """For each response: how the counts change when it leaves the majority's vote, its situation and its rater."""

    changes: Any
    situation: Ints
    rater: Ints


def confusion(first: Points, second: Points, points: int, situation: Ints | None = None) -> Ints:
    """From two arrays of (rows, dimensions), counts of shape (groups of situations, dimensions, first, second)."""
    situation = np.arange(len(first)) if situation is None else situation
    rows = ((first != MISSING) & (second != MISSING)).any(axis=1)
    group = np.unique(situation[rows], return_inverse=True)[1] % _JACKKNIFE_GROUPS
    return _counted(first[rows], second[rows], points, group)


def left_out(survey: Survey, labels: pd.DataFrame, comparable: Callable[..., Any] = lambda *two: two) -> LeftOut | None:
    """How leaving out each response changes the confusion counts of yes/no `labels` against the majority.

    `labels` is indexed by situation. `comparable` takes the labels and the majority, and returns them with matching
    columns. The result is None if the raters are not named.
    """
    if not survey.named_raters:
        return None
    rows = pd.DataFrame({"situation": survey.situations.index.get_indexer(labels.index)}).reset_index(names="row")
    pairs = survey.responses.reset_index(names="response").merge(rows)
    responses, group = np.unique(pairs["response"], return_inverse=True)
    ours, votes = labels.iloc[pairs["row"]].reset_index(drop=True), survey.counts[pairs["situation"]]

    def counted(votes: Ints, tie: int) -> Ints:
        majority = np.where(votes[..., 0] == votes[..., 1], tie, votes.argmax(axis=2))
        majority[~votes.any(axis=2)] = MISSING
        first, second, *_ = comparable(ours, pd.DataFrame(majority, columns=survey.dimension_names))
        return _counted(first.to_numpy(), second.to_numpy(), 2, group)

    # A tie counts half each way. Dropping the cell would hide the very cells that one rater decides.
    rest = votes - (survey.points[pairs["response"], :, None] == [0, 1])
    changes = sum(counted(rest, tie) - counted(votes, tie) for tie in (0, 1)) / 2
    own = survey.responses.iloc[responses]
    return LeftOut(changes, own["situation"].to_numpy(), pd.factorize(own["rater"])[0])


def kappa(counts: Ints) -> Floats:
    """Cohen's kappa over the last two axes. NaN where both sides give one and the same label throughout."""
    total = counts.sum(axis=(-2, -1)).astype(float)
    by_chance = (counts.sum(axis=-1).astype(float) * counts.sum(axis=-2)).sum(axis=-1)
    return _ratio(total * counts.trace(axis1=-2, axis2=-1) - by_chance, total**2 - by_chance)


def mean_kappa(counts: Ints, raters: LeftOut | None = None) -> Estimate:
    return jackknife(lambda summed: mean_of_defined(kappa(summed))[..., None], counts, raters)[0]


def mean_of_defined(values: Floats) -> Floats:
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def tallies(counts: Ints) -> Ints:
    """From (..., predicted, true) to (..., class, 3): how often a class was hit, predicted and true."""
    return np.stack([counts.diagonal(axis1=-2, axis2=-1), counts.sum(axis=-1), counts.sum(axis=-2)], axis=-1)


def yes_scores(counts: Ints, dimensions: Sequence[str], raters: LeftOut | None) -> dict[str, Estimate]:
    """Precision, recall and F1 of the upper point of two, with each dimension as a class."""
    raters = raters and raters._replace(changes=tallies(raters.changes)[:, :, 1])
    return classification(tallies(counts)[:, :, 1], dimensions, raters)


def classification(tallied: Ints, classes: Sequence[str], raters: LeftOut | None = None) -> dict[str, Estimate]:
    """`MEASURE_CLASS`, `MEASURE_micro` and `MEASURE_macro`, from tallies of shape (groups, classes, 3)."""

    def measured(measure: str, counts: Ints) -> Floats:
        hits, predicted, true = np.moveaxis(np.concatenate([counts.sum(axis=-2, keepdims=True), counts], -2), -1, 0)
        values = _ratio(hits, {"precision": predicted, "recall": true, "f1": (predicted + true) / 2}[measure])
        # A class that is never predicted must not lift the macro precision by dropping out of it.
        present = np.where(predicted + true > 0, np.nan_to_num(values), np.nan)[..., 1:]
        return np.insert(values, 1, mean_of_defined(present), axis=-1)

    names = [f"{measure}_{name}" for measure in MEASURES for name in ("micro", "macro", *classes)]
    estimates = [one for measure in MEASURES for one in jackknife(partial(measured, measure), tallied, raters)]
    return dict(zip(names, estimates, strict=True))


def jackknife(statistics: Callable[[Ints], Floats], counts: Ints, raters: LeftOut | None = None) -> list[Estimate]:
    """Each statistic of the summed counts. Its error comes from leaving out each group, and each response."""
    total, groups = counts.sum(axis=0), len(counts)
    values, variances = statistics(total), (groups - 1) * statistics(total - counts).var(axis=0)
    estimates = [by_situation(value, variance, groups) for value, variance in zip(values, variances, strict=True)]
    if raters is None:
        return estimates
    changes, situation, rater = raters
    sizes = np.bincount(situation)[situation]
    moves = np.nan_to_num(statistics(total + changes) - values).T
    # A majority moves faster than a mean where its raters are split: by half as much again, in a panel of three.
    scaled = moves * sizes / np.where(sizes > 1, sizes - 1, np.nan)
    return [
        with_raters(fixed, influences(own, situation, -move, rater), rater)
        for fixed, own, move in zip(estimates, scaled, moves, strict=True)
    ]


def defined(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)


def hard_labels(survey: Survey, aligned: Aligned, cells: CellScores) -> Ints:
    """Shape (situations, dimensions): the most probable point."""
    labels = np.full(survey.rated.shape, MISSING)
    labels[aligned.position, aligned.dimension] = most_likely(survey, cells.pooled_probabilities(), aligned.dimension)
    return labels


def two_point_dimensions(survey: Survey) -> list[int]:
    """The positions of those whose upper point can be read as yes."""
    return [i for i, scale in enumerate(survey.scales) if scale.size == 2 and survey.dimensions[i].ordered]


def label_metrics(survey: Survey) -> dict[str, LabelMetric]:
    """The hard-label scores that a run on this survey has, by name."""
    names = [survey.dimensions[position].name for position in two_point_dimensions(survey)]
    classes = ("micro", "macro", *_keys(names)) if names else ()
    measures = {f"{measure}_{name}": metric for measure, metric in MEASURES.items() for name in classes}
    return measures | {f"kappa_{name}": KAPPA for name in _rater_keys(survey)}


def label_scores(survey: Survey, aligned: Aligned, cells: CellScores) -> dict[str, Estimate]:
    """Precision, recall and F1 against the majority on a two-point scale, and kappa with each fixed annotator."""
    labels, points, scores = hard_labels(survey, aligned, cells), survey.scale.size, {}
    if (binary := two_point_dimensions(survey)) and (labels[:, binary] != MISSING).any():
        part = survey.only(binary)
        scored = pd.DataFrame(labels[:, binary], survey.situations.index).iloc[np.unique(aligned.position)]
        counts = confusion(labels[:, binary], part.majority, 2)
        scores = yes_scores(counts, _keys(part.dimension_names), left_out(part, scored))
    for name, own in zip(_rater_keys(survey), survey.annotators.values(), strict=True):
        scores[f"kappa_{name}"] = mean_kappa(confusion(labels, own, points))
    return dict.fromkeys(label_metrics(survey), Estimate()) | scores


def _counted(first: Points, second: Points, points: int, group: Ints) -> Ints:
    row, dimension = np.nonzero((first != MISSING) & (second != MISSING))
    shape = (group.max(initial=0) + 1, first.shape[1], points, points)
    slots = np.ravel_multi_index((group[row], dimension, first[row, dimension], second[row, dimension]), shape)
    return np.bincount(slots, minlength=np.prod(shape)).reshape(shape)


def _rater_keys(survey: Survey) -> list[str]:
    """A long id may be a platform's worker id, which has no place in published scores."""
    names = sorted(survey.annotators)
    return _keys([name if len(name) <= 10 else f"rater{names.index(name) + 1}" for name in survey.annotators])


def _keys(names: Sequence[str]) -> list[str]:
    """lm-eval splits a metric's name at a comma, and prints it in a Markdown table."""
    return [re.sub(r"[,|\s]", "_", name) for name in names]


def _ratio(top: Any, bottom: Any) -> Floats:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))
