"""The one error that users see, and helpers for wording it."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_LINE = 2000


class CogbenchError(Exception):
    """A fault in the user's input or set-up. The message names the place and the cure."""

    def __str__(self) -> str:
        """A name from a user's file may be of any length. The place stands before it, and the cure after it."""
        kept = _LONGEST_LINE // 4
        lines = super().__str__().split("\n")
        return "\n".join(line if len(line) <= _LONGEST_LINE else f"{line[:kept]} ... {line[-kept:]}" for line in lines)


def listing(values: Iterable[object], most: int = 12) -> str:
    names = [str(value) for value in values]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(_shortened(name, 200) for name in names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid value, or lists them all."""
    by_lower_case = {name.lower(): name for name in valid}
    near = get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0.7)
    return (
        f"Did you mean {by_lower_case[near[0]]!r}?" if near else f"Choose from: {listing(by_lower_case.values(), 30)}."
    )


def excerpt(text: object, length: int = 60) -> str:
    """A value from a user's file, quoted and short enough for a message."""
    return repr(_shortened(str(text), length))


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "..."
