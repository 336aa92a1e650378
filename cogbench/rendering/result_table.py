"""A table of results, as HTML, CSV, Markdown or LaTeX. Users' names and texts are escaped in each of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, nan
from numbers import Integral
from typing import Any

import pandas as pd

from cogbench.rendering.headings import Heading, metric_heading, plain_heading
from cogbench.rendering.latex.source import to_latex
from cogbench.scoring import reciprocals
from cogbench.scoring.metrics import METRICS
from cogbench.scoring.uncertainty import SUFFIXES, margin
from cogbench.tables.writing import to_csv
from cogbench.text_tables import span


@dataclass(frozen=True)
class Entry:
    text: str
    number: float | None = None


@dataclass(frozen=True, eq=False)
class ResultTable:
    """The columns `X_stderr` and `X_df` are shown within `X`, as its 95% interval. CSV keeps them apart.

    The attributes below are for LaTeX, which a reader meets without the page around it.

    Attributes:
        caption: what to say after the title.
        headings: for the columns whose name does not tell their heading, or which way is better.
        ranked: whether the rows are rival systems, so that the best score is marked.
        prints_reported: whether to keep the rows that have a `source`, which are a paper's figures.
    """

    name: str
    title: str
    frame: pd.DataFrame
    folded: bool = False
    caption: str = ""
    headings: Mapping[str, Heading] = field(default_factory=dict)
    ranked: bool = True
    prints_reported: bool = False

    @cached_property
    def header(self) -> list[str]:
        within = {name + suffix for name in self.frame.columns for suffix in SUFFIXES[1:]}
        return [name for name in self.frame.columns if name not in within and self.frame[name].notna().any()]

    @cached_property
    def numeric(self) -> list[bool]:
        return [any(row[i].number is not None for row in self.rows) for i in range(len(self.header))]

    @cached_property
    def rows(self) -> list[list[Entry]]:
        records = self.frame.to_dict("records")
        lopsided = {name: self.heading(name).lopsided for name in self.header}
        return [[_entry(record, name, lopsided=lopsided[name]) for name in self.header] for record in records]

    @property
    def note(self) -> str:
        """What the marks in the figures mean."""
        figures = "".join(entry.text for row in self.rows for entry in row if entry.number is not None)
        if "(" in figures:
            return f"{'± and brackets' if '±' in figures else 'Brackets'} give 95% intervals."
        return "± gives a 95% interval." * ("±" in figures)

    def heading(self, name: str) -> Heading:
        # A user's dimension may be called skill_level, but then it has no standard error.
        is_score = name in METRICS or f"{name}_stderr" in self.frame
        return self.headings.get(name) or (is_score and metric_heading(name)) or plain_heading(name)

    def exports(self) -> dict[str, bytes]:
        return self._files

    @cached_property
    def _files(self) -> dict[str, bytes]:
        forms = {"csv": to_csv(self.frame.dropna(axis=1, how="all")), "md": self.markdown(), "tex": self.latex()}
        return {suffix: text.encode() for suffix, text in forms.items()}

    def markdown(self) -> str:
        # An underscore within a word is no emphasis.
        special = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
        header, *rows = ([special.sub(r"\\\g<0>", text) for text in line] for line in self._lines())
        rule = ["--:" if numeric else "---" for numeric in self.numeric]
        table = "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *rows))
        return f"{table}\n{self.note}\n" if self.note else table

    def latex(self) -> str:
        if not self.ranked or not {"system", "track", "source"} <= set(self.frame):
            return to_latex(self)
        frame = self.frame if self.prints_reported else self.frame[self.frame["source"].isna()]
        sources = "; ".join(dict.fromkeys(one for own in frame["source"].dropna() for one in own.split("; ")))
        caption = f"{self.caption} Reported rows are from {sources}." if sources else self.caption
        return to_latex(replace(self, frame=frame.drop(columns="source"), caption=caption))

    def _lines(self) -> list[list[str]]:
        lines = [self.header, *([entry.text for entry in row] for row in self.rows)]
        return [[" ".join(text.split()) for text in line] for line in lines]


def _entry(record: dict[Any, Any], name: str, *, lopsided: bool) -> Entry:
    value, error = record[name], record.get(f"{name}_stderr", nan)
    if isinstance(value, str):
        return Entry(value)
    if pd.isna(value):
        return Entry("")
    if isinstance(value, Integral):
        return Entry(f"{value:,}", float(value))
    if pd.isna(error):
        return Entry(f"{value:z.3f}", value)
    half = margin(error, record.get(f"{name}_df", inf))
    if lopsided:
        return Entry(f"{value:.2f} ({span(*reciprocals.interval(value, half), digits=2)})", value)
    return Entry(f"{value:z.3f} ± {half:.3f}", value)
