"""A recipe's training and validation examples."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogbench.arrays import Ints
from cogbench.errors import CogbenchError, listing, suggestion
from cogbench.finetune.recipe import CommonRecipe, Recipe
from cogbench.prompting import profiles
from cogbench.survey import MISSING, Survey
from cogbench.tables.reading import first_true, read_table
from cogbench.tables.values import folded, text_key
from cogbench.task import Task, load_task


@dataclass(frozen=True)
class Example:
    """A text and the counts of its ratings. If the recipe uses profiles, it holds one rater's profile and ratings."""

    item_id: str
    text: str
    profile: str
    counts: NDArray[np.float32]
    category: int
    rater: str | None = None


@dataclass(frozen=True)
class Splits:
    task: Task
    train: list[Example]
    validation: list[Example]
    categories: int
    held_out: int

    @property
    def survey(self) -> Survey:
        return self.task.survey

    @property
    def fingerprint(self) -> str:
        examples = [
            [(one.text, one.profile, one.counts.tolist(), one.category) for one in part]
            for part in (self.train, self.validation)
        ]
        return hashlib.sha256(repr((self.survey.dimensions, examples)).encode()).hexdigest()

    @property
    def summary(self) -> dict[str, Any]:
        """What a trained model records of its data."""
        return {
            "task": self.task.name,
            "description": self.task.spec.description,
            "sha256": self.survey.fingerprint,
            "train": len(self.train),
            "validation": len(self.validation),
            "held_out": self.held_out,
        }

    @property
    def seen_texts(self) -> list[str]:
        """The keys of the texts that a model is trained or selected on."""
        return sorted({text_key(one.text) for one in (*self.train, *self.validation)})


def load_splits(recipe: CommonRecipe) -> Splits:
    task = load_task(recipe.data.task)
    if task.spec.num_fewshot:
        raise CogbenchError(f"Training shows no examples, and {task.name} has some. Train on a zero-shot task.")
    survey = task.survey
    if isinstance(recipe, Recipe):
        _check_options(recipe, survey)
    texts = survey.situations["text"].map(text_key)
    tested = {text_key(text) for name in recipe.data.holdout for text in load_task(name).survey.situations["text"]}
    usable = ~texts.isin(tested).to_numpy()
    if table := recipe.data.validation:
        rows = read_table(table, [table.id])
        if (row := first_true(~rows[table.id].isin(survey.situations.index))) is not None:
            raise rows.error(row, f"{task.name} has no situation {rows[table.id].iloc[row]!r}. Correct or remove it.")
        validating = survey.situations.index.isin(rows[table.id])
    else:
        distinct = np.random.default_rng(0).permutation(texts[usable].unique())
        validating = texts.isin(distinct[: max(1, round(recipe.data.validation_share * len(distinct)))]).to_numpy()
    examples, categories = _examples(survey, recipe)
    train = [one for i in _some(usable & ~validating, recipe.train_texts) for one in examples[i]]
    validation = [one for i in _some(usable & validating, recipe.validation_texts) for one in examples[i]]
    if not train or not validation:
        raise CogbenchError(f"{task.name} leaves no situation to {'validate' if train else 'train'} on. Check `data`.")
    if (unrated := first_true(np.sum([one.counts for one in train], axis=(0, 2)) == 0)) is not None:
        name = survey.dimension_names[unrated]
        raise CogbenchError(f"No training text of {task.name} has a rating of {name!r}. Remove that dimension.")
    return Splits(task, train, validation, categories, int((~usable).sum()))


def _some(flags: NDArray[np.bool_], most: int | None) -> Ints:
    """The flagged positions, or a seeded sample of them. A larger sample holds every smaller one."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(flags))[:most])


def _check_options(recipe: Recipe, survey: Survey) -> None:
    unordered = [dimension.name for dimension in survey.dimensions if not dimension.ordered]
    if unordered and recipe.objective not in ("proper", "log"):
        raise CogbenchError(
            f"`objective: {recipe.objective}` needs an order, and the options of {listing(unordered)} have none. "
            "Use `proper` or `log`."
        )
    if recipe.architecture == "per_statement" and len(survey.parts) > 1:
        raise CogbenchError(
            "`architecture: per_statement` has one head for all the dimensions, and their options differ. "
            "Use `one_pass`."
        )


def _examples(survey: Survey, recipe: CommonRecipe) -> tuple[list[list[Example]], int]:
    """Each situation's examples, and how many values the auxiliary field has."""
    profiles.check_available(recipe.profile, survey.profiles.columns.tolist())
    profiles.check_used(recipe.profile, survey.profiles.columns.tolist())
    category, names = np.zeros(len(survey.situations), dtype=int), np.empty(0)
    if isinstance(recipe, Recipe) and recipe.auxiliary:
        if recipe.auxiliary not in (fields := survey.situations.columns.drop("text")):
            raise CogbenchError(
                f"`auxiliary`: the task's `columns.fields` has no {recipe.auxiliary!r}. "
                + (suggestion(recipe.auxiliary, fields) if len(fields) else "Use --set auxiliary=null.")
            )
        names, category = np.unique(survey.situations[recipe.auxiliary].map(folded), return_inverse=True)
    one_hot = np.eye(survey.scale.size, dtype=np.float32)
    rater_profiles: list[Any] = survey.profiles.to_dict("records") if recipe.profile else []
    raters = survey.responses["rater"].tolist()

    def of_rater(pooled: Example, response: int) -> Example:
        points, profile = survey.points[response], profiles.describe(rater_profiles[response], recipe.profile)
        counts = one_hot[points] * (points != MISSING)[:, None]
        return replace(pooled, profile=profile, counts=counts, rater=raters[response])

    examples = []
    for i, (item_id, text) in enumerate(survey.situations["text"].items()):
        pooled = Example(str(item_id), text, "", survey.counts[i].astype(np.float32), int(category[i]))
        examples.append([of_rater(pooled, r) for r in survey.responses_to(i)] if recipe.profile else [pooled])
    return examples, len(names)
