"""What the analyses are given."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cogbench.analysis import breakdowns
from cogbench.rendering.option_words import shared_names
from cogbench.rendering.sections import for_each
from cogbench.scoring.summary import Evaluation
from cogbench.survey import Survey

PAPER = "Zhou et al. 2025"


@dataclass(frozen=True, eq=False)
class Part:
    """The systems, on dimensions that have the same options.

    Attributes:
        leader: the system by whose scores the dimensions are put in order.
        situations: what may be shown of each: its `id` and, unless they are left out, its `text` and `fields`.
    """

    systems: dict[str, Evaluation]
    prior: Evaluation
    leader: str
    situations: pd.DataFrame

    @property
    def survey(self) -> Survey:
        return self.prior.survey

    @property
    def first(self) -> Evaluation:
        return next(iter(self.systems.values()))

    @property
    def distance(self) -> str | None:
        """The metric that dimensions and situations are ranked by."""
        return self.first.ranking_metric

    @property
    def has_panels(self) -> bool:
        """Whether some cell has two raters."""
        return self.distance in ("cramer", "brier")

    @property
    def is_scale(self) -> bool:
        """Whether the options are ordered, and more than yes and no."""
        return self.survey.is_ordered and self.survey.scale.size > 2

    @property
    def upper_option(self) -> str:
        """What to call the second of two options."""
        names = shared_names(self.survey)
        return f"“{names[-1]}”" if names else "the second option"

    @property
    def unit(self) -> str:
        return "bins" if self.survey.dimensions[0].slider else "points"

    @cached_property
    def by_dimension(self) -> pd.DataFrame:
        """A row for each system and dimension, with its scores and, on ordered options, its bias."""
        return for_each(self.systems, breakdowns.dimension_scores, "dimension")

    @property
    def leaders_scores(self) -> pd.DataFrame:
        """By dimension."""
        return self.by_dimension[self.by_dimension["system"] == self.leader].set_index("dimension")

    @cached_property
    def ranked_dimensions(self) -> pd.Index:
        """From the leader's best to its worst."""
        own = self.leaders_scores
        return (own.sort_values(self.distance, kind="stable") if self.distance else own).index
