"""Systems that ignore the text. They are fitted on the whole task's ratings, as in the paper."""

import numpy as np
import pandas as pd

from cogbench.arrays import Floats
from cogbench.errors import CogbenchError, suggestion
from cogbench.predictions import Predictions
from cogbench.survey import Survey


def prior(survey: Survey) -> Floats:
    """Shape (dimensions, points): each dimension's pooled distribution."""
    pooled = survey.counts.sum(axis=0)
    return pooled / pooled.sum(axis=1, keepdims=True)


def majority(survey: Survey) -> Floats:
    """Each dimension's most frequent rating: the lowest, if several tie."""
    return np.eye(survey.scale.size)[prior(survey).argmax(axis=1)]


def uniform(survey: Survey) -> Floats:
    return np.full((len(survey.dimensions), survey.scale.size), 1 / survey.scale.size)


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
