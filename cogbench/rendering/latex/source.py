"""A table's LaTeX source: a float or, if it is longer than a page, a longtable."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import TYPE_CHECKING

from cogbench.rendering.latex.content import Column, content_of
from cogbench.rendering.latex.panels import LINE, Panel, cells_width, panels_of
from cogbench.rendering.latex.text import UNKNOWN, UNKNOWN_DEFINITION, breakable, escaped, lines, tidy, width

if TYPE_CHECKING:
    from cogbench.rendering.result_table import ResultTable

# An article's page holds 45 lines of \footnotesize at 12 points, and more at 10 and 11.
_PAGE_LINES = 42
# A page cannot break within a row, so a long text goes on in the next one.
_ROW_LINES = 12
_INDENT = 0.8
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Tabular:
    """A panel's rows as source. `height` is in lines."""

    panel: Panel
    head: list[str]
    body: list[str]
    height: float


def to_latex(table: "ResultTable") -> str:
    if not table.header:
        return "% This table has no rows.\n"
    content = content_of(table)
    tabulars = [_tabular(panel, content.groups) for panel in panels_of(content)]
    label = re.sub(r"[^A-Za-z0-9]+", "-", table.name)
    first = rf"\caption{{{breakable(content.caption)}}}\label{{tab:{label}}}"
    continued = rf"\caption[]{{{breakable(tidy(table.title))} (continued).}}"
    # A caption is set in a larger size.
    room = _PAGE_LINES - 1.3 * len(lines(content.caption, 0.8 * LINE))

    if is_long := max(tabular.height for tabular in tabulars) > room:
        pieces = [_longtable(one, continued if number else first, continued) for number, one in enumerate(tabulars)]
    elif sum(tabular.height for tabular in tabulars) > room:
        pieces = [_float([one], continued if number else first) for number, one in enumerate(tabulars)]
    else:
        pieces = [_float(tabulars, first)]
    source = pieces[0] + "".join(_with_same_number(piece) for piece in pieces[1:])
    preamble = [rf"% Needs \usepackage{{array, booktabs{', longtable' * is_long}}}"]
    if UNKNOWN in source:
        preamble += [f"% If your fonts have the characters in {UNKNOWN}, make it print #2.", UNKNOWN_DEFINITION]
    return _joined(*preamble) + source


def _with_same_number(piece: str) -> str:
    opening, rest = piece.split("\n", 1)
    return _joined(opening, r"\addtocounter{table}{-1}") + rest


def _float(tabulars: list[_Tabular], caption: str) -> str:
    """The starred form spans both columns of a page that has two."""
    stacked = [
        _joined(r"\par\medskip", _opening("tabular", one.panel), *one.head, *one.body)
        + _joined(r"\bottomrule", r"\end{tabular}")
        for one in tabulars
    ]
    opening = _joined(r"\begin{table*}[tbp]\frenchspacing", caption, r"\centering\footnotesize")
    return opening + "".join(stacked) + _joined(r"\end{table*}")


def _longtable(tabular: _Tabular, caption: str, continued: str) -> str:
    return _joined(
        r"\begingroup\frenchspacing\footnotesize\setlength{\LTcapwidth}{\linewidth}",
        _opening("longtable", tabular.panel),
        *(caption + r" \\", *tabular.head, r"\endfirsthead"),
        *(continued + r" \\", *tabular.head, r"\endhead"),
        *(r"\bottomrule", r"\endfoot"),
        *tabular.body,
        r"\end{longtable}",
        r"\endgroup",
    )


def _tabular(panel: Panel, groups: list[str]) -> _Tabular:
    head, body = [*_head(panel)], [*_body(panel, groups)]
    return _Tabular(
        panel=panel,
        head=[source for source, _ in head],
        body=[source for source, _ in body],
        height=sum(height for _, height in head + body) + 1.5,
    )


def _is_wrapped(panel: Panel, position: int) -> bool:
    return cells_width(panel.columns[position]) > panel.widths[position] + _ROUNDING


def _opening(environment: str, panel: Panel) -> str:
    columns = ""
    for position, (column, room) in enumerate(zip(panel.columns, panel.widths, strict=True)):
        side = "r" if column.is_numeric else "l"
        if _is_wrapped(panel, position):
            columns += rf">{{\raggedright\arraybackslash\hangindent={_INDENT}em}}p{{{room:.2f}em}}"
        else:
            # Without widths, a longtable's columns line up only from the second run of LaTeX.
            columns += f"W{{{side}}}{{{room + 0.01:.2f}em}}" if environment == "longtable" else side
    spacing = rf"\setlength{{\tabcolsep}}{{{panel.gap / 2:.2f}em}}"
    return f"{spacing}\n\\begin{{{environment}}}{{@{{}}{columns}@{{}}}}"


def _head(panel: Panel) -> Iterator[tuple[str, float]]:
    """Each line of source, with the height that it prints."""
    yield r"\toprule", 0.5
    by_heading = groupby(range(len(panel.columns)), lambda position: panel.columns[position].heading.above)
    spans = [(above, list(own)) for above, own in by_heading]
    if any(above for above, _ in spans):
        cells, rules, last = [], "", len(panel.columns) - 1
        for above, own in spans:
            alignment = "c@{}" if own[-1] == last else "c"
            stack = _stack(above, panel.span(own), "c")
            cells.append(rf"\multicolumn{{{len(own)}}}{{{alignment}}}{{{stack}}}" if above else "&" * (len(own) - 1))
            trim = f"l{{{panel.gap / 2:.2f}em}}" + f"r{{{panel.gap / 2:.2f}em}}" * (own[-1] != last)
            rules += rf"\cmidrule({trim}){{{own[0] + 1}-{own[-1] + 1}}}" * bool(above)
        yield _row(cells), max(len(lines(above, panel.span(own))) for above, own in spans)
        yield rules, 0.5
    titles = [
        (column.heading.title, room + _ROUNDING) for column, room in zip(panel.columns, panel.widths, strict=True)
    ]
    sides = ["r" if column.is_numeric else "l" for column in panel.columns]
    stacks = [_stack(title, room, side) for (title, room), side in zip(titles, sides, strict=True)]
    yield _row(stacks), max(len(lines(title, room)) for title, room in titles)
    yield r"\midrule", 0.5


def _body(panel: Panel, groups: list[str]) -> Iterator[tuple[str, float]]:
    positions = list(range(len(panel.columns)))
    wrapped = [_is_wrapped(panel, position) for position in positions]
    for row, group in enumerate(groups):
        if group and (row == 0 or group != groups[row - 1]):
            if row:
                yield r"\addlinespace", 0.5
            yield _group_heading(group, panel)
        cells = [
            _paragraphs(column.cells[row], room - _INDENT) if is_wrapped else [(_cell(column, row), 1)]
            for column, room, is_wrapped in zip(panel.columns, panel.widths, wrapped, strict=True)
        ]
        for own in zip_longest(*cells, fillvalue=("", 1)):
            yield _row([source for source, _ in own]), max(height for _, height in own)


def _group_heading(text: str, panel: Panel) -> tuple[str, float]:
    count = len(panel.columns)
    room = max(panel.span(list(range(count))), LINE / 2)
    # Italic letters are a little wider.
    height = len(lines(text, room / 1.1))
    alignment = "l" if 1.1 * width(text) <= room else rf">{{\raggedright\arraybackslash}}p{{{room:.2f}em}}"
    return rf"\multicolumn{{{count}}}{{@{{}}{alignment}@{{}}}}{{\textit{{{breakable(text)}}}}} \\*", height


def _paragraphs(text: str, room: float) -> list[tuple[str, int]]:
    own = lines(text, room)
    parts = [own[start : start + _ROW_LINES] for start in range(0, len(own), _ROW_LINES)]
    return [(breakable("".join(part), room), len(part)) for part in parts]


def _cell(column: Column, row: int) -> str:
    if not column.is_numeric:
        return escaped(column.cells[row])
    value, space, interval = column.cells[row].partition(" ")
    value = escaped(value).replace("-", "$-$") or "--"
    return (rf"\textbf{{{value}}}" if row in column.bold else value) + (space + interval).replace(" ± ", r"\,$\pm$\,")


def _stack(text: str, room: float, alignment: str) -> str:
    first, *others = (escaped(line.strip()) for line in lines(text, room))
    rows = r" \\ ".join([first, *others])
    return rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{rows}\end{{tabular}}" if others else first


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _joined(*source_lines: str) -> str:
    return "".join(f"{line}\n" for line in source_lines)
