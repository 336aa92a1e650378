"""A Survey of texts that nobody has rated."""

from dataclasses import replace

import pandas as pd

from cogbench.corpora.wording import read_dimensions
from cogbench.spec.schema import TaskSpec
from cogbench.survey import Dimension, Scale, Survey
from cogbench.tables.limits import MAX_CELLS, check_limit
from cogbench.tables.reading import checked_ids, read_table
from cogbench.tables.values import BLANKS, canonical, map_distinct


def read_unrated_survey(spec: TaskSpec, *, offline: bool = False) -> Survey:
    """Of a task that has `texts` and no `ratings`."""
    assert spec.texts
    columns, id_column = spec.columns, spec.texts.id or spec.columns.id
    named = {**columns.profile, **columns.fields, "text": columns.text}
    rows = read_table(spec.texts, [id_column, *named.values()], offline=offline)
    texts = pd.DataFrame({name: rows[column] for name, column in named.items()})
    texts.index = checked_ids(rows, columns.text, id_column)
    return replace(unrated_survey(spec, read_dimensions(spec, offline=offline), texts, rows.source), notes=rows.notes)


def unrated_survey(spec: TaskSpec, dimensions: tuple[Dimension, ...], texts: pd.DataFrame, source: str) -> Survey:
    """`texts` is indexed by id. Beside `text`, it may have the task's fields and profile, under their names there."""
    cure = "Split it, or ask for fewer dimensions."
    check_limit(source, "cells (texts x dimensions)", len(texts) * len(dimensions), MAX_CELLS, cure)
    scale = Scale.holding(spec.dimension_specs[dimension.name].ratings for dimension in dimensions)
    unknown, profiles = BLANKS | {canonical(answer) for answer in spec.missing}, pd.DataFrame(index=range(len(texts)))
    for name in texts.columns.intersection([*spec.columns.profile]):
        profiles[name] = map_distinct(texts[name], lambda value: "" if canonical(value) in unknown else value, object)
    situations = texts[[name for name in (*spec.columns.fields, "text") if name in texts]]
    return replace(Survey.unrated(scale, dimensions, situations), profiles=profiles)
