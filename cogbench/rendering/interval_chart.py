"""Where bars and their intervals lie on an axis, in percent of its width. A page draws them with CSS."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

_STEPS = (1, 2, 5, 10)
_MOST_STEPS = 5
# An interval may stretch the axis by this share of the scores' own span. A wider one is cut, or it would hide the bars.
_STRETCH = 0.3


@dataclass(frozen=True)
class Bar:
    """A bar from `start` to `end`, one of which is the `point`, and an interval from `low` to `high`."""

    start: float
    end: float
    point: float
    low: float | None = None
    high: float | None = None
    is_cut_below: bool = False
    is_cut_above: bool = False


@dataclass(frozen=True)
class Axis:
    """An axis that holds 0 and every score. It begins and ends at a tick."""

    ticks: list[float]

    @classmethod
    def around(cls, scores: Sequence[float], interval_ends: Sequence[float]) -> Self:
        lowest, highest = min(0, *scores), max(0, *scores)
        room = _STRETCH * (highest - lowest or 1)
        highest = min(max([highest, *interval_ends]), highest + room)
        if lowest < 0:
            lowest = max(min([lowest, *interval_ends]), lowest - room)
        least_step = (highest - lowest or 1) / _MOST_STEPS
        unit = 10.0 ** math.floor(math.log10(least_step))
        step = next(unit * factor for factor in _STEPS if unit * factor >= least_step)
        first = math.floor(lowest / step)
        return cls([number * step for number in range(first, max(math.ceil(highest / step), first + 1) + 1)])

    def position(self, value: float) -> float:
        first, last = self.ticks[0], self.ticks[-1]
        return round(100 * min(max((value - first) / (last - first), 0), 1), 1)

    def bar(self, score: float, interval: tuple[float, float] | None) -> Bar:
        point = self.position(score)
        start, end = sorted([self.position(0), point])
        if interval is None:
            return Bar(start, end, point)
        low, high = interval
        return Bar(
            start, end, point, self.position(low), self.position(high), low < self.ticks[0], high > self.ticks[-1]
        )
