"""What cogbench says within an lm-eval command."""

import atexit
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from cogbench.errors import CogbenchError
from cogbench.internals.lm_eval import Invocation

logger = logging.getLogger(__name__)

# cogbench applies the chat template itself, and samples without being told to.
_WRONG_ADVICE = ("Recommend setting `apply_chat_template`", "Ensure 'do_sample=True'")

_last_words: list[str] = []


@contextmanager
def clear_errors() -> Iterator[None]:
    """On the command line, a user's error ends the run with its message and no traceback."""
    try:
        yield
    except CogbenchError as error:
        if Invocation.current().on_command_line:
            raise SystemExit(f"cogbench: {error}") from None
        raise


def say_last(text: str) -> None:
    """lm-eval's command ends with its table, and has no hook after it."""
    if not Invocation.current().on_command_line:
        logger.warning(text)
        return
    if not _last_words:
        atexit.register(lambda: print(*_last_words, sep="\n\n"))
    _last_words.append(text)


def is_sound_advice(record: logging.LogRecord) -> bool:
    """A filter for lm-eval's log. Advice that is wrong for cogbench's tasks stays if other tasks run too."""
    is_wrong = any(advice in " ".join(str(record.msg).split()) for advice in _WRONG_ADVICE)
    return not (is_wrong and Invocation.current().runs_only("AppraisalTask"))
