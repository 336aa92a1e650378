"""How far the raters agree with each other."""

import numpy as np

from cogbench.scoring.draws import Ints


def krippendorff_alpha(counts: Ints) -> float | None:
    """With the interval distance, from counts of shape (cells, points). 1 is full agreement, 0 is chance."""
    counts = counts[counts.sum(axis=1) > 1]
    points, pooled = np.arange(counts.shape[1]), counts.sum(axis=0)
    distance = (points[:, None] - points) ** 2
    observed = (np.einsum("ci,ij,cj->c", counts, distance, counts) / (counts.sum(axis=1) - 1)).sum()
    by_chance = pooled @ distance @ pooled
    return float(1 - observed * (pooled.sum() - 1) / by_chance) if by_chance else None
