"""Each dimension's wording: from the YAML, a questionnaire file or the known statements, in that order."""

from itertools import pairwise

import numpy as np

from cogbench.errors import CogbenchError, listing
from cogbench.spec.schema import PLACEHOLDER, DimensionSpec, Questions, ScaleSpec, TaskSpec
from cogbench.spec.yaml_files import known_statements
from cogbench.survey import Dimension, Option, Scale
from cogbench.tables.reading import first_true, read_lines, read_table
from cogbench.tables.values import folded

_WORDING = ("statement", "low", "middle", "high")


def known_statement(name: str) -> str | None:
    return known_statements().get(folded(name).replace(" ", "_"))


def read_dimensions(spec: TaskSpec, *, offline: bool) -> tuple[Dimension, ...]:
    from_file = _read_questions(spec.questions, list(spec.dimensions), offline) if spec.questions else {}
    return tuple(_dimension(name, own, from_file.get(name, {})) for name, own in spec.dimension_specs.items())


def _dimension(name: str, own: DimensionSpec, from_file: dict[str, str]) -> Dimension:
    wording = {"statement": known_statement(name) or PLACEHOLDER}
    wording |= from_file | own.model_dump(include=set(_WORDING), exclude_none=True)
    scale, ratings = own.scale, own.ratings.ratings
    labels = _bin_labels(scale) if scale and scale.bins else own.labels
    options = tuple(map(Option, ratings, labels) if labels else map(Option, ratings))
    if not scale:
        return Dimension(name, wording["statement"], "", "", options=options, ordered=False)
    ends = scale.labels or ["Not at all", "Extremely"]
    wording = {"low": scale.low or ends[0], "high": scale.high or ends[-1]} | wording
    slider = Scale(scale.min, scale.max) if scale.bins else None
    return Dimension(name, **wording, options=options, ordered=True, slider=slider)


def _bin_labels(slider: ScaleSpec) -> list[str]:
    *inner, top = (f"{edge:z.10g}" for edge in np.linspace(slider.min, slider.max, slider.ratings.size + 1).round(2))
    return [*(f"{start} to under {end}" for start, end in pairwise(inner)), f"{inner[-1]} to {top}"]


def _read_questions(table: Questions, names: list[str], offline: bool) -> dict[str, dict[str, str]]:
    columns = {key: getattr(table, key) for key in _WORDING if getattr(table, key)}
    wanted = [*columns.values(), *filter(None, [table.name])]
    if table.pattern:
        rows = read_lines(table, table.pattern, "`questions.pattern`", wanted, offline=offline)
    else:
        rows = read_table(table, wanted, offline=offline)
    wordings = [
        {key: row[column] for key, column in columns.items() if row[column]} for _, row in rows.frame.iterrows()
    ]
    if not table.name:
        if len(wordings) != len(names):
            raise CogbenchError(
                f"{rows.source} has {len(wordings)} questions for {len(names)} dimensions. "
                "Make them match, or give the column of names as `questions.name`."
            )
        return dict(zip(names, wordings, strict=True))
    stored_names = rows[table.name].map(folded)
    if (row := first_true(stored_names.duplicated())) is not None:
        raise rows.error(row, f"{rows[table.name].iloc[row]!r} has a second question. Keep one.")
    by_name = dict(zip(stored_names, wordings, strict=True))
    if absent := [name for name in names if folded(name) not in by_name]:
        raise CogbenchError(f"{rows.source} has no question for {listing(absent)}. Add a row for each.")
    return {name: by_name[folded(name)] for name in names}
