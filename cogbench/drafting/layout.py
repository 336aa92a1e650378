"""Which columns of an export hold what, and which keys reshape it."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from pydantic import ValidationError

from cogbench.drafting import names, nesting
from cogbench.drafting.groups import Groups, common_questions, grouped, wide_pattern
from cogbench.errors import CogbenchError, listing
from cogbench.spec.loading import explain
from cogbench.spec.sources import VARIABLE_PART, Raters, Ratings, TableSource, Texts
from cogbench.tables.headers import holders
from cogbench.tables.reading import read_rows
from cogbench.tables.rows import FILE, KEY, Rows
from cogbench.tables.values import folded
from cogbench.tables.wanted import Wanted

Keys = dict[str, Any]

_SHORTEST_TEXT = 30
_SAMPLE_ROWS = 1000


@dataclass
class Layout:
    """The keys of the tables and of `columns`. Those that are given stay, and `complete` adds the others.

    Attributes:
        questions: the columns of answers, if the user has named them.
        rows: every column of the ratings. A wide table is not reshaped.
        groups: of a wide table.
    """

    tables: dict[str, Keys]
    columns: Keys
    questions: list[str]
    rows: Rows = field(init=False)
    groups: Groups = field(default_factory=dict)

    @property
    def is_jspsych(self) -> bool:
        return {"trialtype", "trialindex"} <= set(map(names.bare, self.rows.columns))

    @property
    def is_survey(self) -> bool:
        """Whether this is a survey tool's export, which has each question's wording."""
        return any(self.rows.wordings.values())

    def complete(self) -> None:
        self.rows = self._read("ratings", Ratings)
        ids = self._complete_texts()
        self._open_objects(ids)
        ratings = self.tables["ratings"]
        if "wide" not in ratings or "{rater}" in ratings["wide"]:
            if not self._complete_id(ids):
                self._complete_wide(ids)
            elif "wide" not in ratings and (pattern := self._raters_pattern()):
                ratings["wide"] = pattern.replace("{id}", "{rater}")
        if "wide" in ratings:
            self._complete_groups(ratings["wide"], ids)
        if "texts" in self.tables and folded(self.tables["texts"]["id"]) == folded(self.columns["id"]):
            del self.tables["texts"]["id"]
        if not self.groups and not self.is_jspsych and "dimension" not in self.columns and not self.questions:
            long = [names.named(self.rows.columns, own) for own in (names.DIMENSION, names.RATING)]
            self.columns |= {"dimension": long[0][0], "rating": long[1][0]} if all(long) else {}
        self._complete_rater()

    def column(self, name: str | None) -> str | None:
        """The file's own spelling of a name."""
        return _spelt(self.rows, name)

    def _read(self, key: str, source: type[TableSource], required: tuple[str, ...] = ()) -> Rows:
        keys = self.tables[key]
        if not {"records", "explode"} & keys.keys():
            keys |= nesting.json_keys(_table(source, keys), self.questions)
        if key == "ratings" and not keys.get("wide") and "texts" not in self.tables and "text" in self.columns:
            required = (self.columns["text"],)
        return read_rows(_table(source, keys), Wanted(required, [FILE, KEY], everything=True), offline=True)

    def _complete_texts(self) -> list[str]:
        """Returns the ids of the table of texts, if there is one."""
        if "texts" not in self.tables:
            return []
        rows = self._read("texts", Texts, tuple(filter(None, [self.columns.get("text")])))
        text = self.columns.setdefault("text", _text_column(rows))
        if not text:
            raise _unknown(rows, "texts", "--text")
        unique = [str(name) for name, own in rows.frame.items() if name not in (text, FILE) and own.is_unique]
        likely = [_spelt(rows, self.columns.get("id")), *names.named(rows.columns, names.ID), *unique]
        if not (id_column := next((name for name in likely if name and name != text), None)):
            raise _unknown(rows, "ids", "--id")
        self.tables["texts"]["id"] = id_column
        return list(rows[id_column].unique())

    def _open_objects(self, ids: list[str]) -> None:
        """Objects give a column for each field. With one row for each text, they and lists may give a row a rater."""
        whole = nesting.with_all_fields(self.rows)
        text = _spelt(whole, self.columns.get("text")) or _text_column(whole)
        key = text or _spelt(whole, self.columns.get("id")) or next(iter(names.named(whole.columns, names.ID)), None)
        is_by_text = key and whole[key].is_unique and (text or whole[key].isin(ids).all())
        if self.is_jspsych or self.is_survey or not is_by_text or {"wide", "explode"} & self.tables["ratings"].keys():
            self.rows = whole
            return
        keys = self.tables["ratings"]
        mappings = [one for one in nesting.mappings_by_rater(self.rows) if one in (self.questions or [one])]
        lists, separator = nesting.lists_by_rater(whole, text)
        lists = lists or nesting.lists_of_objects(self.rows)[:1]
        explode = lists or mappings
        if explode and all(not set(holders(one)).isdisjoint(explode) for one in self.questions):
            keys |= {"explode": explode} | ({"separator": separator} if separator != "," else {})
            self.rows = self._read("ratings", Ratings)
            self.columns |= {} if lists or "rater" in self.columns else {"rater": KEY}
        self.rows = nesting.with_all_fields(self.rows)

    def _complete_id(self, ids: list[str]) -> bool:
        """Whether each row is about one situation."""
        frame, columns = self.rows.frame, self.columns
        if ids:
            likely = [
                *filter(None, [self.column(self.tables["texts"]["id"])]),
                *names.named(self.rows.columns, names.ID),
            ]
            found = [name for name in likely if frame[name].isin(ids).any() and not frame[name].is_unique]
            # A column of unique numbers may be the participants', if the situations have columns of their own.
            if not found and not self._has_columns_for(ids):
                found = [name for name in likely if set(frame[name]) <= set(ids)]
        elif text := self.column(columns.get("text")) or _text_column(self.rows):
            columns.setdefault("text", text)
            found = [
                name
                for name in names.named(self.rows.columns, names.ID)
                if name != text and _identifies(frame, name, text)
            ]
            found = [*found, text]
        else:
            return False
        if given := columns.get("id"):
            return bool(self.column(given)) or not ids
        columns |= {"id": found[0]} if found else {}
        return bool(found)

    def _has_columns_for(self, ids: list[str]) -> bool:
        pattern = wide_pattern(self.rows.columns, ids, self.rows.source)
        return bool(pattern and (self.is_survey or 2 * len(grouped(self.rows.columns, pattern)) > len(ids)))

    def _raters_pattern(self) -> str | None:
        """Of a table with one row for each text, and columns such as fair_a1 and fair_a2."""
        id_column = self.column(self.columns["id"])
        has_raters = "rater" in self.columns or names.named(self.rows.columns, names.RATER)
        if self.questions or has_raters or not id_column or not self.rows[id_column].is_unique:
            return None
        return wide_pattern(self.rows.columns, [], self.rows.source)

    def _complete_wide(self, ids: list[str]) -> None:
        if "wide" in self.tables["ratings"] or not (pattern := wide_pattern(self.rows.columns, ids, self.rows.source)):
            raise _unknown(self.rows, *(("situations' ids", "--id") if ids else ("texts", "--text")), _IF_WIDE)
        name = self.columns.get("id") or next(one for one in ("id", "situation", "group") if not self.column(one))
        self.tables["ratings"]["wide"] = pattern.replace("{id}", f"{{{name}}}")

    def _complete_groups(self, pattern: str, ids: list[str]) -> None:
        name = VARIABLE_PART.findall(pattern.replace("{question}", ""))[0]
        self.columns["rater" if name == "rater" else "id"] = name
        found = grouped(self.rows.columns, pattern)
        common = set(common_questions(found))
        self.groups = {one: own for one, own in found.items() if one in ids or not common.isdisjoint(own)}
        if not self.groups:
            raise CogbenchError(f"{self.rows.source} has no columns of the form {pattern!r}. Correct --wide.")

    def _complete_rater(self) -> None:
        frame, columns = self.rows.frame, self.columns
        likely = [name for name in names.named(self.rows.columns, names.RATER) if (frame[name] != "").all()]
        if "raters" in self.tables:
            own = self._read("raters", Raters)
            shared = [
                (len({*frame[name]} & {*own[other]}), name, other)
                for name in filter(None, [self.column(columns["rater"])] if "rater" in columns else likely)
                for other in names.named(own.columns, (*names.RATER, "id")) or own.columns[:1]
            ]
            if shared:
                _, columns["rater"], self.tables["raters"]["id"] = max(shared, key=lambda one: one[0])
        if "rater" in columns:
            return
        if self.is_jspsych:
            columns["rater"] = [*likely, FILE][0]
            if not likely and frame.duplicated([FILE, *names.named(self.rows.columns, ["trialindex"])]).any():
                raise _unknown(self.rows, "raters' ids", "--rater")
            return
        within = [] if self.groups else [self.column(columns.get(key)) for key in ("id", "dimension")]
        unique = (name for name in likely if not frame.duplicated([name, *filter(None, within)]).any())
        columns |= {"rater": name} if (name := next(unique, None)) else {}


_IF_WIDE = (
    " If each situation has columns of its own, give the texts with --texts, and the columns' pattern with --wide."
)


def _table(source: type[TableSource], keys: Keys) -> TableSource:
    try:
        return source(**keys)
    except ValidationError as error:
        raise CogbenchError(explain(error.errors()[0], source)) from None


def _unknown(rows: Rows, what: str, option: str, more: str = "") -> CogbenchError:
    columns = listing((name for name in rows.frame if name not in (FILE, KEY)), 20)
    return CogbenchError(
        f"{rows.source}: cannot tell which column holds the {what}. Name it with {option}: {columns}.{more}"
    )


def _spelt(rows: Rows, name: str | None) -> str | None:
    return next((str(column) for column in rows.frame if name and folded(str(column)) == folded(name)), None)


def _text_column(rows: Rows) -> str | None:
    """By its name. Failing that, the column of long texts that several rows share, as no rater's comment is."""
    if exact := names.named(rows.columns, names.TEXT[:1]):
        return exact[0]
    lengths = {}
    for name, own in rows.frame.head(_SAMPLE_ROWS).items():
        texts = [text for text in own.unique() if text and not text.startswith(("{", '["', "[{"))]
        # In a survey, what only one participant has is their own writing.
        is_written = any(rows.wordings.values()) and (2 * len(texts) > len(own) or (own == "").any())
        if not is_written and 2 * sum(" " in text for text in texts) > len(texts):
            lengths[str(name)] = sum(map(len, texts)) / len(texts)
    long = [name for name in lengths if lengths[name] >= _SHORTEST_TEXT and (rows[name] != "").all()]
    shared = [name for name in long if len(long) == 1 and (len(rows.frame.columns) < 5 or not rows[name].is_unique)]
    return next(iter([*names.named(lengths, names.TEXT), *shared]), None)


def _identifies(frame: pd.DataFrame, name: str, text: str) -> bool:
    """Whether most ids have one text, and most texts one id. A column that numbers the rows has not."""
    pairs = frame.loc[(frame[name] != "") & (frame[text] != ""), [name, text]].drop_duplicates()
    return len(pairs) < 2 * pairs.nunique().min()
