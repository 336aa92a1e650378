"""The conditions of a task's `keep`, `keep_raters` and `where`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from cogbench.errors import listing
from cogbench.spec.keys import YamlKeys

_Value = str | float | bool | None


def _as_texts(values: Any) -> Any:
    """YAML's true and null stand for the word True and for an empty cell."""
    listed = values if isinstance(values, list) else [values]
    return [str(one) if isinstance(one, bool) else "" if one is None else one for one in listed]


Values = Annotated[
    list[str], Field(min_length=1), BeforeValidator(_as_texts, json_schema_input_type=list[_Value] | _Value)
]


class Condition(YamlKeys):
    """What a column must hold. A value, or a list of values, is short for `is`."""

    model_config = ConfigDict(allow_inf_nan=False)

    allowed: Values = Field(default=[], alias="is")
    """One of these values."""
    barred: Values = Field(default=[], alias="not")
    """None of these values."""
    min: float | None = None
    """A number that is at least this."""
    max: float | None = None
    """A number that is at most this."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not str(self):
            raise ValueError("give a value, a list of values, or `not`, `min` or `max`")
        return self

    def __str__(self) -> str:
        allowed, barred = (listing((one or "empty" for one in own), 5) for own in (self.allowed, self.barred))
        parts = [allowed, barred and f"not {barred}"]
        parts += [
            f"{word} {end:.15g}" for word, end in (("at least", self.min), ("at most", self.max)) if end is not None
        ]
        return " and ".join(filter(None, parts))


def _spelt_out(condition: Any) -> Any:
    return condition if isinstance(condition, dict) else {"is": condition}


Filter = dict[
    str, Annotated[Condition, BeforeValidator(_spelt_out, json_schema_input_type=Condition | list[_Value] | _Value)]
]
