"""What a printed table says: its columns, the headings between its rows, what is bold, and its caption."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from cogbench.rendering.headings import Heading
from cogbench.rendering.latex.text import tidy

if TYPE_CHECKING:
    from cogbench.rendering.result_table import ResultTable

_MOST_KEYS = 2
_BASELINE = "baseline"


@dataclass
class Column:
    """`bold` holds the positions of its best cells."""

    heading: Heading
    cells: list[str]
    is_numeric: bool
    bold: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Content:
    """A table as it is printed.

    Attributes:
        keys: the columns that tell the rows apart. If the table is cut into panels, each repeats them.
        groups: for each row, the heading that it stands under, or "".
    """

    keys: list[Column]
    others: list[Column]
    groups: list[str]
    caption: str


def content_of(table: "ResultTable") -> Content:
    """Rows stand under their track or, if a system has several, under its name. That saves a wide column."""
    texts = pd.DataFrame([[tidy(entry.text) for entry in row] for row in table.rows], columns=range(len(table.header)))
    position = {name: table.header.index(name) for name in ("track", "system") if name in table.header}
    by_system = "system" in position and texts[position["system"]].duplicated().any() and len(table.header) > 2
    grouping = position["system"] if by_system else position.get("track")
    groups = pd.Series("", texts.index) if grouping is None else texts[grouping]
    texts = texts.iloc[pd.factorize(groups)[0].argsort(kind="stable")]
    groups, shown = groups[texts.index], [number for number in range(len(table.header)) if number != grouping]

    keys = shown[:1]
    while len(keys) < _MOST_KEYS and texts[keys].assign(group=groups).duplicated().any():
        if len(keys) == len(shown) or table.numeric[shown[len(keys)]]:
            break
        keys = shown[: len(keys) + 1]
    # A row's rivals are the other systems' rows about the same thing.
    about = [number for number in keys if number != position.get("system")]
    tracks = texts[position["track"]] if "track" in position else pd.Series("", texts.index)

    columns = {}
    for number in shown:
        heading, entries = table.heading(table.header[number]), [table.rows[row][number] for row in texts.index]
        is_numeric = all(entry.number is not None or not entry.text for entry in entries)
        heading = heading._replace(title=tidy(heading.title), above=tidy(heading.above))
        columns[number] = column = Column(heading, list(texts[number]), is_numeric)
        if is_numeric and table.ranked and "system" in position and heading.higher_is_better is not None:
            column.bold = _best(column, [tuple(row) for row in texts[about].to_numpy()], list(tracks))

    caption = _caption(table, list(columns.values()), [columns[number] for number in about], set(tracks))
    headings = list(groups) if grouping is None or by_system else [*map(_track_heading, groups)]
    return Content([columns[one] for one in keys], [columns[one] for one in shown[len(keys) :]], headings, caption)


def _best(column: Column, topics: list[tuple[str, ...]], tracks: list[str]) -> set[int]:
    """The best of all, and the best of several in a track unless a baseline beats it. Figures that print alike tie."""
    sign = 1 if column.heading.higher_is_better else -1
    rivals: dict[tuple[str, ...], dict[int, float]] = {}
    for row, cell in enumerate(column.cells):
        if cell:
            rivals.setdefault(topics[row], {})[row] = sign * float(cell.split()[0].replace(",", ""))

    def is_best(row: int, scores: dict[int, float]) -> bool:
        if tracks[row] == _BASELINE or sum(tracks[other] == tracks[row] for other in scores) == 1:
            return scores[row] == max(scores.values())
        return scores[row] == max(scores[other] for other in scores if tracks[other] in (tracks[row], _BASELINE))

    return {
        row for scores in rivals.values() if len(set(scores.values())) > 1 for row in scores if is_best(row, scores)
    }


def _track_heading(track: str) -> str:
    return "Baselines" if track == _BASELINE else track.capitalize() or "Track not recorded"


def _caption(table: "ResultTable", columns: list[Column], about: list[Column], tracks: set[str]) -> str:
    sentences = [table.title.rstrip(".") + ".", table.caption]
    if table.ranked and " is better" not in table.caption:
        sentences.append(_directions([column.heading for column in columns]))
    if table.note:
        sentences.append(table.note.replace("95%", "95% confidence"))
    if any(column.bold for column in columns):
        best = "the best in each column"
        if about:
            best = "the best system for each " + " and ".join(column.heading.title.lower() for column in about)
        elif len(tracks - {_BASELINE}) > 1:
            best += ", and the best of a track that has several"
            best += ", unless a baseline is better" * (_BASELINE in tracks)
        sentences.append(f"Bold marks {best}.")
    return tidy(" ".join(sentences))


def _directions(headings: list[Heading]) -> str:
    higher, lower = (
        dict.fromkeys(one.title for one in headings if one.higher_is_better is way) for way in (True, False)
    )
    if higher and lower:
        return f"Higher is better for {', '.join(higher)}, and lower for the other scores."
    return "Higher is better." if higher else "Lower is better." if lower else ""
