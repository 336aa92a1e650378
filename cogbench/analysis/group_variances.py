"""The variance of ratings within groups of raters (Zhou et al. 2025, Figures 2, 3 and A3)."""

from typing import Any

import numpy as np
import pandas as pd

from cogbench.prompting.profiles import TRAIT_PAIRS, is_known, leading_traits
from cogbench.scoring.summary import Evaluation
from cogbench.survey import MISSING, Survey
from cogbench.tables.values import folded

FEWEST_RATERS = 20


def rater_groups(system: Evaluation) -> dict[str, pd.DataFrame]:
    """For each kind of group that the profiles allow, whether each response (a row) is in each group (a column)."""
    survey = system.survey
    scored = survey.responses["situation"].isin(system.aligned.position)
    profiles, kinds = survey.profiles[scored], {}
    if "ethnicity" in profiles:
        stated = profiles["ethnicity"].where(profiles["ethnicity"].map(is_known), "Not stated")
        spelt = stated.groupby(stated.map(folded)).transform("first")
        kinds["ethnicity"] = pd.get_dummies(spelt)[spelt.value_counts().index]
    if traits := [trait for pair in TRAIT_PAIRS if set(pair) <= set(profiles) for trait in pair]:
        records: list[Any] = profiles[traits].to_dict("records")
        leading = [[trait in own for trait in traits] for own in map(leading_traits, records)]
        kinds["trait"] = pd.DataFrame(leading, profiles.index, traits)
    return {kind: pooled for kind, members in kinds.items() if not (pooled := _pooled(survey, members)).empty}


def group_sizes(survey: Survey, members: pd.DataFrame) -> pd.DataFrame:
    people = survey.responses["rater"] if survey.named_raters else survey.responses.index.to_series()
    raters = {name: people[flags.index[flags]].nunique() for name, flags in members.items()}
    return pd.DataFrame({"raters": raters, "responses": members.sum()})


def group_variances(system: Evaluation, members: pd.DataFrame, *, people: bool = False) -> pd.DataFrame:
    """Groups x dimensions: the variance of a group's ratings, or of the system's predictions for those responses."""
    survey, aligned = system.survey, system.aligned
    ratings = survey.points[members.index]
    if people:
        first, second = ratings.astype(float), ratings.astype(float) ** 2
    else:
        points, per_rater = np.arange(survey.scale.size), aligned.predictions.per_rater
        powers = np.zeros((len(survey.responses if per_rater else survey.situations), len(survey.dimensions), 2))
        powers[aligned.unit, aligned.dimension[aligned.cell]] = system.cells.probabilities @ np.c_[points, points**2]
        units = members.index if per_rater else survey.responses["situation"][members.index]
        first, second = powers[units].transpose(2, 0, 1)
    rated, weights = ratings != MISSING, members.T.astype(float)
    count = (weights @ rated).replace(0, np.nan)
    variances = weights @ (second * rated) / count - (weights @ (first * rated) / count) ** 2
    return pd.DataFrame(variances.to_numpy().clip(min=0), members.columns, survey.dimension_names)


def _pooled(survey: Survey, members: pd.DataFrame) -> pd.DataFrame:
    sizes = group_sizes(survey, members)["raters"]
    small = sizes.index[sizes.between(1, FEWEST_RATERS - 1)]
    large = members.loc[:, sizes >= FEWEST_RATERS]
    name = f"{len(small)} small group{'s' * (len(small) > 1)}"
    return large.assign(**{name: members[small].any(axis=1)}) if len(small) else large
