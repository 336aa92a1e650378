"""Tables that repeat their questions in a group of columns for each situation, such as 1_fair, 2_fair and 3_fair."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from cogbench.errors import CogbenchError, excerpt, listing
from cogbench.spec.sources import QUESTION, VARIABLE_PART
from cogbench.tables.headers import Header
from cogbench.tables.limits import MAX_ROWS, check_limit
from cogbench.tables.rows import KEY, Rows
from cogbench.tables.values import folded

logger = logging.getLogger(__name__)

# A column of a group is read under the name GROUP, this mark, QUESTION.
_MARK = "\x1f"
_LONGEST_NAME = 300


def question_of(column: str) -> str:
    return column.rpartition(_MARK)[2]


@dataclass(frozen=True)
class Wide:
    """How questions are spread over columns.

    Attributes:
        layout: a pattern such as `{story}_{question}`, or each group's column for each question.
        identifiers: the columns that say whose answer a row holds, and to what. One must vary between the groups.
    """

    layout: str | Mapping[str, Mapping[str, str]]
    questions: Sequence[str]
    identifiers: Sequence[str | None]

    @property
    def group_column(self) -> str:
        """The new column that names each row's group."""
        if isinstance(self.layout, str):
            return VARIABLE_PART.findall(self.layout.replace(QUESTION, ""))[0]
        return KEY

    def candidates(self, names: Iterable[str], questions: Sequence[str]) -> Iterator[tuple[str, str]]:
        """The group and the question of each name that has the layout's form."""
        return ((group, question) for _, group, question in self._parsed(names, questions))

    def positions(self, header: Header, columns: Sequence[str]) -> dict[str, int]:
        """Of the questions, and of the other `columns` that the header has only within the groups."""
        others = [column for column in columns if column not in self.questions and header.find(column) is None]
        groups = self._groups(header, [*self.questions, *others])
        asked = {question for own in groups.values() for question in own}
        if absent := [question for question in self.questions if question not in asked]:
            raise CogbenchError(
                f"{header.source} has no column {self._name('...', absent[0])!r}. Correct `ratings.wide`, or the "
                f"dimension's `column`. The last columns are: {listing(header.names[-8:])}."
            )
        if {self.group_column, *asked}.isdisjoint(self.identifiers) or len({*self.identifiers}) == 1:
            raise CogbenchError(
                f"{header.source}: `ratings.wide` makes the column {self.group_column!r}, which tells the groups of "
                "columns apart. Name it as `columns.id`, and give the raters' column another name."
            )
        positions = {}
        for group, own in groups.items():
            for question, name in own.items():
                if (position := header.find(name)) is None:
                    raise header.lack(name, [])
                positions[f"{group}{_MARK}{question}"] = position
        self._refuse_misspellings(header, groups, set(positions.values()))
        return positions

    def lengthened(self, rows: Rows) -> Rows:
        """A row for each row and group. A group without answers gets no row, but every row of the file is kept once."""
        spread = [name for name in rows.frame if _MARK in str(name)]
        groups = list(dict.fromkeys(str(name).partition(_MARK)[0] for name in spread))
        size, absent = (len(rows.frame), len(groups)), []
        check_limit(rows.source, "rows, with one for each group of columns", size[0] * size[1], MAX_ROWS)
        grids = {question_of(str(name)): np.empty(0) for name in spread}
        for question in grids:
            grids[question] = np.full(size, "", dtype=object)
            for place, group in enumerate(groups):
                if (name := f"{group}{_MARK}{question}") in rows.frame:
                    grids[question][:, place] = rows[name].to_numpy()
                elif question in self.questions:
                    absent.append(self._name(group, question))
        answered = np.logical_or.reduce([grids[question] != "" for question in self.questions])
        kept = answered.copy()
        kept[~answered.any(axis=1), 0] = True
        row, group_of_row = np.nonzero(kept)
        columns = {name: rows[str(name)].to_numpy()[row] for name in rows.frame if _MARK not in str(name)}
        columns |= {question: grid[kept] for question, grid in grids.items()}
        columns[self.group_column] = np.where(answered[kept], np.array(groups, dtype=object)[group_of_row], "")
        notes = []
        if absent:
            notes.append(f"These columns are not there, so their cells have no ratings: {listing(absent, 6)}.")
        if len(unanswered := np.array(groups)[~answered.any(axis=0)]):
            notes.append(f"Nobody answered the columns of {self.group_column} {listing(unanswered, 6)}.")
        for note in notes:
            logger.warning("%s: %s", rows.source, note)
        frame = pd.DataFrame(columns, index=rows.frame.index[row], dtype=object)
        return replace(rows.with_frame(frame, *notes), told_apart_by=self.group_column)

    def _name(self, group: str, question: str) -> str:
        pattern = self.layout if isinstance(self.layout, str) else f"{{{KEY}}}: {QUESTION}"
        return VARIABLE_PART.sub(lambda part: question if part[0] == QUESTION else group, pattern)

    def _parsed(self, names: Iterable[str], questions: Sequence[str]) -> Iterator[tuple[str, str, str]]:
        by_folded = {folded(question): question for question in questions}
        if not isinstance(self.layout, str):
            present = set(map(folded, names))
            for group, own in self.layout.items():
                yield from ((name, group, question) for question, name in own.items() if folded(name) in present)
            return
        # The group is as short as can be, so 1_self_control is self_control where both that and control are asked.
        parts = {QUESTION: f"(?P<question>{'|'.join(map(re.escape, sorted(by_folded, key=len, reverse=True)))})"}
        pieces = re.split(r"(\{[^{}]+\})", self.layout.strip())
        form = re.compile(
            "".join(
                parts.get(piece, "(?P<group>.+?)") if VARIABLE_PART.fullmatch(piece) else re.escape(piece.casefold())
                for piece in pieces
            )
        )
        for name in names:
            if len(name) <= _LONGEST_NAME and (match := form.fullmatch(folded(name))):
                # The id keeps its letter case, which counts when it is looked up among the texts.
                spelt = " ".join(name.split())
                group = spelt[slice(*match.span("group"))] if len(spelt) == match.end() else match["group"]
                yield name.strip(), group.strip(), by_folded[match["question"]]

    def _groups(self, header: Header, columns: Sequence[str]) -> dict[str, dict[str, str]]:
        """For each group, its column for each question."""
        if not isinstance(self.layout, str):
            wanted = {folded(column): column for column in columns}
            return {
                group: {wanted[folded(question)]: name for question, name in own.items() if folded(question) in wanted}
                for group, own in self.layout.items()
            }
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        spellings: dict[str, str] = {}
        for name, group, question in self._parsed(header.names, columns):
            own = groups[spellings.setdefault(folded(group), group)]
            if question in own:
                raise CogbenchError(f"{header.source} has two columns named {name!r}. Rename one.")
            own[question] = name
        asked = {group: own for group, own in groups.items() if not own.keys().isdisjoint(self.questions)}
        complete = {group for group, own in asked.items() if own.keys() >= set(self.questions)}
        # Beside the group 1, a column such as 1_self_control or fair_1_DO is another question and no group of its own.
        return {group: own for group, own in asked.items() if group in complete or complete.isdisjoint(_stems(group))}

    def _refuse_misspellings(self, header: Header, groups: dict[str, dict[str, str]], taken: set[int]) -> None:
        """A group may lack a question. But a column of nearly that name, which no other group has, is a slip."""
        gaps = [(group, one) for group, own in groups.items() for one in self.questions if one not in own]
        spare = {folded(name): name for position, name in enumerate(header.names) if position not in taken}
        for group, question in gaps[:20]:
            for near in get_close_matches(folded(self._name(group, question)), spare, cutoff=0.8):
                siblings = (near.replace(folded(group), folded(other), 1) for other in groups if other != group)
                if folded(group) in near and spare.keys().isdisjoint(siblings):
                    raise CogbenchError(
                        f"{header.source} has no column {self._name(group, question)!r}, but it has "
                        f"{excerpt(spare[near])}, whose answers would be lost. Rename that column."
                    )


def _stems(group: str) -> Iterator[str]:
    """The parts before and after each mark such as _ or a full stop."""
    for mark in re.finditer(r"[\W_]", group):
        yield from (group[: mark.start()], group[mark.end() :])
