"""Values inside a table's values: the fields of an object, the items of a list, the parts of a joined string."""

import ast
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cogbench.errors import CogbenchError, excerpt, suggestion
from cogbench.tables.headers import holders
from cogbench.tables.limits import MAX_ROWS, check_limit
from cogbench.tables.rows import KEY, Rows
from cogbench.tables.values import BLANKS, folded, to_text

_ABSENT = object()


class RepeatedKeyError(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers keep the last of two equal keys without a word."""
    if len(fields := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise RepeatedKeyError(f"the key {excerpt(key)} stands twice in one object")
    return fields


parse_json = json.JSONDecoder(object_pairs_hook=_object).decode


def unpacked(text: str) -> Any:
    """A list or an object, written as JSON or as pandas saves one. Any other text stays text."""
    if not text.startswith(("{", "[")):
        return text
    try:
        return parse_json(text)
    except json.JSONDecodeError:
        with suppress(SyntaxError, ValueError, TypeError, MemoryError):
            if isinstance(value := ast.literal_eval(text), list | dict):
                return value
    raise ValueError("it starts like a list or an object, but is cut or is not JSON")


def with_fields(rows: Rows, required: Sequence[str], optional: Sequence[str] = ()) -> Rows:
    """Add each column such as `response.Q0` that is a field inside another."""
    opened: dict[str, tuple[Any, list[Any]]] = {}
    added = {}
    for column in (*required, *optional):
        holder = next((name for name in holders(column) if name in rows.frame), column)
        if holder == column:
            continue
        if holder not in opened:
            opened[holder] = _distinct(rows, holder, unpacked)
        codes, values = opened[holder]
        fields = [_field(value, column[len(holder) + 1 :]) for value in values]
        if any(field is not _ABSENT for field in fields):
            added[column] = np.array([to_text(None if one is _ABSENT else one) for one in fields], dtype=object)[codes]
        elif column in required:
            known = dict.fromkeys(f"{holder}.{key}" for value in values if isinstance(value, dict) for key in value)
            advice = suggestion(column, known) if known else f"The column {holder!r} holds no objects."
            raise CogbenchError(f"{rows.source} has no column {column!r}. {advice}")
    return rows.with_frame(_extended(rows.frame, added)) if added else rows


def exploded(rows: Rows, columns: Sequence[str], separator: str) -> Rows:
    """A row for each of the values that `columns` hold. Lists go together by position, and mappings by key."""

    def parts(text: str) -> list[str] | dict[str, str]:
        value = [] if folded(text) in BLANKS else unpacked(text)
        if isinstance(value, dict):
            return {to_text(key): to_text(part) for key, part in value.items()}
        return [to_text(part) for part in (value if isinstance(value, list) else text.split(separator))]

    split = [[values[code] for code in codes] for codes, values in (_distinct(rows, name, parts) for name in columns)]
    made: dict[str, list[str]] = {name: [] for name in (*columns, KEY)}
    sizes = []
    for position, values in enumerate(zip(*split, strict=True)):
        filled = [(name, value) for name, value in zip(columns, values, strict=True) if value]
        first, model = filled[0] if filled else ("", [""])
        for name, value in filled:
            if type(value) is not type(model) or (isinstance(value, list) and len(value) != len(model)):
                raise rows.error(
                    position,
                    f"{first!r} holds {_described(model)}, but {name!r} holds {_described(value)}. "
                    "The columns in `explode` need a value each for every rater.",
                )
        is_mapping = isinstance(model, dict)
        keys = list(dict.fromkeys(key for _, value in filled for key in value)) if is_mapping else [""] * len(model)
        made[KEY] += keys
        for name, value in zip(columns, values, strict=True):
            own = [value.get(key, "") for key in keys] if isinstance(value, dict) else value
            made[name] += own or [""] * len(keys)
        sizes.append(len(keys))
        check_limit(rows.source, "rows or more, once they are exploded", len(made[KEY]), MAX_ROWS)
    return rows.with_frame(_extended(rows.frame.iloc[np.arange(len(sizes)).repeat(sizes)], made))


def _extended(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    kept = {name: values.to_numpy() for name, values in frame.items()}
    return pd.DataFrame(kept | columns, index=frame.index, dtype=object)


def _described(value: list[str] | dict[str, str]) -> str:
    return "a mapping" if isinstance(value, dict) else f"{len(value):,} value{'s' * (len(value) > 1)}"


def _distinct(rows: Rows, column: str, convert: Callable[[str], Any]) -> tuple[Any, list[Any]]:
    """Each row's position among the column's distinct values, and those values converted."""
    codes, texts = pd.factorize(rows[column])
    values = []
    for text in texts:
        try:
            values.append(convert(text))
        except (ValueError, RecursionError) as error:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise rows.error(
                int(np.argmax(codes == len(values))),
                f"cannot read {excerpt(text)} in column {column!r}: {reason}. Correct it, or export the file again.",
            ) from None
    return codes, values


def _field(value: Any, path: str) -> Any:
    """A key may itself hold full stops, so the longest one that is there wins. A number picks from a list."""
    if isinstance(value, list):
        value = {str(position): item for position, item in enumerate(value)}
    if not isinstance(value, dict):
        return _ABSENT
    for key in holders(path):
        if (name := key if key in value else _respelt(key, value)) is not None:
            return value[name] if key == path else _field(value[name], path[len(key) + 1 :])
    return _ABSENT


def _respelt(key: str, fields: dict[Any, Any]) -> Any:
    wanted = folded(key)
    return next((name for name in fields if folded(str(name)) == wanted), None)
