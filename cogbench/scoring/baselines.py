"""Systems that ignore the text. They are fitted on the whole task's ratings, as in the paper."""

import numpy as np
import pandas as pd

from cogbench.arrays import Floats, Ints
from cogbench.errors import CogbenchError, suggestion
from cogbench.predictions import Predictions
from cogbench.survey import Survey


def prior(survey: Survey) -> Floats:
    """Shape (dimensions, points): each dimension's pooled distribution."""
    pooled = survey.counts.sum(axis=0)
    return pooled / pooled.sum(axis=1, keepdims=True)


def majority(survey: Survey) -> Floats:
    """Each dimension's most frequent rating."""
    return np.eye(survey.scale.size)[most_likely(survey, prior(survey), np.arange(len(survey.dimensions)))]


def uniform(survey: Survey) -> Floats:
    return survey.offered / survey.offered.sum(axis=1, keepdims=True)


def most_likely(survey: Survey, weights: Floats, dimension: Ints) -> Ints:
    """Each row's heaviest point. A tie goes to the lowest rating, or to the unordered option that sorts first."""
    points = weights.argmax(axis=1)
    for position, one in enumerate(survey.dimensions):
        if not one.ordered:
            order, rows = np.argsort([str(option.label) for option in one.options]), dimension == position
            points[rows] = order[weights[rows][:, order].argmax(axis=1)]
    return points


BASELINES = {"uniform": uniform, "majority": majority, "prior": prior}


def baseline(survey: Survey, name: str) -> Predictions:
    if name not in BASELINES:
        raise CogbenchError(f"There is no baseline {name!r}. {suggestion(name, BASELINES)}")
    survey.require_ratings()
    situation, dimension = np.nonzero(survey.rated)
    names = np.array(survey.dimension_names)
    rows = pd.DataFrame({"item_id": survey.situations.index[situation], "dimension": names[dimension]})
    values = BASELINES[name](survey)[dimension]
    provenance = {"baseline": name, "method": "baseline"}
    return Predictions(survey.scale, rows, values, temperature=None, provenance=provenance, source=name).tied_to(survey)
