"""What a metric's entry in the registry holds."""

from collections.abc import Callable
from dataclasses import dataclass

from cogbench.arrays import Floats
from cogbench.scoring.panels import Panels
from cogbench.survey import Survey


@dataclass(frozen=True)
class RunKind:
    """What is known before a run: whether it predicts each rater, and whether it can be given another temperature."""

    survey: Survey
    profiles: bool
    tunable: bool


@dataclass(frozen=True)
class Metric:
    """A task's score is the sum of `per_cell` over its cells, divided by that of `divisor` or else by their number.

    Attributes:
        meaning: one sentence.
        per_cell: a value for each row of the Panels, or NaN where there is none.
        applies: whether a run has this metric at all.
        fewest_raters: a cell with fewer is not scored. The functions still get its panels, and panels of one rater.
        tuned: whether it is measured at each fold's best temperature.
        counts_raters: False if other raters would not change it.
        headline: whether it is shown where there is room for only a few metrics, as in the README.
    """

    name: str
    meaning: str
    per_cell: Callable[[Panels], Floats]
    higher_is_better: bool = False
    divisor: Callable[[Panels], Floats] | None = None
    applies: Callable[[RunKind], bool] = lambda setting: True
    fewest_raters: int = 1
    tuned: bool = False
    counts_raters: bool = True
    headline: bool = False
