"""Any system's predictions, from a table of `item_id,dimension,p1..pK`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogbench.errors import CogbenchError, excerpt
from cogbench.predictions import SEEN_COLUMN, Predictions, value_columns
from cogbench.spec.schema import TableSource
from cogbench.survey import Survey
from cogbench.tables.reading import first_true, read_frame, read_table
from cogbench.tables.values import folded, map_distinct, to_number
from cogbench.tables.writing import restored

# Enough for probabilities that were rounded to two decimals.
_ROUNDING_PER_POINT = 0.005


def read_predictions(source: Path | pd.DataFrame, survey: Survey, encoding: str = "utf-8") -> Predictions:
    scale, columns = survey.scale, value_columns(survey.scale)
    beyond = ["p0", f"p{scale.size + 1}"]
    wanted, optional = ["item_id", "dimension", "p1"], [*columns, *beyond, "rater", "track", SEEN_COLUMN]
    if isinstance(source, pd.DataFrame):
        rows = read_frame(source, wanted, optional)
    elif not source.is_file():
        raise CogbenchError(f"{source} does not exist. Give lm-eval's output folder, a run's Predictions, or a CSV.")
    elif Predictions.is_stored_in(source):
        return Predictions.load(source)
    else:
        rows = read_table(TableSource(file=source, encoding=encoding), wanted, optional)
    if [column for column in (*columns, *beyond) if column in rows.frame] != columns:
        raise CogbenchError(
            f"{rows.source}: the scale runs from {scale}, so the probabilities belong in the columns "
            f"p1 (for a rating of {scale.low}) to p{scale.size} (for {scale.high}), and no others."
        )
    values = np.column_stack([map_distinct(rows[column], to_number, float) for column in columns])
    wrong = ~((values >= 0) & (values <= 1 + 1e-6))
    if (row := first_true(wrong.sum(axis=1) > 0)) is not None:
        column = columns[int(np.argmax(wrong[row]))]
        raise rows.error(row, f"{column} is {excerpt(rows[column].iloc[row])}. It must be a number from 0 to 1.")
    totals = values.sum(axis=1)
    if (row := first_true(abs(totals - 1) > _ROUNDING_PER_POINT * scale.size)) is not None:
        raise rows.error(row, f"the probabilities sum to {totals[row]:.4g}. They must sum to 1.")
    names = {folded(name): name for name in survey.dimension_names}
    keys = rows.frame.drop(columns=[*columns, "track", SEEN_COLUMN], errors="ignore")
    known = {
        "item_id": survey.situations.index,
        "dimension": survey.dimension_names,
        "rater": survey.responses["rater"].unique(),
    }
    for column in keys.columns:
        keys[column] = restored(keys[column], known[column])
    keys["dimension"] = map_distinct(keys["dimension"], lambda name: names.get(folded(name), name), object)
    provenance: dict[str, Any] = {}
    if SEEN_COLUMN in rows.frame:
        provenance["texts_seen_in_training"] = keys["item_id"][rows[SEEN_COLUMN] == "1"].nunique()
    if is_calibrated := "track" in rows.frame and (rows["track"] == "calibrated").any():
        provenance["calibration"] = {}
    temperature = None if is_calibrated else 1.0
    return Predictions(
        scale, keys, values / totals[:, None], temperature=temperature, provenance=provenance, source=rows.source
    )
