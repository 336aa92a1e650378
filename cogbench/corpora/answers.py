"""From stored answers (4, "4,0", "Strongly agree") to points on the scale."""

import re

import numpy as np
from numpy.typing import NDArray

from cogbench.corpora.cells import BLANKS, canonical, map_distinct
from cogbench.corpora.tables import Rows, first_true
from cogbench.errors import CogbenchError, excerpt, listing
from cogbench.spec.schema import TaskSpec
from cogbench.survey import MISSING, Scale

_UNKNOWN = -2
# "1 - Not at all" and "5 (Extremely)", but not "4 - 5" or "3 or 4".
_NUMBERED_LABEL = re.compile(r"(-?\d+) *[-=:(\N{EN DASH}] *[^\W\d]\D*")


class AnswerKey:
    def __init__(self, spec: TaskSpec, scale: Scale) -> None:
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

    def points(self, rows: Rows, column: str) -> NDArray[np.int8]:
        points = map_distinct(rows[column], self._point, np.int8)
        if (row := first_true(points == _UNKNOWN)) is not None:
            hint = " If the row is a second header, delete it." * (row == 0)
            raise rows.error(
                row, f"{excerpt(rows[column].iloc[row])} in column {column!r} is not {self._expected}.{hint}"
            )
        return points

    def _point(self, answer: str) -> int:
        numbered = _NUMBERED_LABEL.fullmatch(answer)
        fallback = self._points.get(canonical(numbered[1]), _UNKNOWN) if numbered else _UNKNOWN
        return self._points.get(canonical(answer), fallback)
