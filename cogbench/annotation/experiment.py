"""A recipe's texts, its sources of labels, and its folds."""

import hashlib
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

from cogbench.annotation.crossval_recipe import RULES, CrossvalRecipe, Labels
from cogbench.annotation.emotions import check_same_texts, read_emotions
from cogbench.annotation.rules import Rules
from cogbench.arrays import Ints
from cogbench.errors import CogbenchError, listing, suggestion
from cogbench.survey import MISSING, Dimension, text_hash
from cogbench.tables.reading import first_true
from cogbench.tables.values import folded
from cogbench.task import load_task


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    train: Ints
    test: Ints

    @property
    def name(self) -> str:
        return f"{self.repeat}-{self.number}"


class Experiment:
    """The data of a cross-validation. `labels` has a frame of 0, 1 and MISSING for each source, in `texts`' order."""

    def __init__(self, recipe: CrossvalRecipe) -> None:
        self.recipe, self.rules, self.texts = recipe, Rules.read(recipe.rules), read_emotions(recipe.corpus)
        if RULES in recipe.labels:
            raise CogbenchError(f"`labels`: the name {RULES!r} is taken by the labels from the emotion. Use another.")
        self.surveys = {source.task: load_task(source.task).survey for source in recipe.labels.values()}
        self.labels = {name: self._read_labels(source) for name, source in recipe.labels.items()}
        self.labels[RULES] = self.rules.label(self.texts["emotion"])
        if recipe.train_on not in self.labels:
            raise CogbenchError(f"`train_on` names a source of labels. {suggestion(recipe.train_on, self.labels)}")
        for name in recipe.labels:
            if self.rules.comparable(self.trained, self.labels[name]).first.empty:
                raise CogbenchError(f"`labels`: {name} has none of the trained dimensions: {listing(self.trained)}.")
        if (self.trained == MISSING).all(axis=None):
            raise CogbenchError(f"No emotion of the corpus has a rule: {listing(self.texts['emotion'].unique())}.")
        self.emotions = sorted(set(self.texts["emotion"]) - {""})
        if recipe.emotion and len(self.emotions) < 2:
            raise CogbenchError("`emotion: true` needs a corpus with two emotions or more.")

    @property
    def trained(self) -> pd.DataFrame:
        return self.labels[self.recipe.train_on]

    @property
    def questions(self) -> tuple[Dimension, ...]:
        """The questions that the training labels answer. There are none if the labels come from the rules."""
        source = self.recipe.labels.get(self.recipe.train_on)
        return self.surveys[source.task].dimensions if source else ()

    @cached_property
    def text_hashes(self) -> dict[str, str]:
        """Each text's hash, by id. A text is left out if a source of labels words it differently."""
        hashes = {str(item_id): text_hash(text) for item_id, text in self.texts["text"].items()}
        forms = [survey.text_hashes for survey in self.surveys.values()]
        return {key: own for key, own in hashes.items() if all(form.get(key, own) == own for form in forms)}

    @cached_property
    def emotion_labels(self) -> pd.DataFrame:
        codes = pd.Index(self.emotions).get_indexer(pd.Index(self.texts["emotion"]))
        return pd.DataFrame({"emotion": codes}, self.texts.index)

    @cached_property
    def folds(self) -> list[Fold]:
        """Folds that are stratified by emotion. Equal texts share a fold, so that no training text is tested on."""
        recipe = self.recipe
        _, first, distinct = np.unique(self.texts["text"].map(folded), return_index=True, return_inverse=True)
        emotions = self.texts["emotion"].iloc[first]
        if (most := emotions.value_counts().max()) < recipe.folds:
            raise CogbenchError(f"`folds` is {recipe.folds}, and no emotion has more than {most} texts. Lower it.")
        splitter = RepeatedStratifiedKFold(n_splits=recipe.folds, n_repeats=recipe.repeats, random_state=recipe.seed)
        with warnings.catch_warnings(action="ignore"):  # A rare emotion is simply absent from some folds.
            tested = [np.isin(distinct, test) for _, test in splitter.split(first, emotions)]
        return [
            Fold(i // recipe.folds + 1, i % recipe.folds + 1, np.flatnonzero(~test), np.flatnonzero(test))
            for i, test in enumerate(tested)
        ]

    @cached_property
    def identity(self) -> dict[str, object]:
        """All that a fold's predictions depend on. More repeats, test labels or `emotion` can be added later."""
        data = self.texts.to_csv(lineterminator="\n") + self.trained.to_csv(lineterminator="\n")
        return self.recipe.training | {"folds": self.recipe.folds, "data": hashlib.sha256(data.encode()).hexdigest()}

    def _read_labels(self, source: Labels) -> pd.DataFrame:
        survey = self.surveys[source.task]
        if survey.scale.size != 2 or not survey.is_ordered:
            options = f"the scale {survey.scale}" if survey.is_one_scale else "other kinds of question"
            raise CogbenchError(f"`labels`: {source.task} has {options}. Yes/no labels are needed.")
        if source.rater and source.rater not in survey.annotators:
            hint = suggestion(source.rater, survey.annotators) if survey.annotators else "It has no fixed annotators."
            raise CogbenchError(f"`labels`: {source.task} has no rater {source.rater!r}. {hint}")
        ids = survey.situations.index
        if (stray := first_true(~ids.isin(self.texts.index))) is not None:
            raise CogbenchError(f"`labels`: the corpus has no text {ids[stray]!r} of {source.task}. Use the same ids.")
        check_same_texts(self.texts["text"], survey.situations["text"], f"The corpus and {source.task}")
        points = survey.annotators[source.rater] if source.rater else survey.majority
        return pd.DataFrame(points, ids, survey.dimension_names).reindex(self.texts.index, fill_value=MISSING)
