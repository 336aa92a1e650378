"""The ranked probability score, which training and calibration both minimise."""

from typing import Any


def ranked_probability_scores(probabilities: Any) -> Any:
    """Score a distribution against each possible rating: the squared distance between its CDF and the rating's.

    It takes a NumPy array or a torch tensor whose last axis is the scale's points. The result has the same shape, and
    entry k of that axis is the score if the rating is k.

    >>> import numpy as np
    >>> ranked_probability_scores(np.array([0.5, 0.5, 0.0])).tolist()
    [0.25, 0.25, 1.25]
    """
    at_most = probabilities.cumsum(-1)
    # The lowest rating's CDF is 1 throughout. Each higher rating turns one more term from (1 - F)^2 into F^2.
    lowest, change = ((1 - at_most) ** 2).sum(-1)[..., None], 2 * at_most - 1
    return lowest + change.cumsum(-1) - change
