"""Going on when memory runs out."""

import gc
import logging
import re
from collections.abc import Callable
from typing import TypeVar

from cogbench.errors import CogbenchError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# PyTorch has a class for this only on GPUs, and cuBLAS has none.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|ALLOC_FAILED", re.IGNORECASE)
_MOST_HALVINGS = 10


class ShrinkingPasses:
    """For a network that reads a batch in passes, and halves their tokens `halvings` times."""

    halvings = 0

    def use_less_memory(self) -> bool:
        """Halve the tokens of a pass, and return whether that can still help. The batches stay as they are."""
        self.halvings += 1
        return self.halvings <= _MOST_HALVINGS


def ran_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error)))
    )


def with_less_memory(work: Callable[[], Result], shrink: Callable[[], bool]) -> Result:
    """Repeat `work` for as long as it runs out of memory and `shrink` can make its batches smaller."""
    while True:
        try:
            return work()
        except (MemoryError, RuntimeError) as error:
            if not ran_out_of_memory(error):
                raise
            if not shrink():
                raise CogbenchError(
                    "Memory ran out, and the batches cannot be made smaller. Use a smaller dtype, model or "
                    "`max_length`, or more devices."
                ) from None
        # Only now is the traceback gone, and with it the failed attempt's tensors.
        gc.collect()
        logger.warning("Memory ran out. Going on with batches of half the size.")
