"""The keys of a task YAML. The docstrings become the JSON Schema's descriptions."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

MAX_SCALE_POINTS = 11
PLACEHOLDER = "FILL IN"

MethodName = Literal["exact", "sampled", "avgconf", "pairrank", "verbalized"]


def _name_map(value: Any) -> Any:
    """Let a list of columns stand for a mapping of each to itself."""
    return {name: name for name in value} if isinstance(value, list) and all(map(_is_scalar, value)) else value


def _as_list(value: Any) -> Any:
    return [value] if _is_scalar(value) else value


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


NameMap = Annotated[dict[str, str], BeforeValidator(_name_map, json_schema_input_type=dict[str, str] | list[str])]
Words = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=list[str | float] | str | float)]


class YamlKeys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)


class TableSource(YamlKeys):
    """Where a table lies: a `file`, a pinned `url` or a Hugging Face `dataset`."""

    yaml_key: ClassVar[str | None] = None
    """The key that holds such a table. Without one, a command names the file."""

    file: Path | None = None
    """CSV, TSV, xlsx, JSON, JSON Lines or Parquet, relative to this YAML. With `url`: its name in the data folder."""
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
    """Of nested JSON: the field whose list holds the rows."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.dataset) == bool(self.file or self.url):
            raise ValueError("give one source: `file`, `url` or `dataset`")
        if self.url and not self.sha256:
            raise ValueError("a `url` needs the file's `sha256`, so that everybody scores the same data")
        if self.url and self.file and (self.file.is_absolute() or ".." in self.file.parts):
            raise ValueError("beside `url`, `file` is a name inside the data folder, such as study/ratings.csv")
        return self

    def option(self, name: Literal["encoding", "sheet", "quoted"]) -> str | None:
        """How the user sets one of these fields for this table, if they can."""
        if self.yaml_key:
            return f"`{self.yaml_key}.{name}{': false' * (name == 'quoted')}`"
        return "--encoding" if name == "encoding" else None


class Ratings(TableSource):
    """The table of ratings: a `file`, a pinned `url` or a Hugging Face `dataset`."""

    yaml_key = "ratings"


class Texts(TableSource):
    """A second table that holds each situation's text."""

    yaml_key = "texts"

    id: str | None = None
    """Its id column, if that is not named as in the ratings."""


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


class Columns(YamlKeys):
    """Which columns hold what. Letter case and stray blanks do not matter."""

    id: str
    """The situation's id."""
    text: str
    """The situation's text."""
    rater: str | None = None
    """The rater's id."""
    raters: list[str] = []
    """With one row per situation: the raters, each of whom has a column for every dimension, such as effort_a1."""
    dimension: str | None = None
    """With one row per rating: the dimension's name."""
    rating: str | None = None
    """With one row per rating: the answer."""
    profile: NameMap = {}
    """What is known of each rater, as `name: column`."""
    fields: NameMap = {}
    """More columns about the situation, for templates, as `name: column`."""

    @field_validator("raters", mode="before")
    @classmethod
    def _is_not_a_column(cls, value: Any) -> Any:
        if _is_scalar(value):
            raise ValueError("this lists raters' names, such as [a1, a2]. For a column of ids, write `rater`")
        return value

    @field_validator("profile")
    @classmethod
    def _lower_case_names(cls, columns: dict[str, str]) -> dict[str, str]:
        return {name.lower(): column for name, column in columns.items()}

    @model_validator(mode="after")
    def _is_one_layout(self) -> Self:
        if {"item_id", "text"} & self.fields.keys():
            raise ValueError("`fields` cannot be named item_id or text, which templates have already")
        if (self.dimension is None) != (self.rating is None):
            raise ValueError("a table with one row per rating needs both `dimension` and `rating`")
        if self.raters and (self.rater or self.dimension or self.profile):
            raise ValueError("`raters` is for one row per situation, which has no `rater`, `dimension` or `profile`")
        return self


class ScaleSpec(YamlKeys):
    """Whole numbers from `min` to `max`."""

    min: int
    max: int
    low: str | None = None
    """The words at `min`. The default is the first label, or "Not at all"."""
    high: str | None = None
    """The words at `max`. The default is the last label, or "Extremely"."""
    labels: list[str] | None = None
    """The words of every point, lowest first, for answers that are stored as words."""
    answer_in_words: bool = False
    """Whether the model answers with one of the `labels`, such as Yes, and not with a number."""

    @model_validator(mode="after")
    def _is_supported(self) -> Self:
        size = self.max - self.min + 1
        if self.min > self.max:
            raise ValueError(
                "`min` is the lower number. For answers that run the other way, set a dimension's `reverse`"
            )
        if not 2 <= size <= MAX_SCALE_POINTS:
            raise ValueError(
                f"a scale has 2 to {MAX_SCALE_POINTS} points, and {self.min} to {self.max} does not. "
                "Use `recode` to map finer answers onto such a scale"
            )
        if self.labels and not len(self.labels) == len({label.casefold() for label in self.labels}) == size:
            raise ValueError(f"`labels` needs {size} different labels, one for each point")
        if self.answer_in_words and not self.labels:
            raise ValueError("`answer_in_words` needs `labels`")
        return self


class DimensionSpec(YamlKeys):
    column: str | None = None
    """Its column or, with one row per rating, its name in the table. The default is the dimension's name.
    With `columns.raters`, {rater} marks where a rater's name stands, if not at the end after an underscore."""
    statement: str | None = None
    """What the model rates. A known dimension has a default."""
    reverse: bool = False
    """Whether the stored answers run opposite to the statement."""
    low: str | None = None
    middle: str | None = None
    high: str | None = None


class Settings(YamlKeys):
    """How the model is asked. `--gen_kwargs` overrides these."""

    model_config = ConfigDict(allow_inf_nan=False)

    temperature: float = Field(default=1.0, ge=0)
    samples: int | None = Field(default=None, ge=2, le=100_000)
    """Replies for each prompt. The default depends on the method."""
    seed: int | None = None
    """The default is lm-eval's `--seed`."""
    max_gen_toks: int | None = Field(default=None, ge=1)
    """The longest free reply, in tokens."""
    top_k: int | None = Field(default=None, ge=1)
    top_p: float = Field(default=1.0, gt=0, le=1)
    repetition_penalty: float = Field(default=1.0, gt=0)
    prefill: bool = False
    """Start each free reply with its opening, such as "Rating:"."""
    extra_body: dict[str, Any] = {}
    """More parameters for each request to a server, such as `reasoning_effort`."""
    do_sample: bool = True
    """False is the same as a `temperature` of 0, as in lm-eval."""


class Metadata(YamlKeys):
    model_config = ConfigDict(extra="allow")

    version: int | float = 1
    """Raise it with any change that moves the task's scores."""


class TaskSpec(YamlKeys):
    """A cogbench task."""

    task: str = Field(pattern=r"^\w[\w.-]*$")
    """The name for `--tasks`."""
    task_class: Any = Field(alias="class")
    """Always `!function cogbench.harness.AppraisalTask`."""
    include: Words = []
    """YAML files whose keys this one inherits. A key here replaces the inherited one whole."""
    extends: str | None = None
    """A built-in task whose keys this one inherits."""
    description: str = ""
    task_alias: str | None = None
    """The name in lm-eval's table."""
    tag: Words = []
    ratings: Ratings
    texts: Texts | None = None
    questions: Questions | None = None
    columns: Columns
    scale: ScaleSpec
    dimensions: dict[str, DimensionSpec | None] = Field(min_length=1)
    """By name. A list of names will do where none has keys of its own."""
    recode: dict[str, int | None] = {}
    """Every stored answer, and its rating. null is a missing rating."""
    missing: Words = []
    """Stored answers that mean "no rating", beside an empty cell, NA, N/A, #N/A, NaN, null and a full stop."""
    min_raters: int = Field(default=1, ge=1)
    """Leave out situations with fewer raters."""
    method: MethodName = "exact"
    profile: Words = []
    """Prompt once per rater, with these sentences: demo, traits, or any name in `columns.profile`."""
    template: Path | None = None
    """A Jinja file, relative to this YAML."""
    rating_label: str = "Rating"
    """The word before the colon in a reply."""
    show_kappas: bool = True
    """Whether lm-eval's table has a row of Cohen's kappa for each annotator. `cogbench score` always has."""
    generation_kwargs: Settings = Settings()
    metadata: Metadata = Metadata()

    @field_validator("dimensions", mode="before", json_schema_input_type=dict[str, DimensionSpec | None] | list[str])
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        return dict.fromkeys(value) if isinstance(value, list) and all(map(_is_scalar, value)) else value

    @field_validator("profile")
    @classmethod
    def _lower_case_kinds(cls, kinds: list[str]) -> list[str]:
        return [kind.lower() for kind in kinds]

    @field_validator("method")
    @classmethod
    def _suits_the_answers(cls, method: str, info: ValidationInfo) -> str:
        if method not in ("exact", "sampled") and "scale" in info.data and info.data["scale"].answer_in_words:
            raise ValueError("answers in words work with `exact` and `sampled` only")
        return method

    @property
    def answer_words(self) -> list[str] | None:
        return self.scale.labels if self.scale.answer_in_words else None

    @property
    def tables(self) -> list[TableSource]:
        return [table for table in (self.ratings, self.texts, self.questions) if table]

    @property
    def dimension_specs(self) -> dict[str, DimensionSpec]:
        return {name: spec or DimensionSpec() for name, spec in self.dimensions.items()}
