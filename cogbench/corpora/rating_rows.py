"""A task's table of ratings: read, reshaped, joined with its raters' profiles, and filtered."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.corpora.xenvent import read_xenvent
from cogbench.errors import CogbenchError, counted, excerpt, listing
from cogbench.spec.filters import Condition
from cogbench.spec.schema import TaskSpec
from cogbench.tables.filtering import is_blank, never_met, passes
from cogbench.tables.reading import read_rows, read_with_error_values
from cogbench.tables.rows import ROW, Rows, first_true, place_words
from cogbench.tables.wanted import Wanted
from cogbench.tables.wide import Wide

logger = logging.getLogger(__name__)


def with_default_rater(spec: TaskSpec) -> TaskSpec:
    """Where the situations have columns of their own, a row is a rater."""
    assert spec.ratings
    columns, layout = spec.columns, spec.ratings.wide
    if layout and not (columns.rater or columns.raters):
        return spec.model_copy(update={"columns": columns.model_copy(update={"rater": ROW})})
    return spec


def stored_names(spec: TaskSpec, rater: str | None = None) -> list[str]:
    """Each dimension's column among the rows or, with one row per rating, its name there."""
    names = [
        f"{own.column or name} (for {name})" if own.where else own.column or name
        for name, own in spec.dimension_specs.items()
    ]
    if not rater:
        return names
    return [(name if "{rater}" in name else name + "_{rater}").replace("{rater}", rater) for name in names]


def situation_columns(spec: TaskSpec) -> dict[str, str]:
    return {**spec.columns.fields, "text": spec.columns.text}


def read_ratings(spec: TaskSpec, *, offline: bool) -> Rows:
    _check_keys(spec)
    about_raters = list(dict.fromkeys([*spec.columns.profile.values(), *spec.keep_raters]))
    raters = None
    if spec.raters:
        id_column = spec.raters.id or str(spec.columns.rater)
        raters = read_with_error_values(spec.raters, [id_column], about_raters, offline=offline)
    from_raters = [column for column in about_raters if raters and column in raters.frame]
    wanted = _wanted(spec, [column for column in about_raters if column not in from_raters])
    if clash := set(from_raters) & set(wanted.required):
        raise CogbenchError(f"{spec.task}: {clash.pop()!r} is read from both `ratings` and `raters`. Rename one.")
    assert spec.ratings
    rows = read_rows(spec.ratings, wanted, offline=offline, reader=read_xenvent if spec.ratings.reader else None)
    if raters:
        rows = _joined(rows, raters, id_column, from_raters, str(spec.columns.rater))
    rows = _with_own_columns(_with_whole_profiles(rows, spec), spec)
    for column, condition in spec.keep_raters.items():
        rows = _filtered(rows, _raters_who_pass(rows, column, condition, spec), "keep_raters", column, condition, spec)
    for column, condition in spec.keep.items():
        rows = _filtered(rows, passes(rows, column, condition), "keep", column, condition, spec)
    return _with_absent_raters_noted(rows, raters, id_column, spec) if raters else rows


def _check_keys(spec: TaskSpec) -> None:
    columns = spec.columns
    for key in ("raters", "keep_raters"):
        if getattr(spec, key) and not columns.rater:
            raise CogbenchError(f"{spec.task}: `{key}` needs the column of rater ids. Name it as `columns.rater`.")
    has_where = any(own.where for own in spec.dimension_specs.values())
    if has_where and (columns.dimension or columns.raters):
        raise CogbenchError(f"{spec.task}: `where` does not go with `columns.dimension` or `raters`. Use `keep`.")


def _answer_columns(spec: TaskSpec) -> list[str]:
    """Among the rows that `read_ratings` returns."""
    if spec.columns.rating:
        return [spec.columns.rating]
    return [name for rater in spec.columns.raters or [""] for name in stored_names(spec, rater)]


def _wanted(spec: TaskSpec, about_raters: list[str]) -> Wanted:
    columns, dimensions = spec.columns, spec.dimension_specs
    answers = _answer_columns(spec)
    if any(own.where for own in dimensions.values()):
        answers = [own.column or name for name, own in dimensions.items()]
    answers = list(dict.fromkeys(answers))
    named = [
        columns.id,
        *([] if spec.texts else situation_columns(spec).values()),
        columns.dimension,
        *answers,
        columns.rater,
        *about_raters,
        *spec.keep,
        *(column for own in dimensions.values() for column in own.where),
    ]
    required = [column for column in dict.fromkeys(named) if column]
    layout = spec.ratings and spec.ratings.wide
    wide = Wide(layout, answers, (columns.id, columns.rater)) if layout else None
    words = [word for own in dimensions.values() for word in (*own.labels, *(own.choices or ()), *(own.missing or ()))]
    return Wanted(required, answers=answers, known_words=words, wide=wide)


def _joined(rows: Rows, raters: Rows, id_column: str, columns: list[str], rater_column: str) -> Rows:
    """Give each row its rater's values in `columns`."""
    if not columns:
        raise CogbenchError(
            f"{raters.source} has none of the columns in `columns.profile` or `keep_raters`. Name some, or remove "
            "the key `raters`."
        )
    raters.refuse_error_values([id_column])
    raters = raters.where(raters[id_column].isin(rows[rater_column].unique()) & (raters[id_column] != ""))
    if raters.frame.empty:
        raise CogbenchError(
            f"{raters.source}: the column {id_column!r} has none of the raters' ids, such as "
            f"{excerpt(max(rows[rater_column].head(100)))}. Name the right column as `raters.id`."
        )
    raters = raters.where(~raters.frame.duplicated())
    if (row := first_true(raters[id_column].duplicated())) is not None:
        raise raters.error(row, f"rater {raters[id_column].iloc[row]!r} has a second, different row. Keep one.")
    by_rater = raters.frame.set_index(raters[id_column].to_numpy())
    added = {column: rows[rater_column].map(by_rater[column]).fillna("").to_numpy(object) for column in columns}
    return rows.with_frame(rows.frame.assign(**added), *raters.notes)


def _with_absent_raters_noted(rows: Rows, raters: Rows, id_column: str, spec: TaskSpec) -> Rows:
    names = pd.Index(rows[str(spec.columns.rater)].unique())
    if absent := names.difference(pd.Index([*raters[id_column], ""]), sort=False).tolist():
        return _warned(rows, f"{raters.source} has no row, and so no profile, for {listing(absent, 5)}.")
    return rows


def _with_whole_profiles(rows: Rows, spec: TaskSpec) -> Rows:
    """A row that has a rater and no situation, such as jsPsych's page of demographics, describes that rater."""
    columns = spec.columns
    if not columns.rater or not columns.profile or not (alone := rows[columns.id] == "").any():
        return rows
    filled = {}
    for column in columns.profile.values():
        given = rows.where(alone & (rows[columns.rater] != "") & ~is_blank(rows, column))
        given = given.where(~given.frame.duplicated([columns.rater, column]))
        if (row := first_true(given[columns.rater].duplicated())) is not None:
            raise given.error(row, f"this rater has a second, different value in column {column!r}. Keep one.")
        known = rows[columns.rater].map(dict(zip(given[columns.rater], given[column], strict=True))).fillna("")
        filled[column] = np.where(rows[column] == "", known, rows[column])
    return rows.with_frame(rows.frame.assign(**filled))


def _with_own_columns(rows: Rows, spec: TaskSpec) -> Rows:
    """A dimension with `where` gets a column that is empty in the other rows."""
    own_columns = {}
    for (name, own), stored in zip(spec.dimension_specs.items(), stored_names(spec), strict=True):
        if own.where:
            meant = np.logical_and.reduce([passes(rows, column, one) for column, one in own.where.items()])
            own_columns[stored] = np.where(meant, rows[own.column or name], "")
    return rows.with_frame(rows.frame.assign(**own_columns)) if own_columns else rows


def _raters_who_pass(rows: Rows, column: str, condition: Condition, spec: TaskSpec) -> NDArray[np.bool_]:
    """Every value that a rater has in the column must pass. A rater who has none is judged by an empty cell."""
    rater, _ = pd.factorize(rows[str(spec.columns.rater)])
    blank = is_blank(rows, column)
    counts = ~blank | (np.bincount(rater, ~blank) == 0)[rater]
    return (np.bincount(rater, counts & ~passes(rows, column, condition)) == 0)[rater]


def _filtered(rows: Rows, kept: NDArray[np.bool_], key: str, column: str, condition: Condition, spec: TaskSpec) -> Rows:
    """The `kept` rows, with a note of what the others held."""
    name, removed = f"`{key}` ({column} is {condition})", rows.where(~kept)
    # A rater's other rows go too, but the ones to look at are those that failed.
    failed = removed.where(filled) if key == "keep_raters" and (filled := removed[column] != "").any() else removed
    values = listing((value or "an empty cell" for value in failed[column].unique()), 5)
    if not kept.any():
        raise CogbenchError(f"{rows.source}: {name} removes every row. The column holds: {values}. Correct the filter.")
    note = f"{name} removes nothing."
    if not kept.all():
        losses = []
        for noun, ids in {"rater": spec.columns.rater, "situation": spec.columns.id}.items():
            if ids and (lost := len((before := {*rows[ids].unique()} - {""}) - {*rows[ids][kept].unique()})):
                losses.append(f"{lost:,} of {counted(len(before), noun)}")
        answers = sum(int((~is_blank(removed, one)).sum()) for one in _answer_columns(spec))
        places = listing(map(place_words, failed.frame.index.unique()), 5)
        note = f"{name} removes {' and '.join([*losses, counted(answers, 'answer')])}. They have {values}, in {places}."
    result = rows.with_frame(rows.frame[kept], note)
    if absent := never_met(rows, column, condition):
        result = _warned(result, f"{name} lists {listing(map(repr, absent), 5)}, which no remaining row has.")
    return result


def _warned(rows: Rows, note: str) -> Rows:
    logger.warning("%s: %s", rows.source, note)
    return rows.with_frame(rows.frame, note)
