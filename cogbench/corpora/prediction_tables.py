"""Any system's predictions, from a table of `item_id,dimension,p1..pK`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogbench.arrays import Floats
from cogbench.errors import CogbenchError, excerpt
from cogbench.predictions import NOISE_COLUMN, SAMPLES_COLUMN, SEEN_COLUMN, Predictions, value_columns
from cogbench.spec.schema import TableSource
from cogbench.survey import Dimension, Survey
from cogbench.tables.reading import Rows, first_true, read_frame, read_table
from cogbench.tables.values import folded, map_distinct, to_number
from cogbench.tables.writing import restored, to_csv
from cogbench.tracks import is_calibrated, record_of_table

# Enough for probabilities that were rounded to two decimals.
_ROUNDING_PER_POINT = 0.005
# These optional columns say what each row's dimension asked.
QUESTION_COLUMNS = {"asked_statement": "statement", "asked_low": "low", "asked_high": "high"}
# Choices have no anchors that would show another order, and a slider's anchors do not show its range.
OPTIONS_COLUMN = "asked_options"
_ABOUT_THE_RUN = (
    "track",
    "scoring_temperature",
    "texts_seen_in_training",
    SEEN_COLUMN,
    SAMPLES_COLUMN,
    NOISE_COLUMN,
    *QUESTION_COLUMNS,
    OPTIONS_COLUMN,
)


def read_predictions(source: Path | pd.DataFrame, survey: Survey, encoding: str = "utf-8") -> Predictions:
    scale, columns = survey.scale, value_columns(survey.scale)
    beyond = ["p0", f"p{scale.size + 1}"]
    wanted, optional = ["item_id", "dimension", "p1"], [*columns, *beyond, "rater", *_ABOUT_THE_RUN]
    if isinstance(source, pd.DataFrame):
        rows = read_frame(source, wanted, optional)
    elif not source.is_file():
        raise CogbenchError(
            f"{source} does not exist. Give lm-eval's output folder, a run's Predictions, a CSV, "
            "or a baseline: uniform, majority or prior."
        )
    elif Predictions.is_stored_in(source):
        return Predictions.load(source)
    else:
        rows = read_table(TableSource(file=source, encoding=encoding), wanted, optional)
    if [column for column in (*columns, *beyond) if column in rows.frame] != columns:
        why, first, last = f"the scale runs from {scale}", f"a rating of {scale.low}", scale.high
        if not survey.is_one_scale:
            why, first = f"a dimension has up to {scale.size} options", "its first"
        raise CogbenchError(
            f"{rows.source}: {why}, so the probabilities belong in the columns "
            f"p1 (for {first}) to p{scale.size}{f' (for {last})' * survey.is_one_scale}, and no others."
        )
    values = np.column_stack([map_distinct(rows[column], to_number, float) for column in columns])
    sizes = {folded(name): own.size for name, own in zip(survey.dimension_names, survey.scales, strict=True)}
    size = map_distinct(rows["dimension"], lambda name: sizes.get(folded(name), min(sizes.values())), int)
    values[np.isnan(values) & (np.arange(scale.size) >= size[:, None])] = 0
    samples = map_distinct(rows[SAMPLES_COLUMN], to_number, float) if SAMPLES_COLUMN in rows.frame else None
    if samples is not None:
        values[samples == 0] = np.eye(scale.size)[0]  # Any shares of no samples are no counts.
    if (values > 1).any() and (values == values.round()).all():
        raise CogbenchError(f"{rows.source} holds counts. Give the run's own Predictions, or probabilities.")
    wrong = ~((values >= 0) & (values <= 1 + 1e-6))
    if (row := first_true(wrong.sum(axis=1) > 0)) is not None:
        column = columns[int(np.argmax(wrong[row]))]
        raise rows.error(row, f"{column} is {excerpt(rows[column].iloc[row])}. It must be a number from 0 to 1.")
    totals = values.sum(axis=1)
    if (row := first_true(abs(totals - 1) > _ROUNDING_PER_POINT * size)) is not None:
        raise rows.error(row, f"the probabilities sum to {totals[row]:.4g}. They must sum to 1.")
    names = {folded(name): name for name in survey.dimension_names}
    keys = rows.frame.drop(columns=[*columns, *_ABOUT_THE_RUN], errors="ignore")
    known = {
        "item_id": survey.situations.index,
        "dimension": survey.dimension_names,
        "rater": survey.responses["rater"].unique(),
    }
    for column in keys.columns:
        keys[column] = restored(keys[column], known[column])
    keys["dimension"] = map_distinct(keys["dimension"], lambda name: names.get(folded(name), name), object)
    if has_traces := NOISE_COLUMN in rows.frame:
        keys[NOISE_COLUMN] = noise = map_distinct(rows[NOISE_COLUMN], to_number, float)
        if (row := first_true(~((noise >= 0) & (noise < size)))) is not None:
            raise rows.error(row, f"`{NOISE_COLUMN}` must be the number that the run gave. Export its table again.")
    if OPTIONS_COLUMN in rows.frame:
        _check_options(rows, keys["dimension"], survey)
    provenance: dict[str, Any] = {}
    if SEEN_COLUMN in rows.frame:
        provenance["texts_seen_in_training"] = keys["item_id"][rows[SEEN_COLUMN] == "1"].nunique()
    if "texts_seen_in_training" in rows.frame:
        provenance["texts_seen_in_training"] = int(_constant(rows, "texts_seen_in_training"))
    temperature = _constant(rows, "scoring_temperature") if "scoring_temperature" in rows.frame else 1.0
    if "track" in rows.frame:
        provenance |= record_of_table(set(rows["track"]))
    predictions = Predictions(
        scale,
        keys,
        values / totals[:, None],
        temperature=None if is_calibrated(provenance) or has_traces else temperature,
        provenance=provenance,
        source=rows.source,
    )
    if samples is not None:
        predictions = replace(predictions, values=_counts(rows, values, samples), kind="counts", temperature=None)
    return replace(predictions, dimensions=_questions(rows.frame.assign(dimension=keys["dimension"]), survey))


def calibrated_csv(predictions: Predictions, survey: Survey) -> str:
    """A table that `read_predictions` knows to be calibrated, and to answer the survey's questions."""
    frame = predictions.to_frame().drop(columns=["valid", "asked"], errors="ignore")
    for column, part in QUESTION_COLUMNS.items():
        frame[column] = frame["dimension"].map({one.name: getattr(one, part) for one in survey.dimensions})
    if any((options := _listed_options(survey)).values()):
        frame[OPTIONS_COLUMN] = frame["dimension"].map(options)
    return to_csv(frame)


def _listed_options(survey: Survey) -> dict[str, str]:
    """The choices or bins of each dimension. An ordered scale has none."""
    labels = {one.name: [option.label for option in one.options] for one in survey.dimensions}
    return {
        one.name: json.dumps(labels[one.name], ensure_ascii=False) if one.slider or not one.ordered else ""
        for one in survey.dimensions
    }


def _check_options(rows: Rows, dimension: pd.Series, survey: Survey) -> None:
    wanted = dimension.map(_listed_options(survey)).fillna(rows[OPTIONS_COLUMN])
    if (row := first_true(rows[OPTIONS_COLUMN].map(folded) != wanted.map(folded))) is not None:
        raise rows.error(
            row,
            f"this is for other options of {dimension.iloc[row]!r} than the task has, or for another order "
            f"(`{OPTIONS_COLUMN}`). Make it again on this task, or use the task that it was made for.",
        )


def _counts(rows: Rows, shares: Floats, samples: Floats) -> Floats:
    counts = shares * samples[:, None]
    is_count = (abs(counts - counts.round()) < 0.1) & (counts >= 0)
    if (row := first_true((~is_count).sum(axis=1) > 0)) is not None:
        raise rows.error(row, f"the probabilities are not shares of `{SAMPLES_COLUMN}`. Correct or remove that column.")
    return counts.round()


def _constant(rows: Rows, column: str) -> float:
    numbers = map_distinct(rows[column], to_number, float)
    if (row := first_true(~(np.isfinite(numbers) & (numbers >= 0) & (numbers == numbers[0])))) is not None:
        raise rows.error(row, f"`{column}` must be the same number, 0 or more, in every row.")
    return float(numbers[0])


def _questions(frame: pd.DataFrame, survey: Survey) -> tuple[Dimension, ...]:
    if not QUESTION_COLUMNS.keys() <= set(frame):
        return ()
    asked = frame.drop_duplicates("dimension").set_index("dimension")
    words = [getattr(one, part) for one in survey.dimensions for part in QUESTION_COLUMNS.values()]
    for column, part in QUESTION_COLUMNS.items():
        asked[part] = restored(asked[column], words)
    wordings: dict[Any, Any] = asked[[*QUESTION_COLUMNS.values()]].to_dict("index")
    return tuple(replace(one, **wordings[one.name]) for one in survey.dimensions if one.name in wordings)
