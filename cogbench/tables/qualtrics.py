"""What a Qualtrics export holds beside its answers: more header rows, and previews, tests and spam."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.tables.values import canonical, folded, map_distinct

# The names under which the columns that tell a response's kind are read. No task would ask for these.
_STATUS, _CHANNEL, _ANY_STATUS = MARKERS = ("(Qualtrics status)", "(Qualtrics channel)", "(any status)")

_OWN_COLUMNS = {"responseid", "distributionchannel", "recordeddate", "durationinseconds", "userlanguage"}
_WORDINGS = {
    ("responseid", "response id"),
    ("startdate", "start date"),
    ("status", "response type"),
    ("distributionchannel", "distribution channel"),
    ("v1", "responseid"),  # The legacy format.
}
_LEFT_OUT = {
    "1": "survey preview",
    "2": "survey test",
    "8": "spam",
    "9": "survey preview spam",
    "12": "imported spam",
    "17": "offline survey preview",
    "40": "ex spam",
}
_KEPT_CODES = {"", "0", "4", "16", "32", "48", "132", "256"}
_OWN_STATUSES = {"ip address", "survey preview"}


def extra_headers(header: Sequence[str], below: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Under its header, Qualtrics writes each question's wording and then, in a CSV, import ids."""
    for count, row in enumerate(below[:2], 1):
        if any(field.startswith('{"ImportId"') for field in row):
            return below[:count]
    pairs = zip(map(folded, header), map(folded, below[0] if below else ()), strict=False)
    return below[:1] if _WORDINGS.intersection(pairs) else ()


def marker_columns(header: Sequence[str], extra: Sequence[Sequence[str]]) -> dict[str, int]:
    """The position of each of the MARKERS that the table has. `extra` are its extra header rows."""
    positions: dict[str, int] = {}
    questions = {position for row in extra for position, field in enumerate(row) if '"QID' in field}
    for row in (header, *extra[:1]):
        for position, name in enumerate(row):
            if position not in questions:
                positions.setdefault(re.sub(r"[\W_]", "", folded(name)), position)
    is_export = (
        extra
        or len(_OWN_COLUMNS & positions.keys()) > 1
        or ("responseid" in positions and {"startdate", "finished"} & positions.keys())
    )
    status = positions.get("responsetype", positions.get("status")) if extra else positions.get("status")
    found = {_STATUS: status, _CHANNEL: positions.get("distributionchannel")} if is_export else {_ANY_STATUS: status}
    return {name: position for name, position in found.items() if position is not None}


def reasons_to_leave_out(frame: pd.DataFrame) -> NDArray[np.object_]:
    """For each row: the kind of response if it is a preview, a test or spam, and otherwise ""."""
    reasons = np.full(len(frame), "", dtype=object)
    if _CHANNEL in frame:
        kinds = {"preview": _LEFT_OUT["1"], "test": _LEFT_OUT["2"]}
        reasons = map_distinct(frame[_CHANNEL], lambda channel: kinds.get(folded(channel), ""), object)
    for name in frame.columns.intersection([_STATUS, _ANY_STATUS]):
        statuses = {canonical(status) for status in frame[name].unique()}
        # Other tables have a Status too, in which "spam" or 1 means something else.
        if name == _STATUS or statuses & _OWN_STATUSES:
            coded = name == _STATUS and {one for one in statuses if one.isdigit()} <= _KEPT_CODES.union(_LEFT_OUT)
            kinds = {kind: kind for kind in _LEFT_OUT.values()} | (_LEFT_OUT if coded else {})
            spellings = {status: kinds.get(canonical(status), "") for status in frame[name].unique()}
            by_status = map_distinct(frame[name], spellings.__getitem__, object)
            reasons = np.where(by_status == "", reasons, by_status)
    return reasons


def unknown_statuses(frame: pd.DataFrame) -> list[str]:
    """The statuses of an export if they differ, and nothing says which of them are previews, as in another language."""
    if _STATUS not in frame or _CHANNEL in frame:
        return []
    statuses = [status for status in frame[_STATUS].unique() if status and not canonical(status).isdigit()]
    is_known = any(canonical(status) in {*_OWN_STATUSES, *_LEFT_OUT.values()} for status in statuses)
    return statuses if len(statuses) > 1 and not is_known else []
