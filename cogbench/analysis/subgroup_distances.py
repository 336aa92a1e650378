"""A system's distance to each group of raters, response by response.

`cramer` is the mean product of two raters' gaps to the prediction. One rater's *squared* gap would also hold how much
their group disagrees. So each rating is paired with the others of its group in its cell. A rating that has none is
paired with the cell's other raters, moved by how its group leans from them on average. docs/groups.md says more.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cogbench.arrays import Floats, Ints
from cogbench.scoring.metrics.cramer import model_noise
from cogbench.scoring.panels import Panels
from cogbench.scoring.summary import Evaluation
from cogbench.survey import MISSING, Survey

COLUMNS = ["rated", "scored", "weight", "total", "alone", "alone_total", "through_lean", "through_pairs", "shared"]


def people_of(survey: Survey) -> Ints:
    """Per response, a number for the person. Raters without names count as new in each situation."""
    return pd.factorize(survey.responses["rater"])[0] if survey.named_raters else np.arange(len(survey.responses))


def distances(system: Evaluation, group: Ints) -> pd.DataFrame:
    """A row for each response, with sums over its ratings. A group's score is its `total` over its `weight`.

    Columns:
        rated, scored: how many of its ratings the system predicted, and how many of those have a partner.
        weight, total: each cell has a weight of 1 for each group in it, which the group's members share.
        alone, alone_total: the same for the scored ratings that are their group's only one in the cell.
        through_lean: how far it moves its group's total by being part of the group's average lean.
        through_pairs: how far it moves that total by differing from its group's others in its cells.
        shared: its part in how far the group's total would be from 0, by chance, because raters lean.
    """
    survey = system.survey
    situation, person = survey.responses["situation"].to_numpy(), people_of(survey)
    sums = np.zeros((len(group), len(COLUMNS)))
    for response, gaps, noise in _gaps_by_dimension(system):
        sums[response] += _one_dimension(gaps, noise, situation[response], group[response], person[response])
    return pd.DataFrame(sums, columns=COLUMNS)


def _gaps_by_dimension(system: Evaluation) -> Iterator[tuple[Ints, Floats, Floats]]:
    """The responses that rate a dimension, the prediction's gap to each rating, and the noise of few replies.

    Gaps are scaled so that the dot product of two is in the units of the score.
    """
    are_pooled = len(system.survey.parts) > 1
    for part in system.parts.values():
        survey, aligned, panels = part.survey, part.aligned, Panels(part.survey, part.cells)
        unit = 1 / panels.worst_score if are_pooled else 1
        scale = np.sqrt(panels.total(np.full((1, 1), unit)))
        predicted, answers = panels.shares(part.cells.probabilities), panels.shares(np.eye(survey.scale.size))
        noise = np.zeros(len(predicted)) if panels.profiles else model_noise(panels) * unit
        units = np.arange(len(survey.responses)) if panels.profiles else survey.responses["situation"].to_numpy()
        row_of = np.full((units.max() + 1, len(survey.dimensions)), -1)
        row_of[aligned.unit, aligned.dimension[aligned.cell]] = np.arange(len(predicted))
        for dimension in np.unique(aligned.dimension):
            rows, points = row_of[units, dimension], survey.points[:, dimension]
            response = np.flatnonzero((rows >= 0) & (points != MISSING))
            yield response, (predicted[rows[response]] - answers[points[response]]) * scale, noise[rows[response]]


def _one_dimension(gaps: Floats, noise: Floats, situation: Ints, group: Ints, person: Ints) -> Floats:
    """The `COLUMNS` of each rating."""
    ones, groups = np.ones((len(gaps), 1)), group.max() + 1
    panel, member = situation * groups + group, person * groups + group

    def of_other_members(values: Floats) -> Floats:
        """The sum over the group's ratings by other people, in any situation."""
        return _totals(values, group) - _totals(values, member)

    members, own_total = _totals(ones, panel), _totals(gaps, panel)
    outsiders = _totals(ones, situation) - members
    outside = (_totals(gaps, situation) - own_total) / outsiders.clip(min=1)
    beside_outsiders = ones * (outsiders > 0)
    witnesses = of_other_members(beside_outsiders)
    lean = of_other_members((gaps - outside) * beside_outsiders) / witnesses.clip(min=1)
    stand_in, has_stand_in = outside + lean, (outsiders > 0) & (witnesses > 0)

    paired, alone = members > 1, (members == 1) & has_stand_in
    partner = np.where(paired, (own_total - gaps) / (members - 1).clip(min=1), stand_in)
    weight, product = (paired | alone) / members, _dot(gaps, partner)
    value = product - noise[:, None]

    # The product without this rating: of the other members' pairs, or of its one partner with a stand-in.
    squares = _dot(gaps, gaps)
    other_pairs = (members - 1) ** 2 * _dot(partner, partner) - (_totals(squares, panel) - squares)
    without = np.select(
        [members > 2, has_stand_in],
        [other_pairs / ((members - 1) * (members - 2)).clip(min=1), _dot(partner, stand_in)],
        product - (squares - _dot(partner, partner)) / 2,
    )
    through_pairs = 2 * paired * weight * (product - without)
    pull = of_other_members(gaps * alone / witnesses.clip(min=1))
    through_lean = beside_outsiders * _dot(gaps - stand_in, pull)
    apart = weight * (gaps - partner)
    shared = _dot(apart, _totals(apart, member) - apart) / _totals(weight, group).clip(min=1)
    sums = [ones, paired | alone, weight, weight * value, alone, alone * value]
    return np.hstack([*sums, through_lean, through_pairs, shared])


def _totals(values: Floats, key: Ints) -> Floats:
    """For each row, the sum over the rows that have its key."""
    return np.stack([np.bincount(key, column)[key] for column in values.T], axis=1)


def _dot(first: Floats, second: Floats) -> Floats:
    return (first * second).sum(axis=1, keepdims=True)
