"""Fitting a table's columns to the page. A wide table is cut into panels, which stand one under the other."""

from dataclasses import dataclass
from itertools import groupby

from cogbench.rendering.latex.content import Column, Content
from cogbench.rendering.latex.text import width

# An article's line, in em of \footnotesize. It is a little longer than this at each of 10, 11 and 12 points.
LINE = 38.5
_LEAST_GAP, _WIDEST_GAP = 0.7, 1.4
_BOLD = 1.16
# A column of names or of prose is wrapped, down to these widths.
_NAMES, _PROSE = 8.0, 16.0
_PROSE_FROM = 60.0
_HEADING_LINES = 3


@dataclass(frozen=True)
class Panel:
    """Columns that fit side by side, with their `widths` and the `gap` between two of them."""

    columns: list[Column]
    widths: list[float]
    gap: float

    def span(self, positions: list[int]) -> float:
        return sum(self.widths[position] for position in positions) + self.gap * (len(positions) - 1)


def panels_of(content: Content) -> list[Panel]:
    """As few panels as fit, and about equally wide."""
    keys = [min(_least_width(column), _NAMES) for column in content.keys]
    blocks = [(block, [*map(_least_width, block)]) for block in _blocks(content.others)]
    needs = [sum(widths) + _LEAST_GAP * len(widths) for _, widths in blocks]
    room = LINE - sum(keys) - _LEAST_GAP * (len(keys) - 1)
    count = len(_packed(needs, room))
    while room > 1 and len(_packed(needs, room - 1)) == count:
        room -= 1
    return [
        _widened(
            [*content.keys, *(column for number in own for column in blocks[number][0])],
            [*keys, *(least for number in own for least in blocks[number][1])],
        )
        for own in _packed(needs, room)
    ]


def cells_width(column: Column) -> float:
    """What the column's cells need if none is wrapped."""
    widths = [width(cell) for cell in column.cells]
    if column.is_numeric:
        for row, cell in enumerate(column.cells):
            # A minus sign is wider than a hyphen, and the spaces around ± are thin.
            widths[row] += 0.45 * cell.startswith("-") - 0.33 * ("±" in cell)
            widths[row] += (_BOLD - 1) * width(cell.partition(" ")[0]) * (row in column.bold)
    return max(widths, default=0)


def _blocks(columns: list[Column]) -> list[list[Column]]:
    """Columns under one heading stay together."""
    blocks = []
    for above, neighbours in groupby(columns, lambda column: column.heading.above):
        own = list(neighbours)
        blocks += [own] if above else [[column] for column in own]
    return blocks


def _packed(needs: list[float], room: float) -> list[list[int]]:
    panels: list[list[int]] = [[]]
    for number, need in enumerate(needs):
        if panels[-1] and sum(needs[other] for other in panels[-1]) + need > room:
            panels.append([])
        panels[-1].append(number)
    return panels


def _least_width(column: Column) -> float:
    title, cells = column.heading.title, cells_width(column)
    longest_word = min(max(map(width, title.split()), default=0), _NAMES)
    heading = max(longest_word, min(width(title) / _HEADING_LINES, _PROSE))
    return max(heading, cells if column.is_numeric else min(cells, _PROSE if cells > _PROSE_FROM else _NAMES))


def _widened(columns: list[Column], least: list[float]) -> Panel:
    """What is left of the line goes to the wrapped cells, then to the wrapped headings, and then to the gaps."""
    gaps = len(columns) - 1
    room = LINE - _LEAST_GAP * gaps
    widths = _grown(least, [cells_width(column) for column in columns], room)
    widths = _grown(widths, [width(column.heading.title) for column in columns], room)
    return Panel(columns, widths, min(_WIDEST_GAP, _LEAST_GAP + (room - sum(widths)) / max(gaps, 1)))


def _grown(widths: list[float], wanted: list[float], room: float) -> list[float]:
    """Each gets an equal part of the spare room, and passes on what it does not need."""
    grown = list(widths)
    needs = sorted((wanted[position] - own, position) for position, own in enumerate(widths) if wanted[position] > own)
    for served, (need, position) in enumerate(needs):
        grown[position] += min(need, (room - sum(grown)) / (len(needs) - served))
    return grown
