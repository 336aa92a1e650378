"""What a caller asks of a table. Each reader finds its header and its columns by this."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cogbench.tables import qualtrics
from cogbench.tables.headers import Header, Row, holders
from cogbench.tables.values import folded
from cogbench.tables.wide import Wide, question_of


def placed_name(position: int, name: str = "") -> str:
    """A key for a column whose name may be empty, or another's too."""
    return f"(column {position}){name.strip()}"


@dataclass(frozen=True)
class Wanted:
    """Columns by name. A name such as `response.Q0` may also be a field inside a column.

    Attributes:
        answers: the required columns that hold answers. A file with value labels gives those with their codes.
        known_words: answers that the caller knows by their words alone, whatever their codes.
        wide: how the answers are spread over columns, if they are.
        everything: read the other columns too, under their own names.
        verbatim: the table will be written out again, so its empty rows and its unnamed columns are read too.
            In a table of one column, each line is a value, even if it has a comma.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    answers: Collection[str] = ()
    known_words: Collection[str] = ()
    wide: Wide | None = None
    everything: bool = False
    verbatim: bool = False

    def lacking(self, row: Row) -> list[str]:
        """The required columns that a header does not have."""
        names = {folded(field) for field in set(row)}
        if self.wide:
            names |= {folded(question) for _, question in self.wide.candidates(names, self.required)}
        return [column for column in self.required if names.isdisjoint(map(folded, holders(column)))]

    def fit(self, row: Row) -> tuple[int, int]:
        """How much a row looks like the header."""
        return len(self.required) - len(self.lacking(row)), len({field.strip() for field in row} - {""})

    def is_answer(self, column: str) -> bool:
        return question_of(column) in self.answers

    def positions(self, names: Row, source: str, extra_headers: Sequence[Row] = ()) -> dict[str, int]:
        """The columns to read: those that are wanted or hold one that is, and Qualtrics's markers."""
        header, columns = Header(names, source), [*self.required, *self.optional]
        positions = self.wide.positions(header, columns) if self.wide else {}
        spread = set(map(question_of, positions))
        for column in (column for column in columns if column not in spread):
            found = ((holder, header.find(holder)) for holder in holders(column))
            holder, position = next((pair for pair in found if pair[1] is not None), (column, None))
            if position is not None:
                positions[holder] = position
            elif column in self.required:
                raise header.lack(column, columns)
        if self.everything:
            taken = set(positions.values())
            others = {name.strip(): position for position, name in enumerate(names) if position not in taken}
            positions = {name: position for name, position in others.items() if name} | positions
        return positions | qualtrics.marker_columns(names, extra_headers)
