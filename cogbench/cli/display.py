"""Printing tables and prompts for people."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from cogbench.text_tables import text_table


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(text_table(header, rows))


def show_prompt(prompt: dict[str, Any]) -> None:
    print("=== " + ", ".join(f"{key} {value}" for key, value in prompt.items() if key != "messages"))
    for message in prompt["messages"]:
        print(f"--- {message['role']}\n{message['content']}")
    print()


def stream_json_list(items: Iterable[Any]) -> None:
    """An item a line, since a task can have a million prompts."""
    separator = "["
    for item in items:
        print(separator, json.dumps(item), sep="\n", end="")
        separator = ","
    print("\n]")
