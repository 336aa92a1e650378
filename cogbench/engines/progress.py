"""How far a call to an engine has got. One call can take minutes, so the engine reports from inside it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[float], object]] = ContextVar("listener", default=lambda _: None)


def advance(share: float) -> None:
    """Report that this share of the current piece of work is done."""
    _listener.get()(share)


@contextmanager
def part(size: float, listener: Callable[[float], object] | None = None) -> Iterator[None]:
    """A piece of work. The enclosing piece, or `listener`, hears of exactly `size` in all."""
    report, left = listener or _listener.get(), 1.0

    def scaled(share: float) -> None:
        nonlocal left
        share = min(share, left)
        left -= share
        report(size * share)

    token = _listener.set(scaled)
    try:
        yield
        scaled(left)
    finally:
        _listener.reset(token)
