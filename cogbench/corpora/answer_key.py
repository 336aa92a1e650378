"""From stored answers (4, "4,0", "Strongly agree") to points among a dimension's options."""

import re
from collections.abc import Sequence
from math import floor

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.errors import CogbenchError, excerpt, listing
from cogbench.spec.schema import MAX_CHOICES, DimensionSpec, TaskSpec
from cogbench.survey import MISSING, Dimension
from cogbench.tables.error_values import ERROR_VALUES
from cogbench.tables.rows import Rows, first_true
from cogbench.tables.values import BLANKS, canonical, map_distinct, to_number

_UNKNOWN = -2
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_WORDS = r"(?P<words>[^\W\d]\D*?)"
# "1 - Not at all", "5 (Extremely)", "2. Agree", "(2) Agree" and "Agree (2)", but not "4 - 5" or "3 or 4".
_NUMBERED_LABELS = (
    re.compile(rf"(?P<number>-?\d+) *\( *{_WORDS}\)"),
    re.compile(rf"\(?(?P<number>-?\d+) *[-=:.()\N{{EN DASH}}] *{_WORDS}"),
    re.compile(rf"{_WORDS}\((?P<number>-?\d+)\)"),
    # A survey shows an end's words above or below its number.
    re.compile(rf"(?P<number>-?\d+) *\n\s*{_WORDS}"),
    re.compile(rf"{_WORDS}\n\s*(?P<number>-?\d+)"),
)


def numbered_label(answer: str) -> tuple[str, str] | None:
    """The number and the words of an answer that has both."""
    match = next(filter(None, (form.fullmatch(answer) for form in _NUMBERED_LABELS)), None)
    return (match["number"], match["words"].strip()) if match else None


class AnswerKey:
    """Reads the answers of all dimensions.

    Attributes:
        note: says so if the table has other words for a point than the task has.
    """

    def __init__(self, spec: TaskSpec, dimensions: Sequence[Dimension]) -> None:
        self._dimensions, self._specs = dimensions, list(spec.dimension_specs.values())
        self.note: str | None = None
        keys: dict[str, _Key] = {}
        self._keys = []
        for dimension, own in zip(dimensions, self._specs, strict=True):
            described = own.model_dump_json(include={"scale", "choices", "recode", "missing", "reverse"})
            self._keys.append(keys.get(described) or keys.setdefault(described, _Key(own, spec.task)))
            _check_missing(spec, dimension.name, self._keys[-1])

    def points(self, rows: Rows, column: str, dimension: int | NDArray[np.intp]) -> NDArray[np.int8]:
        """Each row's point, before any `reverse`. `dimension` is the position of the column's, or of each row's."""
        if np.ndim(dimension) == 0:
            return self._points(self._keys[int(dimension)], rows, column, dimension)
        points = np.empty(len(rows[column]), np.int8)
        for key in dict.fromkeys(self._keys):
            own = np.array([one is key for one in self._keys])[dimension]
            points[own] = self._points(key, rows if own.all() else rows.where(own), column, np.compress(own, dimension))
        return points

    def _points(self, key: "_Key", rows: Rows, column: str, dimension: int | NDArray[np.intp]) -> NDArray[np.int8]:
        points = map_distinct(rows[column], key.point, np.int8)
        if (row := first_true(points == _UNKNOWN)) is not None:
            answer = rows[column].iloc[row]
            if answer in ERROR_VALUES:
                fault = "is a spreadsheet's error value. Put the real value there, or list it in `missing`."
            elif answer.startswith(("[", "{")):
                fault = f"holds several values. Name one as `{column}.FIELD`, or list the column in `ratings.explode`."
            else:
                fault = f"is not {key.expected}." + " If the row is a second header, delete it." * (row == 0)
            raise rows.error(row, f"{excerpt(answer)} in column {column!r} {fault}")
        if key.words_of:
            answers = pd.DataFrame({"answer": rows[column].to_numpy(), "dimension": dimension, "point": points})
            for row, answer, position, point in answers.drop_duplicates().itertuples():
                if answer in key.words_of and (fault := self._disagreement(key.words_of[answer], position, point)):
                    raise rows.error(row, f"the number and the word of {excerpt(answer)} in column {column!r} {fault}")
        return points

    def _disagreement(self, words: str, position: int, point: int) -> str:
        """What is wrong, if the task gives these words to another point than their number has."""
        dimension, spec, known = self._dimensions[position], self._specs[position], self._keys[position].known
        low, last = spec.ratings.low, spec.ratings.size - 1
        # The anchors of a reversed dimension need not be those that its raters saw.
        anchors = {} if spec.reverse else {0: dimension.low, last / 2: dimension.middle, last: dimension.high}
        anchored = [place for place, anchor in anchors.items() if anchor and canonical(anchor) == canonical(words)]
        meant = anchored or [known.get(canonical(words), point)]
        if all(abs(place - point) >= 1 for place in meant):
            if spec.choices:
                return "disagree. Make `choices` follow the table's numbers."
            meaning = "no rating" if meant[0] == MISSING else f"{meant[0] + low:g}"
            return (
                f"disagree: in the task, {excerpt(words)} is {meaning}. Make `scale.labels`, or the anchors `low` and "
                "`high`, follow the table's numbers. Or give the whole answer its meaning in `recode` or `missing`."
            )
        own = anchors.get(point) or dict(enumerate(spec.labels)).get(point)
        if own and not anchored and canonical(words) not in known:
            self.note = self.note or (
                f"For {dimension.name}, the table calls {point + low} {excerpt(words)}, and the task "
                f"calls it {excerpt(own)}. Give the raters' own words in `{'choices' if spec.choices else 'scale'}`."
            )
        return ""


class _Key:
    """Reads the answers of the dimensions that have the same options.

    Attributes:
        known: the point of each answer that the task names, by its canonical spelling.
        words_of: the words of each answer so far that has both a number and words.
    """

    def __init__(self, spec: DimensionSpec, task: str) -> None:
        self._spec = spec
        self.words_of: dict[str, str] = {}
        points = {label: point for point, label in enumerate(spec.labels)}
        if scale := spec.scale:
            ratings = spec.recode or ({} if scale.bins else {str(rating): rating for rating in scale.ratings.ratings})
            ends = {label: end for label, end in ((scale.low, scale.min), (scale.high, scale.max)) if label}
            if off := [one for one in ratings.values() if one is not None and not scale.min <= one <= scale.max]:
                raise CogbenchError(
                    f"{task}: `recode` gives {off[0]}, off the scale {scale.min} to {scale.max}. Correct either."
                )
            stored = {answer: MISSING if one is None else self._point_at(one) for answer, one in ratings.items()}
            points = stored | points | {label: self._point_at(end) for label, end in ends.items()}
        else:
            points |= {answer: points[label] for answer, label in (spec.choices or {}).items()}
        self._rated = {canonical(answer): point for answer, point in points.items()}
        self.known = dict.fromkeys(BLANKS, MISSING) | self._rated
        self.known |= dict.fromkeys(map(canonical, spec.missing or ()), MISSING)

    def point(self, answer: str) -> int:
        if (point := self._plain_point(answer, self.known)) != _UNKNOWN:
            return point
        if not (numbered := numbered_label(answer)):
            return _UNKNOWN
        number, self.words_of[answer] = numbered
        point = self._plain_point(number, self.known)
        # SPSS's "9 - Refused" is no rating if `missing` lists its words, unless its number is an option.
        is_missing = point == _UNKNOWN and self.known.get(canonical(self.words_of[answer])) == MISSING
        return MISSING if is_missing else point

    def is_option(self, answer: str) -> bool:
        """Whether this would be a rating, were it not listed in `missing`."""
        return self._plain_point(answer, self._rated) >= 0

    @property
    def expected(self) -> str:
        """What an answer must be, and the cure."""
        spec, scale = self._spec, self._spec.scale
        if not scale:
            return (
                f"one of the `choices` ({listing(spec.choices or (), MAX_CHOICES)}). Correct it, add it there (as "
                "`stored answer: option`, if it is a code), or list it in `missing`"
            )
        if spec.recode:
            return f"a key of `recode`. Add it there (null is a missing rating), beside {listing(spec.recode)}"
        if scale.bins:
            plain = ", written without a mark after the thousands" * (max(scale.max, -scale.min) >= 1000)
            return (
                f"a number from {scale.min} to {scale.max}{plain}. Correct it or the `scale`, or list it in `missing`"
            )
        labels = f" or a label ({listing(scale.labels)})" if scale.labels else ""
        return (
            f"a whole number from {scale.ratings}{labels}. Correct it, or tell the task what it means: "
            "`scale.labels` for answers in words, `missing` for no answer, `recode` for another scale"
        )

    def _plain_point(self, answer: str, points: dict[str, int]) -> int:
        if (point := points.get(canonical(answer))) is not None:
            return point
        scale, number = self._spec.scale, to_number(answer)
        is_on_slider = scale and scale.bins and not self._spec.recode and scale.min <= number <= scale.max
        if is_on_slider and _MAY_BE_THOUSANDS.fullmatch(answer) and scale and scale.min <= 1000 * number <= scale.max:
            return _UNKNOWN
        return self._point_at(number) if is_on_slider else _UNKNOWN

    def _point_at(self, number: float) -> int:
        scale, reverse = self._spec.scale, self._spec.reverse
        assert scale
        if not scale.bins:
            return int(number) - scale.min
        # A bin holds its lower edge as the model is told it, which on a reversed slider is the stored upper one.
        distance = scale.max - number if reverse else number - scale.min
        point = min(floor(round(distance * scale.bins / (scale.max - scale.min), 9)), scale.bins - 1)
        return scale.bins - 1 - point if reverse else point


def _check_missing(spec: TaskSpec, name: str, key: _Key) -> None:
    """The code 99 may mean no answer on the task's scale, and be an answer on a slider."""
    own = spec.dimensions[name]
    if own and (own.scale or own.choices) and own.missing is None:
        for answer in filter(key.is_option, spec.missing):
            raise CogbenchError(
                f"{spec.task}: `missing` lists {excerpt(answer)}, which is also an answer to {name}. "
                "Give that dimension a `missing` of its own, which may be []."
            )
