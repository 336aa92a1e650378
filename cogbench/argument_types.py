"""A wrong type in a call from Python is the user's slip, and gets a CogbenchError like any other."""

import inspect
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from types import UnionType
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from cogbench.errors import CogbenchError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# NumPy's numbers will do, and a whole number where a fraction may stand.
_NUMBERS = {int: Integral, float: Real}


def checks_types(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Hold each argument against its annotation."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            _check(value, signature.parameters[name].annotation, f"{function.__name__}: `{name}`")
        return function(*args, **kwargs)

    return checked


def _check(value: object, annotation: Any, what: str) -> None:
    if annotation in (Any, inspect.Parameter.empty):
        return
    choices = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    classes = {get_origin(choice) or choice: get_args(choice) for choice in choices}
    for kind, item_types in classes.items():
        if isinstance(value, _NUMBERS.get(kind, kind)):
            for item in value if isinstance(value, list | tuple) else ():
                _check(item, item_types[0], f"{what} holds an item that")
            return
    wanted = " or ".join(kind.__name__.replace("NoneType", "None") for kind in classes)
    raise CogbenchError(f"{what} is of type {type(value).__name__}. Give {wanted}.")
