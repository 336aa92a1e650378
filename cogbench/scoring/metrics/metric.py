"""What a metric's entry in the registry holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cogbench.arrays import Floats
from cogbench.scoring.correlation import mean_correlation
from cogbench.scoring.panels import Panels
from cogbench.scoring.uncertainty import Design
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
        correlate: like `per_cell`, for a metric that is the two's correlation, averaged over the dimensions.
        applies: whether a run has this metric at all.
        options: the kind of dimension that it is measured on.
        pooled: whether a task with several sets of options has one figure for them all. Otherwise each has its own.
        fewest_raters: a cell with fewer raters is not scored. The functions must still accept a panel of one rater.
        tuned: whether it is measured at each fold's best temperature.
        counts_raters: whether its standard error counts the raters. False if other raters would not change it.
        headline: whether it is shown where there is room for only a few metrics, as in the README.
        seeded: whether it can be a Monte Carlo estimate, which another release of NumPy may not repeat exactly.
        fitted: whether `per_cell` rests on a fit to all the cells, so that one cell's value says little.
        reciprocal: whether its `divisor` can be near 0, so that intervals and tests are made for its reciprocal.
    """

    name: str
    meaning: str
    per_cell: Callable[[Panels], Floats]
    higher_is_better: bool = False
    divisor: Callable[[Panels], Floats] | None = None
    correlate: Callable[[Panels], Floats] | None = None
    applies: Callable[[RunKind], bool] = lambda run: True
    options: Literal["ordered", "unordered", "any"] = "ordered"
    pooled: bool = False
    fewest_raters: int = 1
    tuned: bool = False
    counts_raters: bool = True
    headline: bool = False
    seeded: bool = False
    fitted: bool = False
    reciprocal: bool = False

    def suits(self, part: Survey) -> bool:
        return self.options in ("any", "ordered" if part.is_ordered else "unordered")

    def key(self, survey: Survey, part: str) -> str:
        """What its figure on one of the survey's parts is called."""
        return self.name if self.pooled or len(survey.part_dimensions) == 1 else f"{self.name}_{part}"

    @property
    def second(self) -> Callable[[Panels], Floats] | None:
        """What is measured beside `per_cell`, if anything."""
        return self.divisor or self.correlate

    def combined(self, design: Design, per_cell: Floats, second: Floats) -> tuple[float, Floats]:
        """The score, and each panel's term in its error."""
        return mean_correlation(design, per_cell, second) if self.correlate else design.ratio(per_cell, second)

    @property
    def is_cell_mean(self) -> bool:
        """Whether the score is the plain mean of what each cell gives alone, at the run's own temperature."""
        return not (self.second or self.tuned or self.fitted)

    @property
    def better(self) -> str:
        return "higher" if self.higher_is_better else "lower"
