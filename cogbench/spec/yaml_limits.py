"""Limits on YAML. An alias repeats a value, so a few lines can stand for billions. docs/task-files.md states them."""

from dataclasses import dataclass
from typing import Any

import yaml

from cogbench.errors import CogbenchError

MAX_BYTES = MAX_CHARACTERS = 1_000_000
MAX_VALUES = 50_000
MAX_DEPTH = 50
MAX_FILES = 32
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep. Remove the nesting."

_QUICK_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class _Size:
    """Of a value, with its aliases written out."""

    values: int = 1
    characters: int = 0
    depth: int = 0

    def add(self, part: "_Size") -> None:
        self.values += part.values
        self.characters += part.characters
        self.depth = max(self.depth, part.depth + 1)


def check_text(text: str, source: object) -> None:
    """Measure YAML from the parser's events, so that nothing is built and nothing recurses."""
    anchored: dict[str | None, _Size] = {}
    unclosed: list[tuple[str | None, _Size]] = [(None, _Size(0))]
    event: Any
    for event in yaml.parse(text, Loader=_QUICK_LOADER):
        place = f"{source}, line {event.start_mark.line + 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            # An alias inside the value that it names would nest without end.
            anchored[event.anchor] = _Size(depth=MAX_DEPTH + 1)
            unclosed.append((event.anchor, _Size()))
            _check(_Size(depth=len(unclosed) - 1), place)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, size = unclosed.pop()
        elif isinstance(event, yaml.ScalarEvent):
            anchor, size = event.anchor, _Size(characters=len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            anchor, size = event.anchor, anchored.get(event.anchor, _Size())
        else:
            continue
        anchored[anchor] = size
        _check(size, place)
        _, parent = unclosed[-1]
        parent.add(size)
        _check(_Size(parent.values, parent.characters), place)


def check_values(values: Any, source: object) -> None:
    """For YAML that lm-eval has loaded."""
    size, pending = _Size(), [(values, 0)]
    while pending:
        value, size.depth = pending.pop()
        parts = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
        size.values += len(parts)
        size.characters += len(value) if isinstance(value, str) else 0
        _check(size, source)
        pending += [(part, size.depth + 1) for part in parts]


def _check(size: _Size, place: object) -> None:
    if size.depth > MAX_DEPTH:
        raise CogbenchError(f"{place}: {TOO_DEEP}")
    if size.values > MAX_VALUES or size.characters > MAX_CHARACTERS:
        raise CogbenchError(
            f"{place}: with each alias (*name) written out, this YAML holds more than {MAX_VALUES:,} values or "
            f"{MAX_CHARACTERS:,} characters. Remove the aliases, and keep data in a table."
        )
