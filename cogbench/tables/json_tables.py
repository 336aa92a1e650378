"""Tables in JSON: a list of objects, an object on each line, or rows that lie deeper, at the path `records`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from cogbench.errors import CogbenchError, excerpt, listing, suggestion
from cogbench.spec.sources import VARIABLE_PART, TableSource
from cogbench.tables.headers import holders
from cogbench.tables.inner_values import RepeatedKeyError, parse_json
from cogbench.tables.limits import MAX_ROWS, check_limit
from cogbench.tables.opening import TableFile, text_encoding
from cogbench.tables.rows import Rows, place_words
from cogbench.tables.values import folded, to_text
from cogbench.tables.wanted import Wanted
from cogbench.tables.wide import question_of

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A field of the outermost object, where an inner one has the same name.
_OUTER = "outer."
# The column of what a key holds, where no field names it.
_VALUE = "value"


class Record(NamedTuple):
    """A row's own object, and those that it lies in, outermost first. The row has the fields of them all."""

    place: int | str
    levels: tuple[dict[str, Any], ...]


def read_json(file: TableFile, table: TableSource, wanted: Wanted) -> Rows:
    return from_records(records_at(read_documents(file, table), table, str(file)), str(file), wanted, _steps(table))


def read_documents(file: TableFile, table: TableSource) -> dict[int | str, Any]:
    """By row: the items of the file's list, or its lines. A file that is one object has no rows."""
    text = file.path.read_text(encoding=text_encoding(table))
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    first, second, *_ = (*lines.values(), "", "")
    # Only in JSON Lines does a whole value end one line, and another start the next.
    if first.rstrip().endswith(("}", "]")) and re.match(r"\s*[\[{]", second):
        return {number: _parsed(line, file, number) for number, line in lines.items()}
    whole = _parsed(text, file, 1) if lines else []
    return dict(enumerate(whole, 1)) if isinstance(whole, list) else {"": whole}


def _parsed(text: str, file: TableFile, first_line: int) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        raise CogbenchError(
            f"{file}, line {first_line + error.lineno - 1} is not JSON ({error.msg}). "
            "The file should hold one list or object, or one whole object on each line."
        ) from None
    except RepeatedKeyError as error:
        raise CogbenchError(f"{file}: {error}, so one value would be lost. Give each its own key.") from None


def _steps(table: TableSource) -> list[str]:
    return table.records.split(".") if table.records else []


def records_at(documents: dict[int | str, Any], table: TableSource, source: str) -> list[Record]:
    """Follow `records`. A name goes into that field, `{name}` goes into every key, and a list gives each item."""
    option = table.option("records") or "`records` in a task file"
    reached = [pair for place, document in documents.items() for pair in _items(Record(place, ()), document, "item")]
    name = _VALUE
    for step in _steps(table):
        name = name if VARIABLE_PART.fullmatch(step) else step
        deeper: list[tuple[Record, Any]] = []
        for record, value in reached:
            deeper += _entered(record, value, step, source, option)
            check_limit(source, "rows or more", len(deeper), MAX_ROWS)
        # The field now stands for the one item, so that `annotations.id` is that item's id.
        reached = [(Record(record.place, (*record.levels, {name: value})), value) for record, value in deeper]
    for record, value in reached:
        if not table.records and not isinstance(value, dict):
            raise CogbenchError(f"{_located(source, record)} is not an object.")
    if not table.records and "" in documents and _is_keyed(documents[""]) and not table.explode:
        raise CogbenchError(
            f"{source} is one object, with the keys {listing(documents[''], 5)}. If those are ids, set {option} to "
            '"{id}". If one of them holds the rows, set it to that key.'
        )
    return [
        Record(record.place or 1, (*record.levels, value) if isinstance(value, dict) else record.levels)
        for record, value in reached
    ]


def _entered(record: Record, value: Any, step: str, source: str, option: str) -> Iterator[tuple[Record, Any]]:
    keyed, value = VARIABLE_PART.fullmatch(step), {} if value is None else value
    if not isinstance(value, dict) or (value and not keyed and step not in value):
        advice = suggestion(step, value) if isinstance(value, dict) else ""
        raise CogbenchError(
            f"{_located(source, record)} is not an object with {'keys' if keyed else repr(step)}, as {option} says. "
            + advice
        )
    if keyed and value:
        for key, inner in value.items():
            own = Record(_inside(record, f"{keyed[1]} {excerpt(key)}"), (*record.levels, {keyed[1]: key}))
            yield from _items(own, inner, "item")
    else:
        yield from _items(Record(record.place, (*record.levels, value)), value.get(step), step)


def _is_keyed(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(isinstance(one, dict | list) for one in value.values())


def _items(record: Record, value: Any, name: str) -> Iterator[tuple[Record, Any]]:
    """An empty list still gives a row, so that a text without ratings is reported and not lost."""
    if not isinstance(value, list) or not value:
        yield record, None if value == [] else value
        return
    for number, item in enumerate(value, 1):
        yield from _items(Record(_inside(record, f"{name} {number}"), record.levels), item, "item")


def _inside(record: Record, part: str) -> str:
    return f"{place_words(record.place)}, {part}" if record.place else part


def _located(source: str, record: Record) -> str:
    return f"{source}, {place_words(record.place)}" if record.place else source


def from_records(records: list[Record], source: str, wanted: Wanted, steps: Iterable[str] = ()) -> Rows:
    """`steps` name the fields that hold the rows."""
    check_limit(source, "rows", len(records), MAX_ROWS)
    if not records:
        return Rows(source, pd.DataFrame())
    levels = {id(level): level for record in records for level in record.levels}
    holding = {*steps, _VALUE} if steps else set()
    # The objects that hold the rows are columns only for a name such as `annotations.id`.
    opened = {holder for name in (*wanted.required, *wanted.optional) for holder in holders(name)[1:]}
    names = list(
        dict.fromkeys(
            key
            for level in levels.values()
            for key, value in level.items()
            if key not in holding or key in opened or not isinstance(value, dict | list | None)
        )
    )
    outer = [name for name in (*wanted.required, *wanted.optional) if name.startswith(_OUTER) and name not in names]
    header = [*names, *(name for name in outer if name.removeprefix(_OUTER) in names)]
    columns, alike = {}, defaultdict(list)
    for name in names:
        alike[folded(name)].append(name)
    for column, position in wanted.positions(header, source).items():
        name = header[position]
        if position >= len(names):
            values = [_values(record, name.removeprefix(_OUTER))[:1] for record in records]
        else:
            spellings = [name, *alike[folded(name)]]
            values = [_values(record, *spellings) for record in records]
            if name not in holding and question_of(column) in (*wanted.required, *wanted.optional):
                _refuse_clashes(records, values, name, source, steps)
            if steps and wanted.is_answer(column):
                _refuse_shared_answers(records, name, source)
        columns[column] = _texts([own[-1] if own else None for own in values])
    return Rows(source, pd.DataFrame(columns, index=[record.place for record in records], dtype=object))


def _values(record: Record, *spellings: str) -> list[Any]:
    """From each level that has the field. Objects that were written by hand may differ in a name's letter case."""
    for name in spellings:
        if values := [level[name] for level in record.levels if name in level]:
            return values
    return []


def _texts(values: list[Any]) -> list[str]:
    """A value of an outer object stands in many rows, and is converted once."""
    distinct = {id(value): value for value in values}
    texts = {key: to_text(value) for key, value in distinct.items()}
    return [texts[id(value)] for value in values]


def _refuse_clashes(
    records: list[Record], values: list[list[Any]], name: str, source: str, steps: Iterable[str]
) -> None:
    for record, own in zip(records, values, strict=True):
        if len(own) > 1 and len(set(map(to_text, own))) > 1:
            inner = next((step for step in reversed([*steps]) if not VARIABLE_PART.fullmatch(step)), _VALUE)
            raise CogbenchError(
                f"{_located(source, record)}: {name!r} is {excerpt(own[-1])} here, and {excerpt(own[0])} further out. "
                f"Name the column `{inner}.{name}` for the inner one, or `{_OUTER}{name}` for the outermost."
            )


def _refuse_shared_answers(records: list[Record], name: str, source: str) -> None:
    """An answer in an outer object, such as a majority label, would count once for each row inside it."""
    seen = set()
    for record in records:
        if owners := [id(level) for level in record.levels if name in level]:
            if owners[-1] in seen:
                raise CogbenchError(
                    f"{_located(source, record)} has no {name!r} of its own, and the one further out would count as "
                    "several raters' answer. Name a field of the rows, or correct `records`."
                )
            seen.add(owners[-1])
