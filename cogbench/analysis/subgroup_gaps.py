"""Whom does a system fit? Each group's score, and a test of its gap to the other groups."""

from typing import Any

import numpy as np
import pandas as pd

from cogbench.analysis.comparison import holm, t_test
from cogbench.analysis.subgroup_distances import COLUMNS, distances, people_of
from cogbench.analysis.subgroups import Subgroups
from cogbench.arrays import Floats, Ints
from cogbench.errors import CogbenchError, counted, listing
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import Estimate, effective_df, with_raters
from cogbench.survey import Survey

# What the score is called in a task with several scales, where each cell's cramer is divided by its worst value.
POOLED = "pooled_distance"
_SAME_FOR_ANY_SYSTEM = ["rated", "scored", "weight", "alone"]


def score_by(system: Evaluation, subgroups: Subgroups) -> dict[str, Any]:
    """Each group's score with its interval, and under "gap" the test of that score minus the other groups'."""
    return _found(GroupMeans(system.survey, subgroups, distances(system, subgroups.group)))


def compare_by(first: Evaluation, second: Evaluation, subgroups: Subgroups) -> dict[str, Any]:
    """As `score_by`, for B's score minus A's. That difference is tested too, and each group also has "a" and "b"."""
    survey, (a, b) = first.survey, (distances(one, subgroups.group) for one in (first, second))
    differences = (b - a).assign(**{name: a[name] for name in _SAME_FOR_ANY_SYSTEM})
    means = GroupMeans(survey, subgroups, differences)
    found, scores = _found(means), [GroupMeans(survey, subgroups, one).scores for one in (a, b)]
    tests = holm({subgroups.names[group]: t_test(means.estimate(group)) for group in means.scored})
    for group in means.scored:
        name = subgroups.names[group]
        found["groups"][name] |= {"a": float(scores[0][group]), "b": float(scores[1][group])}
        found["groups"][name] |= {key: tests[name][key] for key in ("p", "p_adjusted", "significant")}
    return found


class GroupMeans:
    """The groups' scores, and the errors of any contrast of them. `sums` is what `distances` gives.

    Attributes:
        totals: `sums`, added up for each group.
        raters, situations: per group, how many its score rests on.
        scores: per group. NaN if no rating of it has a partner.
        scored: the positions of the groups that have a score.
    """

    def __init__(self, survey: Survey, subgroups: Subgroups, sums: pd.DataFrame) -> None:
        self.survey, self.subgroups, groups = survey, subgroups, len(subgroups.names)
        self.totals = {name: np.bincount(subgroups.group, sums[name], groups) for name in COLUMNS}
        self.scores = self.totals["total"] / np.where(self.totals["weight"], self.totals["weight"], np.nan)
        self.scored = np.flatnonzero(self.totals["weight"]).tolist()
        used = np.flatnonzero(sums["weight"])
        own = {name: sums[name].to_numpy()[used] for name in COLUMNS}
        self._group, self._person = subgroups.group[used], people_of(survey)[used]
        self._situation = survey.responses["situation"].to_numpy()[used]
        score, weight = self.scores[self._group], self.totals["weight"][self._group]
        self._load = own["weight"] / weight

        # A large part of a small group lies close to the group's mean, because it has pulled that mean along.
        self.situations, without_situation = self._units(self._situation)
        self.raters, without_person = self._units(self._person)
        residual, residual_alone = own["total"] - score * own["weight"], own["alone_total"] - score * own["alone"]
        self._term = (residual + own["through_lean"]) / weight / np.sqrt(without_situation)
        self._influence = (residual_alone / without_person + own["through_lean"] + own["through_pairs"]) / weight

    def estimate(self, group: int) -> Estimate:
        # As in `Design._curvature`: a distance is flat where the raters happen to lean as the system does.
        curvature = 2 * max(0.0, self.totals["shared"][group]) / self.totals["weight"][group]
        return self._contrast(np.eye(len(self.scores))[group], curvature)

    def gap(self, group: int) -> Estimate:
        """A group's score minus the mean of the others', each weighted by its number of cells."""
        others = self.totals["weight"] * (np.arange(len(self.scores)) != group) * (self.situations > 1)
        return self._contrast(np.eye(len(others))[group] - others / others.sum()) if others.any() else Estimate()

    def _units(self, unit: Ints) -> tuple[Ints, Floats]:
        """Per group, its number of situations or people. Per response, the share of its group outside its own."""
        groups = len(self.scores)
        keys, which = np.unique(unit * groups + self._group, return_inverse=True)
        return np.bincount(keys % groups, minlength=groups), (1 - np.bincount(which, self._load)[which]).clip(min=1e-9)

    def _contrast(self, coefficients: Floats, curvature: float = 0) -> Estimate:
        value = float(coefficients @ np.nan_to_num(self.scores))
        if (self.situations[coefficients != 0] < 2).any():
            return Estimate(value)
        factor = coefficients[self._group]
        load = abs(factor) * self._load
        error = float(np.linalg.norm(np.bincount(self._situation, factor * self._term)))
        fixed = Estimate(value, error, effective_df(np.bincount(self._situation, load)), error)
        if not self.survey.named_raters:
            return fixed
        own = factor != 0
        return with_raters(fixed, (factor * self._influence)[own], self._person[own], curvature, load[own])


def _found(means: GroupMeans) -> dict[str, Any]:
    survey, subgroups, totals = means.survey, means.subgroups, means.totals
    if not means.scored:
        raise CogbenchError(
            f"--by {subgroups.column}: no group can be scored. That needs cells with two raters or more, and groups "
            "with two people or more, to tell the system's error from people's disagreement."
        )
    gaps = {group: t_test(means.gap(group)) for group in means.scored}
    # Two groups have one gap between them, and it is one test.
    is_one_test = sum(test["p"] is not None for test in gaps.values()) == 2
    gaps = {group: holm({group: test})[group] for group, test in gaps.items()} if is_one_test else holm(gaps)
    groups = {}
    for group in means.scored:
        own = t_test(means.estimate(group))
        groups[subgroups.names[group]] = {
            "raters": int(means.raters[group]) if survey.named_raters else None,
            "situations": int(means.situations[group]),
            "ratings": int(totals["scored"][group]),
            "alone": int(totals["alone"][group]),
            "value": own["difference"],
            **{key: own[key] for key in ("stderr", "df", "stderr_fixed_raters", "low", "high")},
            "gap": gaps[group],
        }
    metric = "cramer" if survey.is_one_scale else POOLED if any(one.ordered for one in survey.dimensions) else "brier"
    of = "raters" if subgroups.of_raters else "situations"
    return {"column": subgroups.column, "of": of, "metric": metric, "groups": groups, "caveats": _caveats(means)}


def _caveats(means: GroupMeans) -> list[str]:
    totals, names = means.totals, np.array(means.subgroups.names, object)
    unscored = names[(totals["rated"] > 0) & (totals["scored"] == 0)]
    left_out = int((totals["rated"] - totals["scored"])[totals["scored"] > 0].sum())
    notes = {
        f"No score for {listing(unscored)}: a group needs two people, and cells with two raters.": len(unscored),
        f"For want of another to be paired with, the scores leave out {counted(left_out, 'rating')}.": left_out,
    }
    return [note for note, applies in notes.items() if applies]
