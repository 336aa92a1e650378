"""Figures, each narrow enough for a phone or a paper's column. Systems differ in shape as well as colour."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure as Canvas

from cogbench.arrays import Floats

PEOPLE = "people"
_WIDTH = 4.4
# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cogbench",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e3e3e3",
    "axes.axisbelow": True,
}


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    files: dict[str, bytes]

    def exports(self) -> dict[str, bytes]:
        return self.files


def dots(name: str, title: str, values: pd.DataFrame, label: str) -> Figure:
    """A line for each row, and a mark on it for each column."""

    def draw(axes: Axes) -> None:
        rows = np.arange(len(values))
        for (column, own), style in zip(values.items(), _styles(values.columns), strict=True):
            axes.plot(own, rows, linestyle="", label=_wrapped(column, 40), **style)
        axes.set_yticks(rows, [_wrapped(row, 24, 1) for row in values.index])
        axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
        axes.grid(axis="y")
        _legend(axes)

    return _figure(name, title, 0.9 + 0.19 * (len(values) + values.shape[1]), draw)


def curves(name: str, title: str, values: pd.DataFrame, x_label: str, y_label: str) -> Figure:
    def draw(axes: Axes) -> None:
        for (column, own), style in zip(values.items(), _styles(values.columns), strict=True):
            axes.plot(own, label=_wrapped(column, 40), **style)
        axes.set(xlabel=x_label, ylabel=y_label, xticks=values.index)
        axes.grid(axis="y")
        _legend(axes)

    return _figure(name, title, 2.4 + 0.19 * values.shape[1], draw)


def heat_map(name: str, title: str, values: pd.DataFrame, label: str, ends: Floats) -> Figure:
    def draw(axes: Axes) -> None:
        mesh = axes.pcolormesh(values.to_numpy(), cmap="viridis", clim=tuple(ends), edgecolor="white", linewidth=0.4)
        axes.set_yticks(np.arange(len(values)) + 0.5, [_wrapped(row, 24, 1) for row in values.index])
        axes.set_xticks(np.arange(values.shape[1]) + 0.5, [_wrapped(one, 40, 1) for one in values], rotation=90)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.figure.colorbar(mesh, label=label, aspect=30)

    return _figure(name, title, 2.2 + 0.18 * len(values), draw)


@dataclass(frozen=True)
class Histogram:
    title: str
    people: Floats
    system: Floats


def histograms(name: str, system: str, rows: Sequence[tuple[str, list[Histogram]]], ratings: range) -> Figure:
    """Rows of small histograms on one scale, each row under a heading. They share one Axes, because Axes are slow."""
    headings = [_wrapped(heading, 64, 3) for heading, _ in rows]
    line, bars = 0.16, 0.55
    floors = np.cumsum([line * (len(heading.splitlines()) + 3) + bars for heading in headings]) - line
    panels = [
        (column, floor, one) for (_, own), floor in zip(rows, floors, strict=True) for column, one in enumerate(own)
    ]
    unit = bars / max(max(one.people.max(), one.system.max()) for _, _, one in panels)
    step = 0.9 / len(ratings)
    middles = 0.05 + step * (np.arange(len(ratings)) + 0.5)
    corners = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])

    def draw(axes: Axes) -> None:
        for side, label, colour, shift in [("people", PEOPLE, "#9a9a9a", -0.42), ("system", system, _COLOURS[0], 0.42)]:
            boxes = [
                corners * (shift * step, -share * unit) + (x, floor)
                for column, floor, one in panels
                for x, share in zip(column + middles, getattr(one, side), strict=True)
            ]
            axes.add_collection(PolyCollection(boxes, facecolor=colour, label=_wrapped(label, 40)))
        for column, floor, one in panels:
            axes.plot([column + 0.05, column + 0.95], [floor, floor], color="black", linewidth=0.6)
            axes.text(column + 0.5, floor - bars - 0.04, _wrapped(one.title, 22, 1), ha="center", size=8)
            for end in (0, -1):
                axes.text(column + middles[end], floor + 0.03, str(ratings[end]), ha="center", va="top", size=8)
        for heading, floor in zip(headings, floors, strict=True):
            axes.text(0.03, floor - bars - 0.2, heading, va="bottom", size=8.5, style="italic")
        axes.set(xlim=(0, 3), ylim=(floors[-1] + line, 0))
        axes.set_axis_off()
        _legend(axes)

    return _figure(name, system, floors[-1] + 0.7, draw)


def _figure(name: str, title: str, height: float, draw: Callable[[Axes], None]) -> Figure:
    # A name in a script that the PDF's font lacks is still right in the SVG.
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        canvas = Canvas(figsize=(_WIDTH, height), layout="constrained")
        draw(canvas.subplots())
        canvas.get_layout_engine().execute(canvas)  # type: ignore[union-attr]
        canvas.set_layout_engine(None)  # Or each format would lay it out again.
        # Without a date, the same figure gives the same bytes.
        canvas.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        canvas.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        return Figure(name, title, {"svg": svg.getvalue(), "pdf": pdf.getvalue()})


def _legend(axes: Axes) -> None:
    # Matplotlib would hide a label that starts with an underscore.
    marks = [*axes.collections] or axes.lines
    labels = [f" {mark.get_label()}" for mark in marks]
    axes.figure.legend(marks, labels, loc="outside upper left", frameon=False, borderpad=0, labelspacing=0.3)


def _styles(names: pd.Index) -> list[dict[str, Any]]:
    looks = zip(cycle(_COLOURS), cycle("os^DvP*"))
    systems = ({"color": colour, "marker": marker, "markersize": 5, "fillstyle": "none"} for colour, marker in looks)
    people = {"color": "black", "marker": "|", "markersize": 10, "markeredgewidth": 2}
    return [people if name == PEOPLE else next(systems) for name in names]


def _wrapped(text: object, width: int, lines: int = 2) -> str:
    """Cut a label to fit the figure. The report's tables have the whole text."""
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    wrapped = textwrap.wrap(printable, width, break_on_hyphens=False)
    return "\n".join(wrapped[:lines]) + "…" * (len(wrapped) > lines)
