"""A run's progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from tqdm import tqdm

_FORMAT = "{desc}: {percentage:5.1f}%|{bar}| {n:.0f}/{total} prompts [{elapsed}<{remaining}]"


@contextmanager
def progress_bar(title: str, prompts: int, *, shown: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by a number of prompts, which need not be whole."""
    lock = Lock()
    with tqdm(
        total=prompts, desc=title, bar_format=_FORMAT, disable=not shown, miniters=0, mininterval=1, smoothing=0
    ) as bar:

        def advance(done: float) -> None:
            with lock:
                bar.update(min(done, prompts - bar.n))

        yield advance
