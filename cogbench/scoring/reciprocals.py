"""Intervals for a ratio whose divisor can be near 0, as that of `worth_raters` is for a very good system.

The ratio's own error then means little, but its reciprocal is well behaved. So intervals are made for the reciprocal,
and turned over. A ratio's margin is that of the delta method: the reciprocal's margin times the ratio squared.
"""

from math import inf

import numpy as np


def interval(value: float, margin: float) -> tuple[float, float]:
    """It has no upper end if the divisor may be 0.

    >>> interval(4.0, 4.0)
    (2.0, inf)
    """
    relative = margin / value if value else 0
    return value / (1 + relative), value / (1 - relative) if relative < 1 else inf


def difference_interval(values: tuple[float, float], margins: tuple[float, float], gap: float) -> tuple[float, float]:
    """The interval of the second ratio minus the first. `gap` is the margin of the difference of their reciprocals.

    It is the range of that difference around the two reciprocals' joint ellipse, so it leaves out 0 just when their
    test does.
    """
    first, second = (margin / value**2 for value, margin in zip(values, margins, strict=True))
    correlation = np.clip((first**2 + second**2 - gap**2) / (2 * first * second), -1, 1) if first * second else 0
    angles = np.linspace(0, 2 * np.pi, 3600)
    around = np.stack([first * np.cos(angles), second * np.cos(angles + np.arccos(correlation))])
    with np.errstate(divide="ignore", invalid="ignore"):
        differences = np.diff(1 / (1 / np.array(values)[:, None] + around).clip(min=0), axis=0)
    return float(np.nanmin(differences)), float(np.nanmax(differences))
