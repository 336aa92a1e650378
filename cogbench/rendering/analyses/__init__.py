"""A report's analyses of one set of options. Each gives no section where it would mean nothing."""

from cogbench.rendering.analyses.dimensions import dimensions
from cogbench.rendering.analyses.distributions import distributions, moments
from cogbench.rendering.analyses.metrics import correlations, temperature
from cogbench.rendering.analyses.part import Part
from cogbench.rendering.analyses.raters import consensus, modality, variance_by_group
from cogbench.rendering.analyses.situations import worst_situations
from cogbench.rendering.sections import Section

_IN_ORDER = (
    dimensions,
    moments,
    distributions,
    consensus,
    worst_situations,
    variance_by_group,
    modality,
    temperature,
    correlations,
)


def analyses(part: Part) -> list[Section]:
    return [section for analysis in _IN_ORDER for section in analysis(part)]
