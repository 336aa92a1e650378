"""From stored answers (4, "4,0", "Strongly agree") to points on the scale."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.errors import CogbenchError, excerpt, listing
from cogbench.spec.schema import TaskSpec
from cogbench.survey import MISSING, Dimension, Scale
from cogbench.tables.error_values import ERROR_VALUES
from cogbench.tables.reading import Rows, first_true
from cogbench.tables.values import BLANKS, canonical, map_distinct

_UNKNOWN = -2
_WORDS = r"(?P<words>[^\W\d]\D*?)"
# "1 - Not at all", "5 (Extremely)", "2. Agree", "(2) Agree" and "Agree (2)", but not "4 - 5" or "3 or 4".
_NUMBERED_LABELS = (
    re.compile(rf"(?P<number>-?\d+) *\( *{_WORDS}\)"),
    re.compile(rf"\(?(?P<number>-?\d+) *[-=:.()\N{{EN DASH}}] *{_WORDS}"),
    re.compile(rf"{_WORDS}\((?P<number>-?\d+)\)"),
)


class AnswerKey:
    def __init__(self, spec: TaskSpec, scale: Scale, dimensions: Sequence[Dimension]) -> None:
        self._scale, self._scale_labels, self._dimensions = scale, spec.scale.labels or [], dimensions
        self._reverse = [own.reverse for own in spec.dimension_specs.values()]
        self._words_of: dict[str, str] = {}
        """The words of each answer that has both a number and words."""
        self.note: str | None = None
        """Says so if the table has other words for a point than the task has."""
        ratings: dict[str, int | None] = dict.fromkeys(BLANKS)
        ratings |= spec.recode or {str(rating): rating for rating in scale.ratings}
        words = dict(zip(spec.scale.labels or [], scale.ratings, strict=False))
        words |= {label: end for label, end in ((spec.scale.low, scale.low), (spec.scale.high, scale.high)) if label}
        ratings |= words
        ratings |= dict.fromkeys(spec.missing)
        if off_scale := [rating for rating in ratings.values() if rating is not None and rating not in scale.ratings]:
            raise CogbenchError(f"{spec.task}: `recode` gives {off_scale[0]}, off the scale {scale}. Correct either.")
        self._points = {
            canonical(answer): MISSING if rating is None else rating - scale.low for answer, rating in ratings.items()
        }
        if spec.recode:
            self._expected = (
                f"a key of `recode`. Add it there (null is a missing rating), beside {listing(spec.recode)}"
            )
        else:
            labels = f" or a label ({listing(spec.scale.labels)})" if spec.scale.labels else ""
            self._expected = (
                f"a whole number from {scale}{labels}. Correct it, or tell the task what it means: "
                "`scale.labels` for answers in words, `missing` for no answer, `recode` for another scale"
            )

    def points(self, rows: Rows, column: str, dimension: int | NDArray[np.intp]) -> NDArray[np.int8]:
        """`dimension` is the position of the column's dimension, or of each row's."""
        points = map_distinct(rows[column], self._point, np.int8)
        if (row := first_true(points == _UNKNOWN)) is not None:
            answer = rows[column].iloc[row]
            if answer in ERROR_VALUES:
                fault = "is a spreadsheet's error value. Put the real value there, or list it in `missing`."
            else:
                fault = f"is not {self._expected}." + " If the row is a second header, delete it." * (row == 0)
            raise rows.error(row, f"{excerpt(answer)} in column {column!r} {fault}")
        if self._words_of:
            answers = pd.DataFrame({"answer": rows[column].to_numpy(), "dimension": dimension, "point": points})
            for row, answer, position, point in answers.drop_duplicates().itertuples():
                if answer in self._words_of and (fault := self._disagreement(self._words_of[answer], position, point)):
                    raise rows.error(row, f"the number and the word of {excerpt(answer)} in column {column!r} {fault}")
        return points

    def _point(self, answer: str) -> int:
        if (point := self._points.get(canonical(answer))) is not None:
            return point
        if not (numbered := next(filter(None, (form.fullmatch(answer) for form in _NUMBERED_LABELS)), None)):
            return _UNKNOWN
        self._words_of[answer] = numbered["words"].strip()
        return self._points.get(canonical(numbered["number"]), _UNKNOWN)

    def _disagreement(self, words: str, position: int, point: int) -> str:
        """What is wrong, if the task gives these words to another point than their number has."""
        dimension, last = self._dimensions[position], self._scale.size - 1
        # The anchors of a reversed dimension need not be those that its raters saw.
        anchors = (
            {} if self._reverse[position] else {0: dimension.low, last / 2: dimension.middle, last: dimension.high}
        )
        anchored = [place for place, anchor in anchors.items() if anchor and canonical(anchor) == canonical(words)]
        meant = anchored or [self._points.get(canonical(words), point)]
        if all(abs(place - point) >= 1 for place in meant):
            meaning = "no rating" if meant[0] == MISSING else f"{meant[0] + self._scale.low:g}"
            return (
                f"disagree: in the task, {excerpt(words)} is {meaning}. Make `scale.labels`, or the anchors `low` and "
                "`high`, follow the table's numbers. Or give the whole answer its meaning in `recode` or `missing`."
            )
        own = anchors.get(point) or dict(enumerate(self._scale_labels)).get(point)
        if own and not anchored and canonical(words) not in self._points:
            self.note = self.note or (
                f"For {dimension.name}, the table calls {point + self._scale.low} {excerpt(words)}, and the task "
                f"calls it {excerpt(own)}. Give the raters' own words in `scale`."
            )
        return ""
