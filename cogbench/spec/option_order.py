"""The key `option_order`: in which order the prompts show each dimension's options."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from cogbench.errors import excerpt, listing

DimensionOrder = Literal["reversed"] | list[str]


def _has_known_form(value: Any) -> Any:
    """Pydantic would report every form that the key does not have."""
    orders = value.values() if isinstance(value, dict) else [value]
    for order in orders:
        if order != "reversed" and not (isinstance(order, list) and isinstance(value, dict)):
            raise ValueError(
                "write `reversed` or, under a dimension's name, `reversed` or the list of its choices, "
                f"and not {excerpt(order)}"
            )
    return value


OptionOrder = Annotated[Literal["reversed"] | dict[str, DimensionOrder], BeforeValidator(_has_known_form)]


def check_listed_order(name: str, order: list[str], choices: list[str]) -> None:
    if not choices:
        raise ValueError(f"{name} has an ordered scale, which can only be `reversed`")
    if sorted(order) != sorted(choices):
        raise ValueError(f"the order of {name} must name each of its options once: {listing(choices, 30)}")
    if order == choices:
        raise ValueError(f"{name} has this order already. Give another, or remove it")


def points_in_order(option_order: OptionOrder | None, name: str, labels: list[str], size: int) -> tuple[int, ...]:
    """A dimension's points in the order in which they are shown. Empty if that is the task's own order."""
    order = option_order.get(name) if isinstance(option_order, dict) else option_order
    if order is None:
        return ()
    return tuple(map(labels.index, order)) if isinstance(order, list) else tuple(reversed(range(size)))
