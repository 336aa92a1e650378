"""From a task's tables to a Survey."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cogbench.corpora.answer_key import AnswerKey
from cogbench.corpora.rating_rows import read_ratings, situation_columns, stored_names, with_default_rater
from cogbench.corpora.wording import read_dimensions
from cogbench.errors import CogbenchError, excerpt, listing, suggestion
from cogbench.spec.schema import TaskSpec
from cogbench.survey import MISSING, Scale, Survey
from cogbench.tables import limits
from cogbench.tables.error_values import ERROR_VALUES
from cogbench.tables.limits import check_limit
from cogbench.tables.reading import read_with_error_values
from cogbench.tables.rows import Rows, first_true
from cogbench.tables.values import BLANKS, canonical, folded, map_distinct

logger = logging.getLogger(__name__)

_RATER_COLUMN = "(rater)"


def read_survey(spec: TaskSpec, *, offline: bool = False) -> Survey:
    spec = with_default_rater(spec)
    columns, scales = spec.columns, [own.ratings for own in spec.dimension_specs.values()]
    rows = read_ratings(spec, offline=offline)
    notes, dimensions = list(rows.notes), read_dimensions(spec, offline=offline)
    _check_size(rows, spec)
    whole_table = rows
    layout = _long_ratings if columns.dimension else _rater_columns if columns.raters else _wide_ratings
    key = AnswerKey(spec, dimensions)
    rows, dimension, points = layout(rows, spec, key, notes)
    notes += filter(None, [key.note])
    if columns.raters:
        columns = columns.model_copy(update={"rater": _RATER_COLUMN})
        spec = spec.model_copy(update={"columns": columns})

    answered = (points != MISSING).any(axis=1)
    for what, column in {"id": columns.id, "rater": columns.rater}.items():
        if column and (row := first_true(answered & (rows[column] == "").to_numpy())) is not None:
            raise rows.error(
                row, f"there are ratings, but no {what} in column {column!r}. Fill it in, or unmerge the cells."
            )
    rows.where(answered).refuse_error_values(filter(None, [columns.id, columns.rater]))
    ids = _kept_ids(rows, answered, spec, notes)
    situations = _read_situations(whole_table, ids, spec, offline, notes)
    keep = answered & rows[columns.id].isin(ids).to_numpy()
    rows, dimension, points = rows.where(keep), dimension[keep], points[keep]

    response, responses = _number_responses(rows, ids, dimension[:, 0], points, spec)
    check_limit(rows.source, "possible ratings", len(responses) * len(spec.dimensions), limits.MAX_RATINGS)
    grid = np.full((len(responses), len(spec.dimensions)), MISSING, dtype=np.int8)
    given = points != MISSING
    grid[np.broadcast_to(response[:, None], given.shape)[given], dimension[given]] = points[given]
    if (empty := first_true((grid == MISSING).all(axis=0))) is not None:
        name = list(spec.dimensions)[empty]
        raise CogbenchError(f"{rows.source} has no rating of {name!r}. Remove it from the task's `dimensions`.")
    reverse = np.array([own.reverse for own in spec.dimension_specs.values()])
    last = np.array([scale.size - 1 for scale in scales], dtype=np.int8)
    grid = np.where(reverse & (grid != MISSING), last - grid, grid)

    for what, names in {"ids": ids, "raters": responses["rater"].unique()}.items():
        spellings = pd.Series(names, dtype=object)
        if len(alike := spellings[spellings.map(_id_spelling).duplicated(keep=False)]):
            _warn(rows, notes, f"These {what} are nearly equal, and count as different: {listing(alike, 6)}.")
    return Survey(
        scale=Scale.holding(scales),
        dimensions=dimensions,
        situations=situations,
        responses=responses,
        profiles=_read_profiles(rows, response, responses, spec),
        points=grid,
        notes=tuple(notes),
        named_raters=bool(columns.rater),
    )


def _check_size(rows: Rows, spec: TaskSpec) -> None:
    sizes, dimensions = rows[spec.columns.id].value_counts().drop("", errors="ignore"), len(spec.dimensions)
    check_limit(rows.source, "cells (situations x dimensions)", len(sizes) * dimensions, limits.MAX_CELLS)
    raters = max(sizes, default=0) // (rows[spec.columns.dimension].nunique() if spec.columns.dimension else 1)
    check_limit(rows.source, "raters of one situation", raters, limits.MAX_RATERS_PER_SITUATION)


def _warn(rows: Rows, notes: list[str], note: str) -> None:
    """For what may be a typing error."""
    notes.append(note)
    logger.warning("%s: %s", rows.source, note)


def _id_spelling(name: str) -> str:
    return folded(name).removesuffix(".0").removesuffix(".")


def _read_profiles(rows: Rows, response: NDArray[np.intp], responses: pd.DataFrame, spec: TaskSpec) -> pd.DataFrame:
    missing = {canonical(answer) for answer in spec.missing}
    unknown, listed = BLANKS | missing, [value for value in ERROR_VALUES if canonical(value) in missing]
    profiles = pd.DataFrame(index=responses.index)
    for name, column in spec.columns.profile.items():
        cure = "Put the real value there. If it is unknown, empty the cell or list the value in `missing`."
        (rows.where(~rows[column].isin(listed)) if listed else rows).refuse_error_values([column], cure)
        values = pd.Series(_one_value_each(rows, column, response, len(responses), "this rater of this situation"))
        profiles[name] = map_distinct(values, lambda value: "" if canonical(value) in unknown else value, object)
    return profiles


def _wide_ratings(
    rows: Rows, spec: TaskSpec, key: AnswerKey, _: list[str], rater: str | None = None
) -> tuple[Rows, NDArray[np.intp], NDArray[np.int8]]:
    """Every layout becomes two arrays with a row per table row: which dimensions it rates, and the points."""
    points = np.column_stack([key.points(rows, column, i) for i, column in enumerate(stored_names(spec, rater))])
    return rows, np.broadcast_to(np.arange(points.shape[1]), points.shape), points


def _rater_columns(
    rows: Rows, spec: TaskSpec, key: AnswerKey, notes: list[str]
) -> tuple[Rows, NDArray[np.intp], NDArray[np.int8]]:
    raters = list(dict.fromkeys(spec.columns.raters))
    _, dimensions, points = zip(*(_wide_ratings(rows, spec, key, notes, rater) for rater in raters), strict=True)
    copies = pd.concat([rows.frame[[spec.columns.id]].assign(**{_RATER_COLUMN: rater}) for rater in raters])
    return Rows(rows.source, copies), np.vstack(dimensions), np.vstack(points)


def _long_ratings(
    rows: Rows, spec: TaskSpec, key: AnswerKey, notes: list[str]
) -> tuple[Rows, NDArray[np.intp], NDArray[np.int8]]:
    stored = rows[str(spec.columns.dimension)]
    positions = {folded(name): position for position, name in enumerate(stored_names(spec))}
    if len(positions) < len(spec.dimensions):
        raise CogbenchError(f"{spec.task}: two `dimensions` have the same name in the table. Give each its own.")
    dimension = map_distinct(stored, lambda name: positions.get(folded(name), -1), np.intp)
    others = stored[dimension < 0]
    rows.where(dimension < 0).refuse_error_values([str(spec.columns.dimension)])
    if absent := sorted(set(range(len(spec.dimensions))) - set(np.unique(dimension))):
        name = stored_names(spec)[absent[0]]
        raise CogbenchError(f"{rows.source} has no row of dimension {name!r}. {suggestion(name, stored.unique())}")
    if len(others):
        _warn(
            rows,
            notes,
            f"Rows of other dimensions are left out ({len(others):,}): {listing(map(repr, others.unique()))}.",
        )
    rows, dimension = rows.where(dimension >= 0), dimension[dimension >= 0]
    return rows, dimension[:, None], key.points(rows, str(spec.columns.rating), dimension)[:, None]


def _kept_ids(rows: Rows, answered: NDArray[np.bool_], spec: TaskSpec, notes: list[str]) -> pd.Index:
    """The situations with enough raters, in the order of the table."""
    columns = spec.columns
    ids = pd.Index(rows[columns.id].unique(), name="item_id").drop("", errors="ignore")
    rated = rows.frame[answered]
    if columns.rater:
        raters = rated.groupby(columns.id)[columns.rater].nunique()
    else:
        raters = rated.groupby([columns.id, *filter(None, [columns.dimension])]).size().groupby(level=0).max()
    enough = raters.reindex(ids, fill_value=0).to_numpy() >= spec.min_raters
    lack = "no rating" if spec.min_raters == 1 else f"fewer than {spec.min_raters} raters (`min_raters`)"
    if not enough.any():
        raise CogbenchError(f"{rows.source}: every situation has {lack}.")
    if not enough.all():
        notes.append(f"Situations with {lack} are left out ({(~enough).sum():,}): {listing(ids[~enough], 5)}.")
    return ids[enough]


def _read_situations(ratings: Rows, ids: pd.Index, spec: TaskSpec, offline: bool, notes: list[str]) -> pd.DataFrame:
    columns = situation_columns(spec)
    rows, id_column = ratings, spec.columns.id
    if spec.texts:
        id_column = spec.texts.id or id_column
        rows = read_with_error_values(spec.texts, [id_column, *columns.values()], offline=offline)
        rows.refuse_error_values([id_column])
        notes += rows.notes
        if len(unused := rows[id_column][~rows[id_column].isin(ids)].unique()):
            notes.append(f"Texts that the task does not use ({len(unused):,}): {listing(unused, 5)}.")
    rows = rows.where(rows[id_column].isin(ids))
    rows.refuse_error_values(columns.values())
    situation = ids.get_indexer(pd.Index(rows[id_column]))
    values = {name: _one_value_each(rows, column, situation, len(ids), "this id") for name, column in columns.items()}
    if (textless := first_true(values["text"] == "")) is not None:
        row = int(np.argmax(ratings[spec.columns.id] == ids[textless]))
        raise ratings.error(
            row, f"the id {ids[textless]!r} has no text in column {columns['text']!r} of {rows.source}. Add it."
        )
    return pd.DataFrame(values, index=ids)


def _one_value_each(rows: Rows, column: str, group: NDArray[np.intp], groups: int, owner: str) -> NDArray[np.object_]:
    """Each group's value in `column`. It may be left empty in all but one of the group's rows."""
    stored = rows[column].to_numpy(object)
    filled = np.flatnonzero(stored != "")
    present, first = np.unique(group[filled], return_index=True)
    values = np.full(groups, "", dtype=object)
    values[present] = stored[filled[first]]
    for row in np.flatnonzero((stored != "") & (stored != values[group])).tolist():
        here, there = stored[row], values[group[row]]
        if folded(here) != folded(there):
            earlier = filled[first[np.searchsorted(present, group[row])]]
            alike = next((i for i, (one, other) in enumerate(zip(here, there, strict=False)) if one != other), None)
            start = max(0, (min(len(here), len(there)) if alike is None else alike) - 20)
            raise rows.error(
                row,
                f"{owner} has two different values in column {column!r}: {excerpt(here[start:])} here, and "
                f"{excerpt(there[start:])} in {rows.place(earlier)}. Make them equal, or use another id.",
            )
    return values


def _number_responses(
    rows: Rows, ids: pd.Index, dimension: NDArray[np.intp], points: NDArray[np.int8], spec: TaskSpec
) -> tuple[NDArray[np.intp], pd.DataFrame]:
    """Each row's response, and the table of responses. Rows that answer different dimensions may be one response."""
    keys = pd.DataFrame({"situation": ids.get_indexer(pd.Index(rows[spec.columns.id])), "dimension": dimension})
    if spec.columns.rater:
        keys["rater"], names = pd.factorize(rows[spec.columns.rater])
    else:
        keys["rater"] = keys.groupby(["situation", "dimension"]).cumcount()
        names = pd.Index([str(number + 1) for number in range(keys["rater"].max() + 1)])
    for given in (points != MISSING).T if keys.duplicated().any() else ():
        if (repeats := keys[given].duplicated()).any():
            row = int(repeats.idxmax())
            earlier = int(np.argmax(given & (keys == keys.iloc[row]).all(axis=1)))
            raise rows.error(
                row,
                f"rater {names[keys['rater'][row]]!r} rates {ids[keys['situation'][row]]!r} again, "
                f"after {rows.place(earlier)}. Remove one of the two rows, or leave one out with `keep`.",
            )
    pairs, response = np.unique(
        keys["situation"].to_numpy() * len(names) + keys["rater"].to_numpy(), return_inverse=True
    )
    return response, pd.DataFrame({"situation": pairs // len(names), "rater": names[pairs % len(names)]})
