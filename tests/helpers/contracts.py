"""Turns the failure of a contract test into a message that names what has changed."""

from contextlib import contextmanager
from importlib.metadata import version

import pytest


@contextmanager
def relies_on(library, part):
    """Use it as a decorator or in a `with` statement."""
    try:
        yield
    except Exception as error:
        pytest.fail(
            f"{library} {version(library)} has changed {part} ({error!r}). See cogbench/internals/{library}.py."
        )
