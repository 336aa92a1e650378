"""What sequences have in common at their start."""

from collections.abc import Hashable, Sequence
from itertools import takewhile


def shared_length(*sequences: Sequence[Hashable]) -> int:
    """The length of the longest prefix that all the sequences have."""
    columns = zip(*sequences, strict=False)
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
