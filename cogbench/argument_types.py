"""A wrong type in a call from Python is the user's slip, and gets a CogbenchError like any other."""

import inspect
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from cogbench.errors import CogbenchError

Call = ParamSpec("Call")
Result = TypeVar("Result")

# NumPy's numbers will do, and a whole number where a fraction may stand.
_NUMBERS = {int: Integral, float: Real}


def checks_types(function: Callable[Call, Result]) -> Callable[Call, Result]:
    """Hold each argument against its annotation. In a path, ~ becomes the home folder, as in a shell."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: Call.args, **kwargs: Call.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            what = f"{function.__name__}: `{name}`"
            bound.arguments[name] = _checked(value, signature.parameters[name].annotation, what)
        return function(*bound.args, **bound.kwargs)

    return checked


def _checked(value: Any, annotation: Any, what: str) -> Any:
    if annotation in (Any, inspect.Parameter.empty):
        return value
    choices = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    classes = {get_origin(choice) or choice: get_args(choice) for choice in choices}
    for kind, item_types in classes.items():
        if not isinstance(value, _NUMBERS.get(kind, kind)):
            continue
        if isinstance(value, list | tuple):
            return [_checked(item, item_types[0], f"{what} holds an item that") for item in value]
        is_home_path = Path in classes and isinstance(value, str | Path) and Path(value).parts[:1] == ("~",)
        return Path(value).expanduser() if is_home_path else value
    wanted = " or ".join(kind.__name__.replace("NoneType", "None") for kind in classes)
    raise CogbenchError(f"{what} is of type {type(value).__name__}. Give {wanted}.")
