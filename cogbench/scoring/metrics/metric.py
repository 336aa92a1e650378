"""What a metric's entry in the registry holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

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
    """A metric. Its score is the mean of `per_cell` over the cells or, with a `divisor`, the ratio of their sums.

    Attributes:
        meaning: one sentence.
        per_cell: a value for each row of the Panels, or NaN where there is none.
        divisor: like `per_cell`, for a metric that is a ratio.
        applies: whether a run has this metric at all.
        options: the kind of dimension that it is measured on.
        pooled: whether a task with several sets of options has one figure for them all. Otherwise each has its own.
        fewest_raters: a cell with fewer raters is not scored. The functions must still accept a panel of one rater.
        tuned: whether it is measured at each fold's best temperature.
        counts_raters: whether its standard error counts the raters. False if other raters would not change it.
        headline: whether it is shown where there is room for only a few metrics, as in the README.
        seeded: whether it can be a Monte Carlo estimate, which another release of NumPy may not repeat exactly.
    """

    name: str
    meaning: str
    per_cell: Callable[[Panels], Floats]
    higher_is_better: bool = False
    divisor: Callable[[Panels], Floats] | None = None
    applies: Callable[[RunKind], bool] = lambda run: True
    options: Literal["ordered", "unordered", "any"] = "ordered"
    pooled: bool = False
    fewest_raters: int = 1
    tuned: bool = False
    counts_raters: bool = True
    headline: bool = False
    seeded: bool = False

    def suits(self, part: Survey) -> bool:
        return self.options in ("any", "ordered" if part.is_ordered else "unordered")

    def key(self, survey: Survey, part: str) -> str:
        """What its figure on one of the survey's parts is called."""
        return self.name if self.pooled or len(survey.part_dimensions) == 1 else f"{self.name}_{part}"

    @property
    def is_cell_mean(self) -> bool:
        """Whether the score is the plain mean of `per_cell`, at the run's own temperature."""
        return self.divisor is None and not self.tuned

    @property
    def better(self) -> str:
        return "higher" if self.higher_is_better else "lower"
