"""What all sections of a YAML file have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _name_map(value: Any) -> Any:
    """Let a list of columns stand for a mapping of each to itself."""
    return {name: name for name in value} if isinstance(value, list) and all(map(is_scalar, value)) else value


def _as_list(value: Any) -> Any:
    return [value] if is_scalar(value) else value


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


NameMap = Annotated[dict[str, str], BeforeValidator(_name_map, json_schema_input_type=dict[str, str] | list[str])]
Words = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=list[str | float] | str | float)]


class YamlKeys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)
