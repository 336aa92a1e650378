"""The scales in words that survey tools usually offer."""

from cogbench.tables.values import folded


def _two_sided(low: str, high: str, middles: list[str], steps: list[str]) -> list[list[str]]:
    """Each step, such as "Strongly|Somewhat", runs from the end to the middle."""
    scales = []
    for step in steps:
        sides = [[f"{word} {end}".strip().capitalize() for word in step.split("|")] for end in (low, high)]
        scales += [[*sides[0], *filter(None, [middle]), *reversed(sides[1])] for middle in middles]
    return scales


def _one_sided(word: str) -> list[str]:
    return [f"{step} {word}".strip() for step in ("Not at all", "Slightly", "Moderately", "Very", "Extremely")]


_AGREEMENT_STEPS = ["Strongly|", "Strongly|Somewhat", "Strongly||Somewhat", "Strongly||Slightly"]
_QUALITIES = {"likely": "unlikely", "pleasant": "unpleasant", "positive": "negative", "good": "bad", "fair": "unfair"}
_QUALITIES |= {"satisfied": "dissatisfied", "easy": "difficult", "appropriate": "inappropriate"}
_QUALITY_STEPS = ["Extremely|Somewhat", "Very|", "Very|Somewhat", "Extremely|Moderately|Slightly", ""]
# The usual answers of survey tools, lowest first.
_KNOWN_SCALES = [
    *_two_sided("disagree", "agree", ["Neither agree nor disagree", "Neutral", "Neither", ""], _AGREEMENT_STEPS),
    *(
        scale
        for high, low in _QUALITIES.items()
        for scale in _two_sided(low, high, [f"Neither {high} nor {low}", "Neutral", ""], _QUALITY_STEPS)
    ),
    *map(_one_sided, ["", "important", "offensive", "likely", "confident"]),
    ["Not at all", "A little", "Moderately", "Quite a bit", "Extremely"],
    ["None at all", "A little", "A moderate amount", "A lot", "A great deal"],
    ["Never", "Rarely", "Sometimes", "Often", "Always"],
    ["Never", "Sometimes", "About half the time", "Most of the time", "Always"],
    ["Definitely not", "Probably not", "Might or might not", "Probably yes", "Definitely yes"],
    ["Low", "Medium", "High"],
]


def known_scale(spellings: set[str]) -> list[str] | None:
    """One odd answer among a scale's is a slip or a label of the study's own, and does not make it unordered."""
    if len(spellings) < 2:
        return None
    best = min(_KNOWN_SCALES, key=lambda scale: (_odd_answers(spellings, scale), _penalised_size(spellings, scale)))
    allowed = 1 if len(spellings) > 3 else 0
    return best if _odd_answers(spellings, best) <= allowed else None


def _odd_answers(spellings: set[str], scale: list[str]) -> int:
    return len(spellings - set(map(folded, scale)))


def _penalised_size(spellings: set[str], scale: list[str]) -> int:
    """The shortest scale that fits wins. But a few answers may miss the middle, and a scale seldom lacks one."""
    lacks_middle = len(scale) % 2 == 0
    if lacks_middle and len(spellings) < len(scale):
        return len(scale) + 2
    return len(scale)
