"""Where the rows of nested JSON lie, and which columns hold several raters' answers."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import closing, suppress
from typing import Any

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


def json_keys(table: TableSource, questions: Collection[str]) -> dict[str, Any]:
    """The key `records` or `explode`, from the table's first file. The rows lie no deeper than the `questions`."""
    with closing(table_files(table, offline=True)) as files:
        file = next(files)
        if file.path.suffix.lower() not in JSON_SUFFIXES:
            return {}
        with explained(file, table):
            objects = _objects(list(read_documents(file, table).values()))
    # pandas saves a table as one object, with a mapping or a list for each column.
    if len(objects) == 1 and any(
        isinstance(objects[0][name], dict | list) for name in names.named(objects[0], ["text"])
    ):
        return {"explode": list(objects[0])}
    steps: list[str] = []
    key_names = ["id", "rater"]
    while objects and not any(name in one for one in objects for name in ("trial_type", *questions)):
        if key_names and (steps or len(objects) == 1) and all(map(_is_keyed, objects)):
            objects = _objects([value for one in objects for value in one.values()])
            name = key_names.pop(0)
            steps.append(f"{{{name}_key}}" if any(name in one for one in objects) else f"{{{name}}}")
        elif fields := [name for name in objects[0] if all(_holds_rows(one.get(name, 0)) for one in objects)]:
            is_wrapper = len(objects) == 1 and not steps
            key_names = key_names if is_wrapper else key_names[-1:]
            steps.append([*names.named(fields, names.ANNOTATIONS), *fields][0])
            objects = _objects([one[steps[-1]] for one in objects])
        else:
            break
    return {"records": ".".join(steps)} if steps else {}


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
        sizes = {str(name): tuple(_size(one, separator) for one in own) for name, own in sample.items() if name != text}
        sizes = {name: own for name, own in sizes.items() if max(own) > 1 and min(own) >= 0}
        raters = names.named(sizes, names.RATER)
        # Without a list of raters, two joined numbers may be one with a decimal comma.
        plain = [own for name, own in sizes.items() if max(own) > 2 or sample[name].str.startswith("[").any()]
        if candidates := [sizes[name] for name in raters] or plain:
            model = Counter(candidates).most_common(1)[0][0]
            fitting = {name: zip(own, model, strict=True) for name, own in sizes.items()}
            return [name for name, pairs in fitting.items() if all(own in (0, size) for own, size in pairs)], separator
    return [], ","


def _size(text: str, separator: str) -> int:
    """How many short values a cell holds, or -1 if it holds something else."""
    try:
        value = unpacked(text)
    except (ValueError, RecursionError):
        return -1
    parts = text.split(separator) if isinstance(value, str) else value
    is_plain = isinstance(parts, list) and all(
        not isinstance(one, str | list | dict) or _is_short(one) for one in parts
    )
    return len(parts) * bool(text) if is_plain else -1
