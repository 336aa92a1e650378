"""A recipe's training and validation examples."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cogbench.errors import CogbenchError, listing, suggestion
from cogbench.finetune.recipe import Recipe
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


def load_splits(recipe: Recipe) -> Splits:
    task = load_task(recipe.data.task)
    survey = task.survey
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
    train = [one for i in np.flatnonzero(usable & ~validating) for one in examples[i]]
    validation = [one for i in np.flatnonzero(usable & validating) for one in examples[i]]
    if not train or not validation:
        raise CogbenchError(f"{task.name} leaves no situation to {'validate' if train else 'train'} on. Check `data`.")
    if (unrated := first_true(np.sum([one.counts for one in train], axis=(0, 2)) == 0)) is not None:
        name = survey.dimension_names[unrated]
        raise CogbenchError(f"No training text of {task.name} has a rating of {name!r}. Remove that dimension.")
    return Splits(task, train, validation, categories, int((~usable).sum()))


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


def _examples(survey: Survey, recipe: Recipe) -> tuple[list[list[Example]], int]:
    """Each situation's examples, and how many values the auxiliary field has."""
    profiles.check_available(recipe.profile, survey.profiles.columns.tolist())
    profiles.check_used(recipe.profile, survey.profiles.columns.tolist())
    category, names = np.zeros(len(survey.situations), dtype=int), np.empty(0)
    if recipe.auxiliary:
        if recipe.auxiliary not in (fields := survey.situations.columns.drop("text")):
            raise CogbenchError(
                f"`auxiliary`: the task's `columns.fields` has no {recipe.auxiliary!r}. "
                + (suggestion(recipe.auxiliary, fields) if len(fields) else "Use --set auxiliary=null.")
            )
        names, category = np.unique(survey.situations[recipe.auxiliary].map(folded), return_inverse=True)
    one_hot = np.eye(survey.scale.size, dtype=np.float32)
    rater_profiles: list[Any] = survey.profiles.to_dict("records") if recipe.profile else []
    examples = []
    for i, (item_id, text) in enumerate(survey.situations["text"].items()):
        if recipe.profile:
            rated = [
                (profiles.describe(rater_profiles[r], recipe.profile), one_hot[points] * (points != MISSING)[:, None])
                for r, points in zip(survey.responses_to(i), survey.points[survey.responses_to(i)], strict=True)
            ]
        else:
            rated = [("", survey.counts[i].astype(np.float32))]
        examples.append([Example(str(item_id), text, profile, counts, int(category[i])) for profile, counts in rated])
    return examples, len(names)
