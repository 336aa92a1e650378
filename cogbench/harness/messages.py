"""What cogbench says within an lm-eval command."""

from collections.abc import Iterator
from contextlib import contextmanager

from cogbench.errors import CogbenchError
from cogbench.internals.lm_eval import Invocation


@contextmanager
def clear_errors() -> Iterator[None]:
    """On the command line, a user's error ends the run with its message and no traceback."""
    try:
        yield
    except CogbenchError as error:
        if Invocation.current().on_command_line:
            raise SystemExit(f"cogbench: {error}") from None
        raise
