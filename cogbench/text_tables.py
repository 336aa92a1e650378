"""Figures and tables as plain text."""

from collections.abc import Iterable, Sequence
from io import StringIO
from math import inf

from rich import box
from rich.console import Console
from rich.table import Table


def figure(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "n/a"
    return f"{value:,}" if isinstance(value, int) else f"{value:z.{digits}f}"


def span(low: float, high: float, digits: int = 4) -> str:
    """An interval, whose upper end may be infinite."""
    return f"{figure(low, digits)} or more" if high == inf else f"{figure(low, digits)} to {figure(high, digits)}"


def p_value(p: float | None) -> str:
    return "p < 0.0001" if p is not None and p < 1e-4 else f"p = {figure(p)}"


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    table, text = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False), StringIO()
    for position, name in enumerate(header):
        table.add_column(name, justify="right" if position else "left")
    for row in rows:
        table.add_row(*row)
    # A table that is squeezed to fit a terminal has its figures cut in two.
    Console(file=text, markup=False, emoji=False, highlight=False, width=10_000, force_jupyter=False).print(table)
    return text.getvalue().rstrip("\n")
