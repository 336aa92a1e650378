"""Where the rows of nested JSON lie, and which columns hold several raters' answers."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Any

import pandas as pd

from cogbench.drafting import names
from cogbench.spec.sources import TableSource
from cogbench.tables.inner_values import unpacked, with_fields
from cogbench.tables.json_tables import JSON_SUFFIXES, read_documents
from cogbench.tables.opening import table_files
from cogbench.tables.reading import explained
from cogbench.tables.rows import Rows

_SAMPLE = 200
_MOST_FIELDS = 500
_SEPARATORS = ",;|"
_LONGEST_PART = 40
_NO_LIST = -1


def json_keys(table: TableSource, questions: Collection[str]) -> dict[str, Any]:
    """The key `records` or `explode`, from the table's first file. The rows lie no deeper than the `questions`."""
    with closing(table_files(table, offline=True)) as files:
        file = next(files)
        if file.path.suffix.lower() not in JSON_SUFFIXES:
            return {}
        with explained(file, table):
            objects = _objects(list(read_documents(file, table).values()))
    if len(objects) == 1 and _is_by_column(objects[0]):
        return {"explode": list(objects[0])}
    steps = _steps_to_rows(objects, questions)
    return {"records": ".".join(steps)} if steps else {}


def _is_by_column(document: dict[str, Any]) -> bool:
    """pandas saves a table as one object, with a mapping or a list for each column."""
    return any(isinstance(document[name], dict | list) for name in names.named(document, ["text"]))


def _steps_to_rows(objects: list[dict[str, Any]], questions: Collection[str]) -> list[str]:
    """Go down until the objects are trials, have one of the questions, or hold no more rows."""
    steps: list[str] = []
    # The outer keys are taken for the situations' ids, and the inner keys for the raters'.
    key_names = ["id", "rater"]
    while objects and not any(name in one for one in objects for name in ("trial_type", *questions)):
        is_whole_file = len(objects) == 1 and not steps
        if key_names and (steps or is_whole_file) and all(map(_is_keyed, objects)):
            objects = _objects([value for one in objects for value in one.values()])
            name = key_names.pop(0)
            if any(name in one for one in objects):
                name += "_key"
            steps.append("{" + name + "}")
        elif fields := [name for name in objects[0] if all(_holds_rows(one.get(name)) for one in objects)]:
            if not is_whole_file:
                # These objects are the situations, so only the raters are left to be keys.
                key_names = key_names[-1:]
            field = names.likeliest(fields, names.ANNOTATIONS) or fields[0]
            steps.append(field)
            objects = _objects([one[field] for one in objects])
        else:
            break
    return steps


def _objects(values: list[Any]) -> list[dict[str, Any]]:
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, dict)][:_SAMPLE]


def _is_keyed(value: Any) -> bool:
    """Whether this is an object whose values are alike: all objects with a field in common, or all lists of them."""
    if not isinstance(value, dict) or len({type(one) for one in value.values()}) != 1:
        return False
    inner = _objects(list(value.values()))
    is_plural = len(value) > 1 or not names.named(value, names.ANNOTATIONS)
    return is_plural and bool(inner) and bool(set.intersection(*map(set, inner)))


def _holds_rows(value: Any) -> bool:
    return all(isinstance(item, dict) for item in value) if isinstance(value, list) else _is_keyed(value)


def with_all_fields(rows: Rows, *, but: Collection[str] = ()) -> Rows:
    """Add a column such as `response.Q0` for each field of the objects in a column."""
    fields = {
        f"{column}.{key}": None
        for column in rows.columns
        if column not in but
        for value in _containers(rows, column)
        if isinstance(value, dict)
        for key in value
    }
    return with_fields(rows, [], list(fields)[:_MOST_FIELDS])


def _containers(rows: Rows, column: str) -> list[Any]:
    found = []
    for text in (text for text in rows[column].unique() if text.startswith(("{", "["))):
        with suppress(ValueError, RecursionError):  # A text may start with a bracket too.
            found.append(unpacked(text))
    return found


def lists_of_objects(rows: Rows) -> list[str]:
    """Columns such as a Parquet file's `annotations`, likeliest first."""
    lists = {str(name): [one for one in _containers(rows, str(name)) if one] for name in rows.frame}
    found = [
        name for name, own in lists.items() if own and all(isinstance(one, list) and _holds_rows(one) for one in own)
    ]
    return [*names.named(found, names.ANNOTATIONS), *found]


def mappings_by_rater(rows: Rows) -> list[str]:
    """With one row for each text: the columns whose objects hold answers of one type, and nothing else."""
    found = []
    for column in rows.columns:
        objects = [value for value in _containers(rows, column) if isinstance(value, dict)]
        answers = [answer for one in objects for answer in one.values() if answer is not None]
        is_plain = all(isinstance(one, int | float) for one in answers) or all(_is_short(one) for one in answers)
        if answers and is_plain and not re.search("meta|info", column, re.IGNORECASE):
            found.append(column)
    return found


def _is_short(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _LONGEST_PART


def lists_by_rater(rows: Rows, text: str | None) -> tuple[list[str], str]:
    """With one row for each text: the columns whose lists or joined strings go together, and their separator."""
    sample = rows.frame.head(_SAMPLE)
    for separator in _SEPARATORS:
        sizes_by_column = _list_sizes(sample, text, separator)
        candidates = names.named(sizes_by_column, names.RATER)
        if not candidates:
            # Without a list of raters, two joined numbers may be one with a decimal comma.
            candidates = [
                name
                for name, sizes in sizes_by_column.items()
                if max(sizes) > 2 or sample[name].str.startswith("[").any()
            ]
        if candidates:
            usual_sizes = Counter(sizes_by_column[name] for name in candidates).most_common(1)[0][0]
            return [name for name, sizes in sizes_by_column.items() if _agree(sizes, usual_sizes)], separator
    return [], ","


def _list_sizes(sample: pd.DataFrame, text: str | None, separator: str) -> dict[str, tuple[int, ...]]:
    """For each column of lists, how many values each row has."""
    found = {}
    for name, cells in sample.items():
        if name == text:
            continue
        sizes = tuple(_size(cell, separator) for cell in cells)
        if max(sizes) > 1 and _NO_LIST not in sizes:
            found[str(name)] = sizes
    return found


def _agree(sizes: tuple[int, ...], usual_sizes: tuple[int, ...]) -> bool:
    """An empty cell goes with a list of any size."""
    return all(size in (0, usual) for size, usual in zip(sizes, usual_sizes, strict=True))


def _size(text: str, separator: str) -> int:
    """How many short values a cell holds, or `_NO_LIST` if it holds something else."""
    try:
        value = unpacked(text)
    except (ValueError, RecursionError):
        return _NO_LIST
    parts = text.split(separator) if isinstance(value, str) else value
    if not isinstance(parts, list):
        return _NO_LIST
    if any(isinstance(part, str | list | dict) and not _is_short(part) for part in parts):
        return _NO_LIST
    return len(parts) if text else 0
