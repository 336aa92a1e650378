"""A finite set of replies, as states joined by literal text."""

import json
from collections.abc import Iterable
from functools import cache, cached_property

START, END = "root", "end"

Transitions = dict[str, list[tuple[str, str]]]
# Where a match may stand: each pair is the text still due, and the state after it.
Position = frozenset[tuple[str, str]]


class Grammar:
    """`rules[state]` lists (text, next state). Every path leads from START to END, without a loop."""

    def __init__(self, rules: Transitions) -> None:
        self.rules = rules
        self.start: Position = frozenset(rules[START])

    @cached_property
    def longest(self) -> int:
        """In characters, which no reply has fewer of than tokens."""

        @cache
        def longest_from(state: str) -> int:
            return 0 if state == END else max(len(text) + longest_from(after) for text, after in self.rules[state])

        return longest_from(START)

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return frozenset(character for edges in self.rules.values() for text, _ in edges for character in text)

    @cached_property
    def ebnf(self) -> str:
        def edge(text: str, after: str) -> str:
            return json.dumps(text, ensure_ascii=False) + ("" if after == END else f" {after}")

        return "\n".join(
            f"{state} ::= " + " | ".join(edge(*one) for one in edges) for state, edges in self.rules.items()
        )

    def advance(self, position: Position, text: Iterable[str]) -> Position:
        """Empty if the text does not fit."""
        for character in text:
            moved = [(due[1:], after) for due, after in position if due.startswith(character)]
            position = frozenset(
                pair for due, after in moved for pair in ([(due, after)] if due or after == END else self.rules[after])
            )
        return position

    @staticmethod
    def may_end(position: Position) -> bool:
        return ("", END) in position

    @staticmethod
    def must_end(position: Position) -> bool:
        return position == {("", END)}
