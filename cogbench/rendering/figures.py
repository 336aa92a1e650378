"""The kinds of figure. Systems differ in shape as well as colour.

A frame has a column for each system, which gets its look from its position. An empty column keeps its place and is
not drawn, so that a system looks the same in every figure.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from cogbench.arrays import Floats
from cogbench.rendering.canvas import BARS, COLOURS, INK, LINE, MUTED, PAPER, SHADE, Figure, wrapped

PEOPLE = "people"
HISTOGRAMS_IN_A_ROW = 3
# The height of a line of text, and of a histogram's bars, in inches.
_LINE, _BARS = 0.15, 0.6


def dots(
    name: str,
    title: str,
    values: pd.DataFrame,
    label: str,
    *,
    margins: pd.DataFrame | None = None,
    zero: bool = False,
    percent: bool = False,
) -> Figure:
    """A band for each row, and a mark in it for each column.

    Args:
        margins: shaped like `values`: half the width of each mark's interval.
        zero: draw a line at 0.
        percent: whether the values are shares.
    """
    rows, looks = np.arange(len(values)), dict(_looks(values))
    names, label = [wrapped(row, 22, 3) for row in values.index], wrapped(label, 36)
    # Marks with intervals stand one under the other, so that none hides another.
    offsets = (np.arange(len(looks)) - (len(looks) - 1) / 2) * 0.8 / max(len(looks), 1) * (margins is not None)
    band = max(0.05 + _height(*names), 0.08 * len(looks) * (margins is not None))

    def draw(axes: Axes) -> dict[str, Artist]:
        marks: dict[str, Artist] = {}
        axes.hlines(rows[::2], 0, 1, transform=axes.get_yaxis_transform(), color=SHADE, lw=band * 72, zorder=0)
        if zero:
            axes.axvline(0, color=MUTED, linewidth=0.8)
        for (column, look), offset in zip(looks.items(), offsets, strict=True):
            own = values[column].to_numpy(float)
            (marks[column],) = axes.plot(own, rows + offset, linestyle="", **look)
            if margins is not None:
                half = margins[column].to_numpy(float)
                axes.hlines(rows + offset, own - half, own + half, color=look["color"], linewidth=0.9)
        axes.set_yticks(rows, names)
        axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if percent:
            axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:z.4g}%")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        return marks

    return Figure(name, title, 0.4 + _height(label) + band * len(rows), draw)


def curves(name: str, title: str, values: pd.DataFrame, x_label: str, y_label: str) -> Figure:
    def draw(axes: Axes) -> dict[str, Artist]:
        axes.set(xlabel=x_label, ylabel=wrapped(y_label, 30), xticks=values.index)
        axes.grid(axis="y")
        return {column: axes.plot(values[column], **look)[0] for column, look in _looks(values)}

    return Figure(name, title, 2.3, draw)


def heat_map(name: str, title: str, values: pd.DataFrame, label: str, ends: Floats) -> Figure:
    rows, columns = [wrapped(row, 22, 3) for row in values.index], [wrapped(one, 40, 1) for one in values]

    def draw(axes: Axes) -> dict[str, Artist]:
        mesh = axes.pcolormesh(values.to_numpy(), cmap="viridis", clim=tuple(ends), edgecolor=PAPER, linewidth=0.4)
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
        axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=90)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.figure.colorbar(mesh, label=label, aspect=30)
        return {}

    return Figure(name, title, 0.3 + 0.075 * max(map(len, columns)) + max(1, (0.03 + _height(*rows)) * len(rows)), draw)


@dataclass(frozen=True)
class Histogram:
    """`shares` has a row for each rating, and a column for the people and each system. `words` explains the ratings."""

    title: str
    shares: pd.DataFrame
    words: str


def histograms(name: str, title: str, rows: Sequence[tuple[str, list[Histogram]]]) -> Figure:
    """Rows of small histograms, each row under a heading. People are bars, and systems are lines.

    They share one Axes, because Axes are slow. Its unit is a histogram across, and an inch downwards.
    """
    every = [one for _, own in rows for one in own]
    shared_words = {one.words for one in every} == {every[0].words}
    label = wrapped(f"rating ({every[0].words})" if shared_words and every[0].words else "rating", 52)
    texts: list[tuple[float, float, str, dict[str, Any]]] = []
    panels, depth, columns = [], 0.0, max(len(own) for _, own in rows)
    for heading, own in rows:
        heading, titles = wrapped(heading, 56, 4), [wrapped(one.title, 19, 3) for one in own]
        words = [wrapped(one.words * (not shared_words), 22) for one in own]
        floor = depth + _height(heading) + _height(*titles) + _BARS + 0.1
        texts.append((0.03, depth, heading, {"va": "top", "size": 8, "color": MUTED}))
        for column, (above, below) in enumerate(zip(titles, words, strict=True)):
            texts.append((column + 0.5, floor - _BARS - 0.04, above, {"ha": "center", "va": "bottom", "size": 8}))
            texts.append((column + 0.5, floor + 0.17, below, {"ha": "center", "va": "top", "size": 7, "color": MUTED}))
        panels += [(column, floor, one.shares) for column, one in enumerate(own)]
        depth = floor + 0.27 + _height(*words)

    def draw(axes: Axes) -> dict[str, Artist]:
        for x, y, text, look in texts:
            axes.text(x, y, text, in_layout=False, **look)
        axes.set(xlim=(0, columns), ylim=(depth, 0), xticks=[], xlabel=label, ylabel="share of answers")
        axes.tick_params(length=0, labelsize=7.5)
        axes.spines[:].set_visible(False)
        return _draw_histograms(axes, panels)

    return Figure(name, title, depth + 0.15 + _height(label), draw)


def _draw_histograms(axes: Axes, panels: list[tuple[int, float, pd.DataFrame]]) -> dict[str, Artist]:
    """Each panel has its column, the depth of its floor, and its shares."""
    columns, floors = (np.array([panel[part] for panel in panels])[:, None] for part in (0, 1))
    stacked, ratings = pd.concat([shares for _, _, shares in panels]), panels[0][2].index
    step, top = 0.88 / len(ratings), np.ceil(stacked.max().max() * 5 - 1e-9) / 5
    across = columns + 0.06 + step * (np.arange(len(ratings)) + 0.5)

    def depths(system: str) -> Floats:
        return np.asarray(floors - stacked[system].to_numpy().reshape(across.shape) * _BARS / top)

    ticks = {floor - _BARS * part: f"{top * part:.0%}" for floor in np.unique(floors) for part in (0, 0.5, 1)}
    axes.set_yticks([*ticks], [*ticks.values()])
    for part, colour in ((0, MUTED), (0.5, LINE), (1, LINE)):
        axes.hlines(floors - _BARS * part, columns + 0.06, columns + 0.94, color=colour, linewidth=0.6, zorder=0)
    for point in range(len(ratings)) if len(ratings) <= 7 else (0, -1):
        for x, floor in zip(across[:, point], floors.flat, strict=True):
            axes.text(x, floor + 0.03, str(ratings[point]), ha="center", va="top", size=7.5, in_layout=False)
    left, right, bottom, high = across - 0.42 * step, across + 0.42 * step, floors + 0 * across, depths(PEOPLE)
    corners = np.stack([left, bottom, left, high, right, high, right, bottom], axis=-1).reshape(-1, 4, 2)
    marks: dict[str, Artist] = {PEOPLE: axes.add_collection(PolyCollection([*corners], facecolor=BARS))}
    for system, look in _looks(stacked.drop(columns=PEOPLE)):
        # A gap after each histogram lets one line serve them all.
        x, y = (np.c_[one, np.full(len(one), np.nan)].ravel() for one in (across, depths(system)))
        look.update(linewidth=0.9, markersize=3.5)
        (marks[system],) = axes.plot(x, y, **look)
    return marks


def _looks(values: pd.DataFrame) -> Iterator[tuple[str, dict[str, Any]]]:
    pairs = zip(cycle(COLOURS), cycle("os^DvP*"))
    systems = ({"color": colour, "marker": marker, "markersize": 4.5, "fillstyle": "none"} for colour, marker in pairs)
    people = {"color": INK, "marker": "|", "markersize": 10, "markeredgewidth": 2}
    for name in values.columns:
        look = people if name == PEOPLE else next(systems)
        if values[name].notna().any():
            yield name, look


def _height(*labels: str) -> float:
    """Of the tallest, in inches."""
    return _LINE * max(len(label.splitlines()) for label in labels)
