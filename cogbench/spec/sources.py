"""The keys that say where a table lies, and how it is laid out."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from cogbench.spec.keys import Words, YamlKeys

# In `records` and `wide`, a name in braces stands for a part that varies, and makes a column of that name.
VARIABLE_PART = re.compile(r"\{([^{}]+)\}")
QUESTION = "{question}"

TableOption = Literal["encoding", "sheet", "quoted", "member", "records"]


class TableSource(YamlKeys):
    """Where a table lies: a `file`, a pinned `url` or a Hugging Face `dataset`."""

    yaml_key: ClassVar[str | None] = None
    """The key that holds such a table. Without one, a command names the file."""

    file: Path | None = None
    """CSV, TSV, xlsx, JSON, JSON Lines, Parquet, SPSS, Stata or a zip, relative to this YAML. A * reads several.
    With `url`: its name in the data folder."""
    member: str | None = None
    """Of a zip that holds several tables. A * reads all that match."""
    url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    """Downloaded on first use. Needs `sha256`."""
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    """A file with another hash is never used."""
    dataset: str | None = None
    """A Hugging Face dataset's name, or its folder."""
    subset: str | None = None
    split: str = "train"
    revision: str | None = None
    """The dataset's commit."""
    encoding: str = "utf-8"
    """Of a text file, such as cp1252 or utf-16."""
    quoted: bool = True
    """False for a CSV or TSV in which a quote mark is ordinary text."""
    sheet: str | None = None
    """Of a workbook in which several sheets have the columns."""
    records: str | None = None
    """Of nested JSON: the path to the rows, such as data.annotations. A step such as {id} stands for every key."""
    explode: Words = []
    """Columns that hold a list, a mapping or a joined string. Each of their values gets a row."""
    separator: str = Field(default=",", min_length=1)
    """Between the values of a joined string."""

    @field_validator("records", mode="before")
    @classmethod
    def _is_quoted(cls, value: Any) -> Any:
        """Without quotes, YAML reads {id} as a mapping."""
        is_bare = isinstance(value, dict) and list(value.values()) == [None]
        return f"{{{next(iter(value))}}}" if is_bare else value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.dataset) == bool(self.file or self.url):
            raise ValueError("give one source: `file`, `url` or `dataset`")
        if self.url and not self.sha256:
            raise ValueError("a `url` needs the file's `sha256`, so that everybody scores the same data")
        if self.url and self.file and (self.file.is_absolute() or ".." in self.file.parts):
            raise ValueError("beside `url`, `file` is a name inside the data folder, such as study/ratings.csv")
        return self

    def option(self, name: TableOption) -> str | None:
        """How the user sets one of these fields for this table, if they can."""
        if self.yaml_key:
            return f"`{self.yaml_key}.{name}{': false' * (name == 'quoted')}`"
        return "--encoding" if name == "encoding" else None


class Ratings(TableSource):
    """The table of ratings: a `file`, a pinned `url` or a Hugging Face `dataset`."""

    yaml_key = "ratings"

    wide: str | dict[str, dict[str, str]] | None = None
    """For a group of columns for each situation: their pattern, such as "{story}_{question}", which makes the column
    `story`. Or `id: {question: column}` for each situation, which makes the column `(key)`."""
    reader: Literal["xenvent"] | None = None
    """For the one built-in corpus whose layout no other key describes."""

    @field_validator("wide", mode="before")
    @classmethod
    def _is_a_layout(cls, layout: Any) -> Any:
        if isinstance(layout, dict) and all(isinstance(own, dict) for own in layout.values()):
            columns = [str(column).casefold() for own in layout.values() for column in own.values()]
            if twice := [column for column, count in Counter(columns).items() if count > 1]:
                raise ValueError(f"the column {twice[0]!r} is named twice. Give each question its own")
            return layout
        is_pattern = isinstance(layout, str) and layout.count(QUESTION) == 1 and len(VARIABLE_PART.findall(layout)) == 2
        if is_pattern or layout is None:
            return layout
        raise ValueError(
            'give a pattern with {question} and one other name in braces, such as "{story}_{question}", or '
            "`id: {question: column}` for each situation"
        )


class Texts(TableSource):
    """A second table that holds each situation's text."""

    yaml_key = "texts"

    id: str | None = None
    """Its id column, if that is not named as in the ratings."""


class Raters(TableSource):
    """A table with a row for each rater. `columns.profile` and `keep_raters` look here first."""

    yaml_key = "raters"

    id: str | None = None
    """Its column of rater ids, if that is not named as in the ratings."""


class Questions(TableSource):
    """A table with a row per dimension. `statement`, `low`, `middle` and `high` name its columns."""

    yaml_key = "questions"

    name: str | None = None
    """The column of dimension names. Without it, row N belongs to dimension N."""
    statement: str = "statement"
    low: str | None = None
    middle: str | None = None
    high: str | None = None
    pattern: str | None = None
    """For a text file with a question per line: a regular expression whose named groups become the columns."""
