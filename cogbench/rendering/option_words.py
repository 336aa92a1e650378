"""A dimension's options, by their words."""

from cogbench.errors import listing
from cogbench.survey import Survey


def option_names(survey: Survey, position: int) -> list[str]:
    """Such as "Yes" or "anger". On a longer scale the number comes first: "4" or "5: Extremely"."""
    dimension, words = survey.dimensions[position], _words(survey, position)
    if not dimension.ordered or (len(words) == 2 and all(words.values())):
        return [*words.values()]
    return [f"{number}: {word}" if word not in ("", str(number)) else str(number) for number, word in words.items()]


def scale_in_words(survey: Survey, position: int) -> str:
    """Such as "1: Not at all, 5: Extremely"."""
    return ", ".join(f"{number}: {word}" for number, word in _words(survey, position).items() if word)


def shared_names(part: Survey) -> list[str] | None:
    """The options' names, unless the dimensions have different words for them."""
    first, *others = (option_names(part, position) for position in range(len(part.dimensions)))
    return first if all(other == first for other in others) else None


def part_in_words(part: Survey) -> str:
    """What to call the dimensions that share a set of options."""
    if not part.is_ordered:
        return listing(part.dimension_names, 2)
    if slider := part.dimensions[0].slider:
        return f"slider from {slider} in {part.scale.size} bins"
    names = shared_names(part)
    return " or ".join(names) if names and len(names) == 2 else f"scale from {part.scale}"


def _words(survey: Survey, position: int) -> dict[int, str]:
    """By each option's number: its label and its anchor, or "" if it has neither."""
    dimension, ratings = survey.dimensions[position], survey.scales[position].ratings
    labels = {option.value: option.label for option in dimension.options}
    anchors = {ratings[0]: dimension.low, ratings[-1]: dimension.high}
    if dimension.middle and len(ratings) % 2:
        anchors[ratings[len(ratings) // 2]] = dimension.middle
    words = {}
    for number in ratings:
        label, anchor = labels.get(number), anchors.get(number)
        words[number] = f"{label} ({anchor})" if label and anchor and label != anchor else label or anchor or ""
    return words
