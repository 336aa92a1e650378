"""The tables of a cross-validation, from its finished folds' Predictions."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier

from cogbench.annotation.experiment import Experiment, Fold
from cogbench.annotation.folds import APPRAISAL, EMOTION, Folds
from cogbench.arrays import Ints
from cogbench.errors import CogbenchError
from cogbench.scoring.hard_labels import classification, confusion, left_out, tallies, yes_scores
from cogbench.scoring.uncertainty import flattened
from cogbench.survey import MISSING


def results(folds: Folds) -> dict[str, Any]:
    """Score the finished folds, with their counts pooled.

    A standard error counts each text once, however often it was repeated. Against a majority's labels, it also
    covers the choice of raters.
    """
    experiment, finished = folds.experiment, folds.finished()
    if not finished:
        raise CogbenchError(
            f"{folds.folder} has no finished fold yet. If other jobs are training them, wait for those."
        )
    recipe, tested = experiment.recipe, np.concatenate([fold.test for fold in finished])
    appraisals = [folds.probabilities(fold, APPRAISAL).argmax(axis=2) for fold in finished]
    predicted = pd.DataFrame(np.concatenate(appraisals), columns=experiment.trained.columns)
    tables: dict[str, Any] = {
        "folds_done": len(finished),
        "folds_planned": len(experiment.folds),
        "texts": len(experiment.texts),
        "train_on": recipe.train_on,
        "without_rule": experiment.rules.without_rule(experiment.texts["emotion"]),
        "training_cells_without_label": int(np.sum(experiment.trained.to_numpy() == MISSING)),
        "training": recipe.training,
        APPRAISAL: {},
    }
    for name, labels in experiment.labels.items():
        ours, theirs, not_compared = experiment.rules.comparable(predicted, labels.iloc[tested])
        if (theirs != MISSING).any(axis=None):
            counts = confusion(ours.to_numpy(), theirs.to_numpy(), 2, tested)
            raters = None
            if (source := recipe.labels.get(name)) and not source.rater:
                by_id = predicted.set_axis(labels.index[tested])
                raters = left_out(experiment.surveys[source.task], by_id, experiment.rules.comparable)
            tables[APPRAISAL][name] = flattened(yes_scores(counts, list(map(str, ours)), raters))
            tables[APPRAISAL][name] |= {
                "cells": int(counts.sum()),
                "cells_without_label": int(theirs.size - counts.sum()),
                "not_compared": not_compared,
            }
    if recipe.emotion:
        emotions, true = experiment.emotions, experiment.emotion_labels.to_numpy()[tested]
        direct = np.concatenate([folds.probabilities(fold, EMOTION).argmax(axis=2) for fold in finished])
        piped = np.concatenate(
            [_through_appraisals(experiment, *pair) for pair in zip(finished, appraisals, strict=True)]
        )
        systems = {"text": direct, "appraisals": piped, "oracle": np.where(piped == true, piped, direct)}
        tables[EMOTION] = {
            name: flattened(classification(tallies(confusion(own, true, len(emotions), tested))[:, 0], emotions))
            for name, own in systems.items()
        }
    return tables


def _through_appraisals(experiment: Experiment, fold: Fold, predicted: Ints) -> Ints:
    """A two-layer network learns emotions from the training texts' labels, and is given the predicted labels."""
    labels, emotions = experiment.trained.to_numpy()[fold.train], experiment.emotion_labels["emotion"].to_numpy()
    known = (labels != MISSING).any(axis=1) & (emotions[fold.train] != MISSING)
    network = MLPClassifier((64, 64), max_iter=100, random_state=experiment.recipe.seed)
    with warnings.catch_warnings(action="ignore"):  # The number of epochs is fixed, as for the encoder.
        network.fit(np.where(labels == MISSING, 0.5, labels)[known], emotions[fold.train][known])
    return np.asarray(network.predict(predicted))[:, None]
