"""A section of a report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd
from markupsafe import Markup

from cogbench.rendering.canvas import Figure
from cogbench.rendering.glossary import meanings_in
from cogbench.rendering.result_table import ResultTable
from cogbench.scoring.summary import Evaluation


@dataclass
class Section:
    """A heading on the page, and what stands under it.

    Attributes:
        terms: the meanings of names in the figures. A table's metrics are defined under it without being listed here.
        html: anything else to show, after the text.
        part: the options that it is about, in a task that has several sets.
    """

    title: str
    text: str
    figures: list[Figure] = field(default_factory=list)
    tables: list[ResultTable] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
    html: Markup = field(default_factory=Markup)
    part: str = ""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.part})" if self.part else self.title

    def terms_of(self, table: ResultTable) -> dict[str, str]:
        """The meanings that this table needs, besides the section's `terms`."""
        return {name: meaning for name, meaning in meanings_in(table).items() if name not in self.terms}

    def about(self, source: str) -> Self:
        """With `source`, such as the task's name, written on each of its figures."""
        signed = [replace(one, source=", ".join(filter(None, [source, one.source]))) for one in self.figures]
        return replace(self, figures=signed)

    def of_part(self, part: str, words: str) -> Self:
        """With the part's name in the names of its files, and its `words` in its heading, figures and captions."""
        drawn = [replace(one, name=f"{one.name}_{part}") for one in self.figures]
        tables = [
            replace(one, name=f"{one.name}_{part}", caption=f"{one.caption} Options: {words}.") for one in self.tables
        ]
        return replace(self, part=words, figures=drawn, tables=tables).about(words)

    def exports(self) -> dict[str, bytes]:
        items: list[Figure | ResultTable] = [*self.figures, *self.tables]
        return {f"{item.name}.{form}": data for item in items for form, data in item.exports().items()}


def for_each(
    systems: dict[str, Evaluation], analysis: Callable[[Evaluation], pd.DataFrame], index: str, **more: pd.DataFrame
) -> pd.DataFrame:
    """One frame of every system's analysis, whose rows are named in the column `index`. `more` comes first."""
    return stacked(more | {name: analysis(system) for name, system in systems.items()}, index)


def stacked(frames: dict[str, pd.DataFrame], index: str) -> pd.DataFrame:
    return pd.concat(frames, names=["system", index]).reset_index(allow_duplicates=True)


def side_by_side(frame: pd.DataFrame, index: str, column: str) -> pd.DataFrame:
    """One column of a stacked frame, with a column for each system."""
    return pd.DataFrame({name: own.set_index(index)[column] for name, own in frame.groupby("system", sort=False)})
