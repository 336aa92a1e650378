"""What kind of question a column's answers belong to."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from cogbench.corpora.answer_key import numbered_label
from cogbench.drafting.known_scales import known_scale
from cogbench.spec.schema import MAX_CHOICES, MAX_SCALE_POINTS, PLACEHOLDER
from cogbench.tables.values import BLANKS, canonical, folded, to_number

Keys = dict[str, Any]

ANCHORS = {"low": "Not at all", "high": "Extremely"}
_SLIDER_BINS = 5
_LONGEST_CHOICE_WORDS = 8
# With fewer answers than this, an end of the scale may well be unused.
_ENOUGH_FOR_ENDS = 40
_SHORTEST_RUN, _MOST_STRAYS, _STRAY_DISTANCE = 4, 4, 4
# Codes for no answer start here. A gap below a lower number is more likely a rating that nobody chose.
_LOWEST_CODE = 8
# The comma in 1,000 joins nothing.
_TICK_JOINT = re.compile(r"[,;](?!\d{3})")
# Prose has a space after a comma, and Qualtrics joins ticks without one.
_BARE_JOINT = re.compile(r"[,;][^\W\d]")
_NO_ANSWER = re.compile(
    r"(i )?(don't|do not) know|prefer not to (say|answer)|not (applicable|asked|answered)|no (answer|response)"
    r"|skipped|refused|refusal|missing"
)
_NO_ANSWER_CODE = re.compile(r"-9+")


_DEGREES = re.compile(r"\b(very|slightly|somewhat|extremely|moderately|strongly|not at all|(dis)?agree|a little)\b")


@dataclass(frozen=True)
class Answers:
    """A question's distinct answers, how many there are in all, and the file's words for its codes."""

    values: list[str]
    count: int
    value_labels: Mapping[str, str]

    def without(self, missing: Collection[str]) -> "Answers":
        absent = BLANKS | set(map(canonical, missing))
        labels = {
            code: word for code, word in self.value_labels.items() if absent.isdisjoint(map(canonical, (code, word)))
        }
        values = {canonical(value): value for value in self.values if canonical(value) not in absent}
        return Answers(list(values.values()), self.count, labels)

    @property
    def is_plain(self) -> bool:
        """Whether there are answers, and none is a list or an object."""
        return bool(self.values) and not any(value.startswith(("{", "[")) for value in self.values)

    @property
    def non_answers(self) -> list[str]:
        codes = [value for value in self.values if _NO_ANSWER_CODE.fullmatch(canonical(value))]
        others = [to_number(value) for value in self.values if value not in codes]
        codes = [code for code in codes if not any(_is_near(other, to_number(code)) for other in others)]
        words = dict.fromkeys([*self.values, *self.value_labels.values()])
        return [*codes, *(word for word in words if _NO_ANSWER.fullmatch(canonical(word)))]

    @property
    def numbers(self) -> dict[float, str] | None:
        """Each answer's number and its words, if most answers have a number. Reading the task names the others."""
        codes = {word: code for code, word in self.value_labels.items()}
        numbers = {to_number(code): word for code, word in self.value_labels.items()}
        unnumbered = 0
        for value in self.values:
            if labelled := numbered_label(value):
                number, words = labelled
            elif _has_number(value):
                number, words = value, ""
            else:
                number, words = codes.get(value, ""), ""
            if not math.isfinite(to_number(number)):
                unnumbered += 1
            numbers[to_number(number)] = words or self.value_labels.get(number, "")
        numbers = {number: words for number, words in numbers.items() if math.isfinite(number)}
        return numbers if numbers and unnumbered < len(self.values) / 2 else None


def _is_near(answer: float, code: float) -> bool:
    """Beside an answer of -7 or -12, a -9 is a rating and no code."""
    return abs(answer - code) <= abs(code) / 3


def seems_ordered(words: Collection[str]) -> bool:
    return 2 * sum(bool(_DEGREES.search(folded(word))) for word in words) >= len(words)


def choices_of(answers: Answers) -> Keys:
    """In the order of the file's codes, or else of the alphabet."""
    return {"choices": list(dict.fromkeys([*answers.value_labels.values(), *sorted(answers.values, key=folded)]))}


def options_of(questions: dict[str, Answers]) -> dict[str, Keys]:
    """A dimension's keys for each question that has the answers of a scale, a slider or a choice."""
    found = {name: keys for name, answers in questions.items() if (keys := _options(answers))}
    scales = [keys["scale"] for keys in found.values() if isinstance(keys.get("scale"), dict)]
    unbinned = [scale for scale in scales if "bins" not in scale]
    widest_first = sorted(unbinned, key=lambda scale: scale["max"] - scale["min"], reverse=True)
    for name, keys in found.items():
        answers = questions[name]
        may_lack_an_end = answers.count < _ENOUGH_FOR_ENDS and not answers.value_labels
        if may_lack_an_end and keys.get("scale") in unbinned:
            wider = (scale for scale in widest_first if _is_within(keys["scale"], scale, answers))
            keys["scale"] = next(wider, keys["scale"])
    return found


def _is_within(own: Keys, other: Keys, answers: Answers) -> bool:
    if "labels" in own or "labels" in other:
        return "labels" in own and set(map(folded, answers.values)) <= set(map(folded, other.get("labels", ())))
    return other["min"] <= own["min"] and own["max"] <= other["max"] and own["low"] == other["low"]


def _options(answers: Answers) -> Keys | None:
    words = list(dict.fromkeys([*answers.value_labels.values(), *answers.values]))
    spellings = set(map(canonical, words))
    if not answers.is_plain:
        return None
    if spellings <= {"no", "yes"} or spellings == {"0", "1"}:
        return {"scale": "yes/no"}
    if spellings <= {"false", "true"}:
        return {"scale": "yes/no", "recode": {"False": 0, "True": 1}}
    if labels := known_scale(spellings):
        return {"scale": labelled_scale(labels)}
    is_in_words = len(words) == len(answers.value_labels) and not any(map(_has_number, words))
    if not is_in_words and (numbers := answers.numbers):
        return _numeric(numbers)
    if is_in_words and seems_ordered(words) and 2 <= len(words) <= MAX_SCALE_POINTS:
        return {"scale": labelled_scale(words)}
    is_short = all(len(word.split()) <= _LONGEST_CHOICE_WORDS for word in words)
    is_repeated = is_in_words or len(words) < answers.count
    if is_short and is_repeated and 2 <= len(words) <= MAX_CHOICES and not _are_ticked_boxes(words):
        return choices_of(answers)
    return None


def _are_ticked_boxes(words: list[str]) -> bool:
    """Whether answers join several options, as "Joy,Fear" does and "Yes, often" does not."""
    if all(_BARE_JOINT.search(word) for word in words):
        return True
    spellings = set(map(canonical, words))
    first_positions: dict[str, int] = {}
    for word in filter(_TICK_JOINT.search, words):
        parts = [canonical(part) for part in _TICK_JOINT.split(word) if part.strip()]
        for position, part in enumerate(parts):
            # An option may be ticked alone, and it moves along when one before it is ticked too.
            if part in spellings or first_positions.setdefault(part, position) != position:
                return True
    return False


def _has_number(word: str) -> bool:
    return math.isfinite(to_number(word)) or bool(numbered_label(word))


def labelled_scale(labels: list[str]) -> Keys:
    return {"min": 1, "max": len(labels), "labels": labels}


def _numeric(numbers: dict[float, str]) -> Keys | None:
    numbers = _without_strays(numbers)
    low, high = math.floor(min(numbers)), math.ceil(max(numbers))
    ends = {"low": numbers.get(low) or ANCHORS["low"], "high": numbers.get(high) or ANCHORS["high"]}
    if low == high or low < -100 or high > 100:
        return None
    if all(number.is_integer() for number in numbers) and high - low < MAX_SCALE_POINTS and high <= MAX_SCALE_POINTS:
        return {"scale": {"min": min(low, 1), "max": high, **ends}}
    if low >= 0 and high > MAX_SCALE_POINTS:
        low, high = 0, 100
    return {"scale": {"min": low, "max": high, "bins": _SLIDER_BINS, **ends}}


def _without_strays(numbers: dict[float, str]) -> dict[float, str]:
    """Beside 1 to 5, a 9 or a 99 is a code or a slip. Left off the scale, it is an error that names its row."""
    top = next(number for number in count(math.floor(min(numbers))) if number + 1 not in numbers)
    strays = [number for number in numbers if number > top]
    is_scale = _SHORTEST_RUN <= len(numbers) - len(strays) <= MAX_SCALE_POINTS
    if is_scale and len(strays) <= _MOST_STRAYS and min(strays, default=0) >= top + _STRAY_DISTANCE:
        return {number: words for number, words in numbers.items() if number <= top}
    return numbers


def possible_code(answers: Answers, scale: Keys) -> int | None:
    """The top of a guessed scale, if it has no label and stands apart from the rest, as a 9 does from 1 to 7."""
    numbers, top = answers.numbers or {}, int(scale["max"])
    if "bins" in scale or top < _LOWEST_CODE or len(numbers) <= _SHORTEST_RUN:
        return None
    is_unlabelled = numbers.get(top) == ""
    return top if is_unlabelled and top - 1 not in numbers else None


def unnamed_choices(answers: Answers) -> Keys | None:
    """For answers that are stored as positions from 0. The task does not run until the user has named them."""
    positions = answers.numbers or {}
    if len(positions) < 2 or max(positions) >= MAX_CHOICES:
        return None
    size = int(max(positions)) + 1
    return {"choices": {position: f"{PLACEHOLDER} answer {position + 1}" for position in range(size)}}


def fits(answers: Answers, scale: Keys) -> bool:
    """Whether these are answers of the sort that the scale has, be they on it or not."""
    if not set(map(folded, scale.get("labels", ()))).isdisjoint(map(folded, answers.values)):
        return True
    numbers = answers.numbers
    if not numbers:
        return False
    is_slider = max(numbers) > MAX_SCALE_POINTS and len(answers.values) > MAX_SCALE_POINTS
    return "bins" in scale or not is_slider


def counted_from_zero(scale: Keys, answers: Answers) -> Keys:
    """jsPsych stores an answer's position, from 0. These keys read it as a rating on the scale."""
    size, numbers = scale["max"] - scale["min"] + 1, answers.numbers
    if not numbers or not scale["min"] or max(numbers) >= size:
        return {"scale": scale}
    return {"scale": scale, "recode": {position: scale["min"] + position for position in range(size)}}
