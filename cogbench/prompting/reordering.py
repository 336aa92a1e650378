"""A dimension as a task with `option_order` shows it, and the wordings that would contradict that."""

import re
from dataclasses import replace

from cogbench.errors import CogbenchError, excerpt
from cogbench.files import read_text
from cogbench.prompting.templates import Template
from cogbench.resources import PROMPTS
from cogbench.survey import Answers, Dimension, Option, Scale

# No program can tell in every language whether a sentence gives a scale's direction, so a template's author says it.
DECLARATION = "{# any option order #}"
_NAMES_A_DIRECTION = re.compile(r"(?i)\b(?:high|low|larg|small|bigg)(?:er|est)? (?:number|rating|score|value)s?\b")


def as_shown(dimension: Dimension, answers: Answers) -> Dimension:
    """The numbers stay where they are, and the words move. A slider keeps its meaning, and is read from the top."""
    if not answers.order:
        return dimension
    labels = [dimension.options[point].label for point in answers.order]
    slider = dimension.slider and Scale(dimension.slider.high, dimension.slider.low)
    options = tuple(map(Option, answers.scale.ratings, labels))
    return replace(dimension, low=dimension.high, high=dimension.low, options=options, slider=slider)


def check_numbers_can_move(template: Template, dimension: Dimension, scale: Scale) -> None:
    """Refuse any fixed wording that would still give the numbers their old meaning."""
    if _explains_numbers(dimension, scale):
        raise CogbenchError(
            f"The statement of {dimension.name} says what the numbers mean, and `option_order` changes that: "
            f"{excerpt(dimension.statement, 200)}. Say it only in `low`, `high` or the options' words."
        )
    named = [] if dimension.slider else [(option.value, option.label) for option in dimension.options]
    for number, words in [*named, (scale.low, dimension.low), (scale.high, dimension.high)]:
        if words and re.search(rf"^\W*{number}\s*(?:$|[-=:.)(](?!\d))|\({number}\)", words):
            raise CogbenchError(
                f"The option {excerpt(words)} of {dimension.name} holds its own number, which `option_order` changes. "
                "Give it words alone."
            )
    if template.path.parent != PROMPTS and DECLARATION not in read_text(template.path):
        raise CogbenchError(
            f"`option_order` changes what the numbers mean, and {template.path} may say that in words of its own. "
            "Make it take their meaning only from `dimension` and `answer_format`, as in "
            f'"{{{{ scale.low }}}} means {{{{ dimension.low }}}}". Then add this line to it: {DECLARATION}'
        )


def _explains_numbers(dimension: Dimension, scale: Scale) -> bool:
    statement = dimension.statement.casefold()
    for number, anchor in (scale.low, dimension.low), (scale.high, dimension.high):
        found = re.search(
            rf"(?<![\w.-]){number}(?!\w|\.\d)(?P<explained>\s*[=(]| (?:means|being|for|if)\b)?", statement
        )
        if found and (found["explained"] or (anchor and anchor.casefold() in statement)):
            return True
    return bool(_NAMES_A_DIRECTION.search(statement))
