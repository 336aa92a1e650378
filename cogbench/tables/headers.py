"""Which columns of a file are read, and where they stand in its header."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from cogbench.errors import CogbenchError, suggestion
from cogbench.tables.values import folded

Row = Sequence[str]


class Header:
    """Finds a column by its name, whatever the letter case and stray blanks."""

    def __init__(self, names: Row, source: str) -> None:
        self.names, self.source = names, source
        self.positions: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self.positions[folded(name)].append(position)

    def find(self, column: str) -> int | None:
        found = self.positions.get(folded(column), [])
        if len(found) > 1:
            found = [position for position in found if self.names[position].strip() == column] or found
        if len(found) > 1:
            raise CogbenchError(f"{self.source} has {len(found)} columns named {column!r}. Rename all but one.")
        return found[0] if found else None

    def lack(self, column: str, known: Collection[str]) -> Exception:
        """The error for a column that is not there. The `known` ones are not what was meant."""
        if any("\0" in name for name in self.names):
            return UnicodeError()
        taken = set(map(folded, known))
        others = [name.strip()[:40] for name in self.names if name.strip() and folded(name) not in taken]
        return CogbenchError(f"{self.source} has no column {column!r}. {suggestion(column, others) if others else ''}")


def holders(column: str) -> list[str]:
    """The columns that may hold this one: itself, and for `a.b.c` also `a.b` and `a`."""
    return [column, *(column[:end] for end in reversed(range(1, len(column))) if column[end] == ".")]
