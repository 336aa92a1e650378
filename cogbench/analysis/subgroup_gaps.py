"""Whom does a system fit? Each group's score, and a test of its gap to the other groups."""

from typing import Any

import numpy as np
import pandas as pd

from cogbench.analysis.comparison import holm, t_test
from cogbench.analysis.subgroup_distances import distances, people_of
from cogbench.analysis.subgroups import Subgroups
from cogbench.arrays import Floats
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
        self.survey, self.subgroups = survey, subgroups
        sums = sums.assign(group=subgroups.group, situation=survey.responses["situation"], person=people_of(survey))
        self.totals = sums.groupby("group").sum().reindex(range(len(subgroups.names)), fill_value=0)
        self.scores = (self.totals["total"] / self.totals["weight"]).to_numpy()
        self.scored = np.flatnonzero(self.totals["weight"]).tolist()
        self._rows = rows = sums[sums["weight"] > 0]
        counts = rows.groupby("group")[["person", "situation"]].nunique().reindex(self.totals.index, fill_value=0)
        self.raters, self.situations = counts.to_numpy().T

        self._group = rows["group"].to_numpy()
        score, weight = self.scores[self._group], self.totals["weight"].to_numpy()[self._group]
        self._load = rows["weight"] / weight
        # A large part of a small group lies close to the group's mean, because it has pulled that mean along.
        of_situation, of_person = (
            (1 - self._load.groupby([self._group, rows[unit]]).transform("sum")).clip(lower=1e-9)
            for unit in ("situation", "person")
        )
        residual, residual_alone = rows["total"] - score * rows["weight"], rows["alone_total"] - score * rows["alone"]
        self._term = (residual + rows["through_lean"]) / weight / np.sqrt(of_situation)
        self._influence = (residual_alone / of_person + rows["through_lean"] + rows["through_pairs"]) / weight

    def estimate(self, group: int) -> Estimate:
        # As in `Design._curvature`: a distance is flat where the raters happen to lean as the system does.
        curvature = 2 * max(0.0, self.totals["shared"][group]) / self.totals["weight"][group]
        return self._contrast(np.eye(len(self.scores))[group], curvature)

    def gap(self, group: int) -> Estimate:
        """A group's score minus the mean of the others', each weighted by its number of cells."""
        others = self.totals["weight"].to_numpy() * (np.arange(len(self.scores)) != group) * (self.situations > 1)
        return self._contrast(np.eye(len(others))[group] - others / others.sum()) if others.any() else Estimate()

    def _contrast(self, coefficients: Floats, curvature: float = 0) -> Estimate:
        value = float(coefficients @ np.nan_to_num(self.scores))
        if (self.situations[coefficients != 0] < 2).any():
            return Estimate(value)
        own = coefficients[self._group] != 0
        rows, factor = self._rows[own], coefficients[self._group[own]]
        situation, person, load = rows["situation"], rows["person"].to_numpy(), abs(factor) * self._load[own]
        error = float(np.linalg.norm(np.bincount(situation, factor * self._term[own])))
        fixed = Estimate(value, error, effective_df(np.bincount(situation, load)), error)
        if not self.survey.named_raters:
            return fixed
        return with_raters(fixed, factor * self._influence[own].to_numpy(), person, curvature, load.to_numpy())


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
