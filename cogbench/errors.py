"""The one error that users see, and helpers for wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class CogbenchError(Exception):
    """A fault in the user's input or set-up. The message names the place and the cure."""


def listing(values: Iterable[object], most: int = 12) -> str:
    names = [str(value) for value in values]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid value, or lists them all."""
    by_lower_case = {name.lower(): name for name in valid}
    near = get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0.7)
    return (
        f"Did you mean {by_lower_case[near[0]]!r}?" if near else f"Choose from: {listing(by_lower_case.values(), 30)}."
    )


def excerpt(text: object, length: int = 60) -> str:
    """A value from a user's file, quoted and short enough for a message."""
    whole = str(text)
    return repr(whole if len(whole) <= length else whole[:length] + "...")
