"""What every figure shares: its size, its colours, a heading that says whose it is, and its files."""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

INK, MUTED, LINE, SHADE, PAPER, BARS = "#1b1f24", "#566070", "#dde2e8", "#f4f6f8", "#ffffff", "#c2c8d0"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
# The same colours as in pages/page.html.
_IN_THE_DARK = {
    INK: "#e4e8ed",
    MUTED: "#a2acb9",
    LINE: "#323944",
    SHADE: "#1e232b",
    PAPER: "#14171c",
    BARS: "#4d5663",
    "#0072b2": "#3d9be0",
    "#d55e00": "#f07f2e",
    "#009e73": "#26c296",
    "#56b4e9": "#a5d9f7",
}
# In inches: narrow enough for a phone or a paper's column.
_WIDTH, _GAP = 4.4, 0.05
_STYLE: Any = {
    "font.size": 9,
    # Nothing is bold or italic, since embedding a font is the slowest step in writing a PDF.
    "font.sans-serif": ["DejaVu Sans"],
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cogbench",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": LINE,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], MUTED),
}

# It draws on the axes, and returns the marks that the legend explains, by name.
Drawing = Callable[[Axes], dict[str, Artist]]


@dataclass(frozen=True, eq=False)
class Figure:
    """It is drawn when its files are first needed.

    Attributes:
        name: of its files.
        height: in inches, without the heading.
        source: the line under the title, which names the task.
    """

    name: str
    title: str
    height: float
    draw: Drawing
    source: str = ""

    @cached_property
    def files(self) -> dict[str, bytes]:
        # A name in a script that the PDF's font lacks is still right in the SVG.
        with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
            canvas = self._canvas()
            # Without a date, the same figure gives the same bytes.
            canvas.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
            canvas.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        return {"svg": svg.getvalue(), "pdf": pdf.getvalue()}

    def exports(self) -> dict[str, bytes]:
        return self.files

    @property
    def for_the_page(self) -> bytes:
        """The SVG, made to follow the reader's dark mode. A downloaded one stays light, since it is for print."""
        rules = "".join(
            f'[style*="{paint}: {light}"]{{{paint}:{dark}!important}}'
            for light, dark in _IN_THE_DARK.items()
            for paint in ("fill", "stroke")
        )
        style = f"<style>@media (prefers-color-scheme: dark){{{rules}}}</style></svg>"
        return self.files["svg"].replace(b"</svg>", style.encode())

    def _canvas(self) -> Canvas:
        canvas = Canvas(figsize=(_WIDTH, self.height), layout="constrained")
        marks = self.draw(canvas.subplots())
        texts = [
            canvas.text(0.01, 1, wrapped(self.title, 46), va="top", size=10.5),
            canvas.text(0.01, 1, wrapped(self.source, 60), va="top", size=8, color=MUTED),
        ]
        # The space keeps Matplotlib from hiding a name that starts with an underscore.
        names = [f" {wrapped(name, 48)}" for name in marks]
        spacing = {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.3, "handletextpad": 0.3}
        legend = canvas.legend([*marks.values()], names, loc="upper left", frameon=False, **spacing)
        # The heading is as tall as its names need, and the axes get the rest.
        heights = [one.get_window_extent().height / canvas.dpi + _GAP for one in (*texts, legend)]
        whole = self.height + sum(heights) + _GAP
        canvas.set_figheight(whole)
        top = whole - _GAP
        for text, height in zip(texts, heights, strict=False):
            text.set_y(top / whole)
            top -= height
        legend.set_bbox_to_anchor((0.01, top / whole))
        layout: Any = canvas.get_layout_engine()
        layout.set(rect=(0, 0, 1, self.height / whole))
        layout.execute(canvas)
        canvas.set_layout_engine(None)  # Or each format would lay it out again.
        return canvas


def wrapped(text: object, width: int, lines: int | None = None) -> str:
    """Break a label into lines of about `width` small letters. With more than `lines`, it is cut."""
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    letter_width = sum(map(_width_of, printable)) / len(printable) if printable else 1
    # A name may break after an underscore.
    broken = textwrap.wrap(printable.replace("_", "_ "), max(1, round(width / letter_width)))
    shown = "\n".join(broken[:lines]).replace("_ ", "_")
    return shown + "…" * (len(broken) > (lines or len(broken)))


def _width_of(letter: str) -> float:
    return 2 if unicodedata.east_asian_width(letter) in "WF" else 1.4 if letter.isupper() else 1
