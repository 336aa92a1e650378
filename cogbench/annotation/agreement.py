"""How far annotators agree with each other and with the rules, and what a second round changes."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from cogbench.annotation.emotions import check_same_texts, emotions_of
from cogbench.annotation.rules import Rules
from cogbench.arrays import Floats, Ints
from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.scoring.alignment import align
from cogbench.scoring.cell_scores import CellScores
from cogbench.scoring.hard_labels import (
    LeftOut,
    confusion,
    defined,
    hard_labels,
    kappa,
    left_out,
    mean_kappa,
    mean_of_defined,
)
from cogbench.scoring.uncertainty import SUFFIXES, flattened
from cogbench.survey import MISSING, Survey

MODEL, MAJORITY = "(model)", "(majority)"
Figures = dict[str, float | None]


def krippendorff_alpha(counts: Ints, ordered: bool = True) -> float | None:
    """From counts of shape (cells, points), with the interval or else the nominal distance. 1 is best, and 0 chance."""
    counts = counts[counts.sum(axis=1) > 1]
    points, pooled = np.arange(counts.shape[1]), counts.sum(axis=0)
    distance = (points[:, None] - points) ** 2 if ordered else 1 - np.eye(len(points))
    observed = (np.einsum("ci,ij,cj->c", counts, distance, counts) / (counts.sum(axis=1) - 1)).sum()
    by_chance = pooled @ distance @ pooled
    return float(1 - observed * (pooled.sum() - 1) / by_chance) if by_chance else None


@dataclass(frozen=True)
class Round:
    """One round of annotation. Labels are frames of points, with a row per text and a column per dimension."""

    survey: Survey
    counts: Ints
    annotators: dict[str, pd.DataFrame]
    model: pd.DataFrame | None

    @classmethod
    def of(cls, survey: Survey, predictions: Predictions | None = None) -> Self:
        def framed(points: Any) -> pd.DataFrame:
            return pd.DataFrame(points, survey.situations.index, survey.dimension_names)

        aligned = predictions and align(survey, predictions)
        model = framed(hard_labels(survey, aligned, CellScores(aligned))) if aligned else None
        return cls(survey, survey.counts, {name: framed(own) for name, own in survey.annotators.items()}, model)

    @property
    def everyone(self) -> dict[str, pd.DataFrame]:
        return self.annotators | ({} if self.model is None else {MODEL: self.model})

    def on(self, ids: pd.Index, dimensions: list[str]) -> Self:
        rows = self.survey.situations.index.get_indexer(ids)
        return replace(
            self,
            counts=self.counts[rows][:, [self.survey.dimension_names.index(name) for name in dimensions]],
            annotators={name: labels.loc[ids, dimensions] for name, labels in self.annotators.items()},
            model=None if self.model is None else self.model.loc[ids, dimensions],
        )

    def kappas(self) -> dict[str, Figures]:
        return {
            f"{first}, {second}": _kappas(one, other, self.survey.scale.size)
            for (first, one), (second, other) in combinations(self.everyone.items(), 2)
            if ((one != MISSING) & (other != MISSING)).any(axis=None)
        }

    def alphas(self, dimensions: list[str]) -> Figures:
        ordered = {dimension.name: dimension.ordered for dimension in self.survey.dimensions}
        alphas = map(krippendorff_alpha, self.counts.swapaxes(0, 1), map(ordered.__getitem__, dimensions))
        return _with_mean(dimensions, np.array([*alphas], dtype=float))

    def cell_agreement(self) -> Floats:
        """The share of pairs of people who agree or, with a model, the share of people who agree with it."""
        raters = self.counts.sum(axis=2)
        if self.model is None:
            return (self.counts * (self.counts - 1)).sum(axis=2) / np.where(raters > 1, raters * (raters - 1), np.nan)
        points = self.model.to_numpy()
        alike = np.take_along_axis(self.counts, points[..., None], axis=2)[..., 0]
        return alike / np.where((points != MISSING) & (raters > 0), raters, np.nan)


def agreement(one: Round, rules: Rules) -> dict[str, Any]:
    """Measure a round's agreement. If its texts have emotions, also sum up the labels by emotion."""
    survey = one.survey
    found = {"texts": len(survey.situations), "kappa": one.kappas(), "alpha": one.alphas(survey.dimension_names)}
    ordered = [dimension.name for dimension in survey.dimensions if dimension.ordered]
    if (emotions := emotions_of(survey)) is None or not ordered:
        return found
    if survey.scale.size > 2 or not survey.is_ordered:
        totals = pd.DataFrame(survey.counts @ np.arange(survey.scale.size), emotions, survey.dimension_names)
        sizes = pd.DataFrame(survey.counts.sum(axis=2), emotions, survey.dimension_names)
        lows = [scale.low for scale in survey.scales]
        means = (totals.groupby(level=0).sum() / sizes.groupby(level=0).sum() + lows)[ordered]
        return found | {"mean_by_emotion": {name: row.map(defined).to_dict() for name, row in means.iterrows()}}
    sources = one.everyone | {MAJORITY: pd.DataFrame(survey.majority, emotions.index, survey.dimension_names)}
    by_rule = rules.label(emotions)
    pairs = {name: rules.comparable(by_rule, labels) for name, labels in sources.items()}
    raters = {MAJORITY: left_out(survey, by_rule, rules.comparable)}
    return found | {
        "counts_by_emotion": {name: _yes_counts(labels, emotions) for name, labels in sources.items()},
        "kappa_with_rules": {
            name: _kappas(one, other, 2, raters.get(name)) for name, (one, other, _) in pairs.items() if not one.empty
        },
        "not_compared_with_rules": pairs[MAJORITY].left_out,
        "tied_cells": int(np.sum(survey.rated & (survey.majority == MISSING))),
        "without_rule": rules.without_rule(emotions),
    }


def change(first: Round, second: Round) -> dict[str, Any]:
    """Measure how agreement changes from the first round to the second, on the texts and dimensions that both have."""
    ids = first.survey.situations.index.intersection(second.survey.situations.index, sort=False)
    dimensions = [name for name in first.survey.dimension_names if name in second.survey.dimension_names]
    scales = [dict(zip(one.survey.dimension_names, one.survey.scales, strict=True)) for one in (first, second)]
    if ids.empty or not dimensions or any(scales[0][name] != scales[1][name] for name in dimensions):
        raise CogbenchError("Two rounds need the same scale, and some of the same ids and dimensions.")
    check_same_texts(first.survey.situations["text"], second.survey.situations["text"], "The two rounds")
    before, after = first.on(ids, dimensions), second.on(ids, dimensions)
    kappas = before.kappas(), after.kappas()
    # The order of a pair's names follows the order of each table's rows.
    later = {frozenset(pair.split(", ")): figures for pair, figures in kappas[1].items()}
    differences = after.cell_agreement() - before.cell_agreement()
    gains, ranked = np.nan_to_num(differences).round(9), np.isfinite(differences).sum(axis=1)
    situations, emotions = first.survey.situations.loc[ids], emotions_of(first.survey)
    texts = [
        {
            "item_id": ids[i],
            "score": round(float(gains[i].sum()), 6),
            "emotion": None if emotions is None else emotions[ids[i]],
            "changes": {name: float(gain) for name, gain in zip(dimensions, gains[i], strict=True) if gain},
            "text": situations["text"].iloc[i],
        }
        for i in np.argsort(-gains.sum(axis=1).round(6), kind="stable")
        if ranked[i]
    ]
    return {
        "shared_texts": len(ids),
        "not_compared": sorted({*first.survey.dimension_names, *second.survey.dimension_names} - {*dimensions}),
        "kappa": {
            pair: _difference(figures, later[key])
            for pair, figures in kappas[0].items()
            if (key := frozenset(pair.split(", "))) in later
        },
        "alpha": _difference(before.alphas(dimensions), after.alphas(dimensions)),
        "texts": texts,
    }


def _kappas(first: pd.DataFrame, second: pd.DataFrame, points: int, raters: LeftOut | None = None) -> Figures:
    counts = confusion(first.to_numpy(), second.to_numpy(), points)
    figures = _with_mean(list(first.columns), kappa(counts.sum(axis=0)))
    shared = ((first != MISSING) & (second != MISSING)).any(axis=1)
    return figures | flattened({"macro": mean_kappa(counts, raters)}) | {"texts": int(shared.sum())}


def _with_mean(dimensions: list[str], values: Floats) -> Figures:
    return dict(zip([*dimensions, "macro"], map(defined, [*values, mean_of_defined(values)]), strict=True))


def _difference(before: Figures, after: Figures) -> dict[str, Figures]:
    pairs = {name: (value, after[name]) for name, value in before.items()}
    changes = {name: None if old is None or new is None else new - old for name, (old, new) in pairs.items()}
    changes |= dict.fromkeys({"texts", *(f"macro{end}" for end in SUFFIXES[1:])} & changes.keys())
    return {"first": before, "second": after, "change": changes}


def _yes_counts(labels: pd.DataFrame, emotions: pd.Series) -> dict[Any, Any]:
    counts = (labels == 1).groupby(emotions).sum()
    return counts.to_dict("index") | {"total": counts.sum().to_dict()}
