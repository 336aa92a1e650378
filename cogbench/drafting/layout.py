"""What is known so far about an export: its rows, and the keys that say which columns hold what."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from cogbench.drafting import names, nesting
from cogbench.drafting.columns import spelling_in
from cogbench.drafting.groups import Groups
from cogbench.errors import CogbenchError
from cogbench.spec.loading import explain
from cogbench.spec.sources import TableSource
from cogbench.tables.reading import read_rows
from cogbench.tables.rows import FILE, KEY, Rows
from cogbench.tables.wanted import Wanted

Keys = dict[str, Any]


@dataclass
class Layout:
    """Starts with the keys that the user gave. `complete_layout` adds the others.

    Attributes:
        tables: the keys of `ratings`, and of `texts` and `raters` if there are such tables.
        columns: the keys of `columns`.
        questions: the columns of answers, if the user has named them.
        rows: every column of the ratings. A wide table is not reshaped.
        groups: the columns of a wide table. Any other table has none.
    """

    tables: dict[str, Keys]
    columns: Keys
    questions: list[str]
    rows: Rows = field(init=False)
    groups: Groups = field(default_factory=dict)

    @property
    def is_jspsych(self) -> bool:
        return {"trialtype", "trialindex"} <= set(map(names.bare, self.rows.columns))

    @property
    def is_survey(self) -> bool:
        """Whether this is a survey tool's export, which has each question's wording."""
        return any(self.rows.wordings.values())

    def spelling(self, name: str | None) -> str | None:
        """The ratings' own spelling of a column's name, if they have that column."""
        return spelling_in(self.rows, name)

    def column_for(self, role: str) -> str | None:
        """The ratings' column for a key of `columns`, such as "id"."""
        return self.spelling(self.columns.get(role))

    def read(self, table: str, source: type[TableSource], *, with_texts: bool = False) -> Rows:
        """Read every column of one of the `tables`. Nested JSON first gets the keys that lead to its rows."""
        keys = self.tables[table]
        if "records" not in keys and "explode" not in keys:
            keys.update(nesting.json_keys(_validated(source, keys), self.questions))
        text = self.columns.get("text")
        required = (text,) if with_texts and text else ()
        return read_rows(_validated(source, keys), Wanted(required, [FILE, KEY], everything=True), offline=True)


def _validated(source: type[TableSource], keys: Keys) -> TableSource:
    try:
        return source(**keys)
    except ValidationError as error:
        raise CogbenchError(explain(error.errors()[0], source)) from None
