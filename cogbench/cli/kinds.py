"""How a task reads each dimension's answers, in words. `new-task` and `validate` show it, so that a slip is seen."""

from collections import defaultdict

from cogbench.errors import listing
from cogbench.spec.schema import MAX_CHOICES, TaskSpec
from cogbench.survey import Dimension, Survey


def kinds_of_question(spec: TaskSpec, survey: Survey) -> list[str]:
    """A line for each set of options, and then how to say that options have no order."""
    names = defaultdict(list)
    for dimension, own in zip(survey.dimensions, spec.dimension_specs.values(), strict=True):
        names[_described(dimension)].append(dimension.name + " (reversed)" * own.reverse)
    lines = [f"{listing(own, 8)}: {options}" for options, own in names.items()]
    if any(one.ordered and not one.slider and len(one.options) > 2 for one in survey.dimensions):
        lines.append("If a question's options have no order, list them as its `choices`, or use new-task's --choices.")
    return lines


def _described(dimension: Dimension) -> str:
    labels = [option.label or str(option.value) for option in dimension.options]
    if not dimension.ordered:
        return f"choices in no order: {listing(labels, MAX_CHOICES)}"
    if dimension.slider:
        return f"a slider from {dimension.slider}, in bins: {' < '.join(labels)}"
    return f"in this order: {' < '.join(labels)}"
