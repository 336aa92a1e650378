"""The keys of a task YAML. The docstrings become the JSON Schema's descriptions."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from cogbench.errors import listing, suggestion
from cogbench.spec.examples import DEFAULT_EXAMPLES, MAX_EXAMPLES, Examples
from cogbench.spec.filters import Filter
from cogbench.spec.keys import NameMap, Words, YamlKeys, is_scalar
from cogbench.spec.option_order import OptionOrder, check_listed_order, points_in_order
from cogbench.spec.sources import Questions, Raters, Ratings, TableSource, Texts
from cogbench.survey import Answers, Scale

MAX_SCALE_POINTS = 11
MAX_CHOICES = 30
PLACEHOLDER = "FILL IN"

MethodName = Literal["exact", "sampled", "reasoned", "avgconf", "pairrank", "verbalized"]
# Their replies are lists of numbers, so the prompt gives each option in words a number.
NUMBERED_METHODS = ("avgconf", "pairrank", "verbalized")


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
        if is_scalar(value):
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
    """Whole numbers from `min` to `max` or, with `bins`, a slider."""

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
    bins: int | None = Field(default=None, ge=2, le=MAX_SCALE_POINTS)
    """For a slider, on which any number from `min` to `max` is an answer: how many equal bins to cut it into."""

    @property
    def ratings(self) -> Scale:
        return Scale(1, self.bins) if self.bins else Scale(self.min, self.max)

    @model_validator(mode="after")
    def _is_supported(self) -> Self:
        size = self.max - self.min + 1
        if self.min > self.max:
            raise ValueError(
                "`min` is the lower number. For answers that run the other way, set a dimension's `reverse`"
            )
        if self.bins and (size < 2 or self.labels):
            raise ValueError("a slider, which has `bins`, needs a `max` above its `min`, and takes no `labels`")
        if not self.bins and not 2 <= size <= MAX_SCALE_POINTS:
            raise ValueError(
                f"a scale has 2 to {MAX_SCALE_POINTS} points, and {self.min} to {self.max} does not. "
                "Cut a slider into `bins`, or use `recode` to map finer answers onto such a scale"
            )
        if self.labels and not len(self.labels) == len({label.casefold() for label in self.labels}) == size:
            raise ValueError(f"`labels` needs {size} different labels, one for each point")
        if self.answer_in_words and not self.labels:
            raise ValueError("`answer_in_words` needs `labels`")
        return self


def _spelt_out(scale: Any) -> Any:
    is_yes_no = isinstance(scale, str) and scale.lower() == "yes/no"
    return {"min": 0, "max": 1, "labels": ["No", "Yes"], "answer_in_words": True} if is_yes_no else scale


ScaleKey = Annotated[ScaleSpec, BeforeValidator(_spelt_out, json_schema_input_type=ScaleSpec | Literal["yes/no"])]


class DimensionSpec(YamlKeys):
    column: str | None = None
    """Its column or, with one row per rating, its name in the table. The default is the dimension's name.
    With `columns.raters`, {rater} marks where a rater's name stands, if not at the end after an underscore."""
    where: Filter = {}
    """The rows in which that column answers this dimension, if it answers others too."""
    statement: str | None = None
    """What the model rates. A known dimension has a default."""
    reverse: bool = False
    """Whether the stored answers run opposite to the statement."""
    low: str | None = None
    middle: str | None = None
    high: str | None = None
    scale: ScaleKey | None = None
    """Its own scale, in place of the task's."""
    choices: NameMap | None = None
    """Unordered options, of which a rater picks one: a list, or `stored answer: option`."""
    recode: dict[str, int | None] | None = None
    """In place of the task's `recode`, which applies only to the task's scale."""
    missing: Words | None = None
    """In place of the task's `missing`."""

    @property
    def labels(self) -> list[str]:
        """The words of every option, if they have any."""
        return (self.scale.labels or []) if self.scale else list(dict.fromkeys((self.choices or {}).values()))

    @property
    def ratings(self) -> Scale:
        return self.scale.ratings if self.scale else Scale(1, len(self.labels))

    @model_validator(mode="after")
    def _has_sound_choices(self) -> Self:
        if self.choices is None:
            return self
        if others := [key for key in ("scale", "reverse", "low", "middle", "high", "recode") if getattr(self, key)]:
            raise ValueError(
                f"`choices` have no order, and take no `{others[0]}`. For ordered words, use `scale.labels`"
            )
        if not 2 <= len(self.labels) <= MAX_CHOICES:
            raise ValueError(f"`choices` lists 2 to {MAX_CHOICES} options, and not {len(self.labels)}")
        for names in (self.labels, list(self.choices)):
            if len({" ".join(name.casefold().split()) for name in names} - {""}) < len(names):
                raise ValueError("`choices` must not be empty, and must differ in more than letter case or blanks")
        return self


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
    ratings: Ratings | None = None
    """Without it, the task's `texts` can be rated by a model, but not scored."""
    texts: Texts | None = Field(default=None, validate_default=True)
    raters: Raters | None = None
    questions: Questions | None = None
    columns: Columns
    scale: ScaleKey | None = None
    """Of every dimension that has no `scale` or `choices` of its own. `yes/no` is short for No and Yes, in words."""
    dimensions: dict[str, DimensionSpec | None] = Field(min_length=1)
    """By name. A list of names will do where none has keys of its own."""
    recode: dict[str, int | None] = {}
    """Every stored answer, and its rating. null is a missing rating."""
    missing: Words = []
    """Stored answers that mean "no rating", beside an empty cell, NA, N/A, #N/A, NaN, null and a full stop."""
    keep: Filter = {}
    """Use only the rows that meet these conditions, by column."""
    keep_raters: Filter = {}
    """Use only the raters whose values all meet these conditions, in whichever of their rows they stand."""
    min_raters: int = Field(default=1, ge=1)
    """Leave out situations with fewer raters."""
    method: MethodName = "exact"
    profile: Words = []
    """Prompt once per rater, with these sentences: demo, traits, or any name in `columns.profile`."""
    history: bool = Field(default=False, strict=True)
    """Prompt once per rater, with that rater's answers about other situations as the examples."""
    examples: Examples = Examples()
    num_fewshot: int = Field(default=0, ge=0, le=MAX_EXAMPLES, strict=True)
    """The examples in each prompt: 5 if `examples` or `history` is set. `--num_fewshot` replaces any number but 0."""
    template: Path | None = None
    """A Jinja file, relative to this YAML."""
    option_order: OptionOrder | None = None
    """How the prompts show the options: `reversed` or, by dimension, `reversed` or a list of its choices.
    Predictions stay in the task's own order."""
    rating_label: str = Field(default="", validate_default=True)
    """The word before the colon in a reply: "Rating" or, if a dimension has words of its own to answer in, "Answer"."""
    show_kappas: bool = True
    """Whether lm-eval's table has a row of Cohen's kappa for each annotator. `cogbench score` always has."""
    generation_kwargs: Settings = Settings()
    metadata: Metadata = Metadata()

    @model_validator(mode="before")
    @classmethod
    def _default_examples(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return {"num_fewshot": DEFAULT_EXAMPLES} | keys if "examples" in keys or keys.get("history") else keys

    @field_validator("num_fewshot")
    @classmethod
    def _has_a_source(cls, count: int, info: ValidationInfo) -> int:
        if {"ratings", "history", "examples"} <= info.data.keys():
            training = info.data["examples"].task
            if info.data["history"] and (training or not count):
                raise ValueError("`history` shows one or more of the rater's own answers, and takes no `examples.task`")
            if count and not (training or info.data["ratings"]):
                raise ValueError("examples need ratings, and the task has none. Name a rated task in `examples.task`")
        return count

    @field_validator("dimensions", mode="before", json_schema_input_type=dict[str, DimensionSpec | None] | list[str])
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        return dict.fromkeys(value) if isinstance(value, list) and all(map(is_scalar, value)) else value

    @field_validator("texts")
    @classmethod
    def _has_a_table(cls, texts: Texts | None, info: ValidationInfo) -> Texts | None:
        if not texts and "ratings" in info.data and not info.data["ratings"]:
            raise ValueError("the key `ratings` is missing. Add it or, if nobody has rated the texts, add `texts`")
        return texts

    @field_validator("raters", "keep", "keep_raters", "history")
    @classmethod
    def _needs_ratings(cls, value: Any, info: ValidationInfo) -> Any:
        if value and "ratings" in info.data and not info.data["ratings"]:
            raise ValueError("this applies to `ratings`, and the task has none. Remove it")
        return value

    @field_validator("profile")
    @classmethod
    def _lower_case_kinds(cls, kinds: list[str]) -> list[str]:
        return [kind.lower() for kind in kinds]

    @field_validator("dimensions")
    @classmethod
    def _have_options(cls, dimensions: dict[str, DimensionSpec | None], info: ValidationInfo) -> Any:
        without = [name for name, own in dimensions.items() if not (own and (own.scale or own.choices))]
        if without and "scale" in info.data and not info.data["scale"]:
            raise ValueError(
                f"the key `scale` is missing. Add it, or give a `scale` or `choices` to {listing(without)}"
            )
        return dimensions

    @field_validator("method")
    @classmethod
    def _suits_the_options(cls, method: str, info: ValidationInfo) -> str:
        for name, own in info.data.get("dimensions", {}).items():
            if method == "pairrank" and own and own.ratings.size > MAX_SCALE_POINTS:
                raise ValueError(
                    f"`pairrank` ranks at most {MAX_SCALE_POINTS} options, and {name} has {own.ratings.size}. "
                    "Use another method"
                )
        return method

    @field_validator("option_order")
    @classmethod
    def _orders_known_options(cls, orders: OptionOrder | None, info: ValidationInfo) -> OptionOrder | None:
        if not (isinstance(orders, dict) and (dimensions := info.data.get("dimensions"))):
            return orders
        for name, order in orders.items():
            if name not in dimensions:
                raise ValueError(f"there is no dimension {name!r}. {suggestion(name, dimensions).rstrip('.')}")
            if isinstance(order, list):
                own = dimensions[name]
                check_listed_order(name, order, own.labels if own and own.choices else [])
        return orders

    @field_validator("rating_label")
    @classmethod
    def _default_label(cls, label: str, info: ValidationInfo) -> str:
        dimensions = filter(None, info.data.get("dimensions", {}).values())
        return label or ("Answer" if any(map(_is_in_words, dimensions)) else "Rating")

    @property
    def answers(self) -> dict[str, Answers]:
        """What the model may answer, by dimension."""
        takes_words = self.method not in NUMBERED_METHODS
        return {
            name: Answers(
                own.ratings,
                words=tuple(own.labels) if takes_words and _is_in_words(own) else (),
                ordered=not own.choices,
                order=points_in_order(self.option_order, name, own.labels, own.ratings.size),
            )
            for name, own in self.dimension_specs.items()
        }

    @property
    def per_rater(self) -> bool:
        """Whether each rater of a situation gets prompts of their own."""
        return bool(self.profile) or self.history

    @property
    def tables(self) -> list[TableSource]:
        return [table for table in (self.ratings, self.texts, self.raters, self.questions) if table]

    @property
    def dimension_specs(self) -> dict[str, DimensionSpec]:
        """Each dimension's keys, with the task's `scale`, `recode` and `missing` where it has none of its own."""
        return {name: self._completed(own or DimensionSpec()) for name, own in self.dimensions.items()}

    def _completed(self, own: DimensionSpec) -> DimensionSpec:
        of_scale = {} if own.scale or own.choices else {"scale": self.scale, "recode": self.recode}
        defaults: dict[str, Any] = {"missing": self.missing, **of_scale}
        return own.model_copy(update={key: value for key, value in defaults.items() if getattr(own, key) is None})


def _is_in_words(dimension: DimensionSpec) -> bool:
    return bool(dimension.choices or (dimension.scale and dimension.scale.answer_in_words))
