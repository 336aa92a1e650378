"""The ranked probability score and the Brier score, which training and calibration both minimise."""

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


def proper_scores(probabilities: Any, sizes: Any, ordered: Any) -> Any:
    """As `ranked_probability_scores`, for dimensions whose options differ. Unordered ones get half the Brier score.

    `sizes` is each dimension's number of options, and `ordered` whether they have an order. Both must broadcast against
    `probabilities`. Each dimension has the weight that it has in `skill`, scaled so that the longest scale has 1.

    >>> import numpy as np
    >>> proper_scores(np.array([0.5, 0.5, 0.0]), np.array(3), np.array(False)).tolist()
    [0.25, 0.25, 0.75]
    """
    ranked = ranked_probability_scores(probabilities)
    if ordered.all() and (sizes == probabilities.shape[-1]).all():
        return ranked
    longest = ((sizes - 1) * ordered).max().clip(min=1)
    return longest * (ranked / (sizes - 1) * ordered + brier_scores(probabilities) * ~ordered)


def brier_scores(probabilities: Any) -> Any:
    """Half the squared distance from a distribution to each possible choice."""
    return ((probabilities**2).sum(-1)[..., None] + 1) / 2 - probabilities
