"""How each command knows its own earlier output: by the content alone, and not once the user has added to it."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from cogbench.corpora.prediction_tables import OPTIONS_COLUMN, QUESTION_COLUMNS
from cogbench.outputs import is_page
from cogbench.predictions import SEEN_COLUMN, Predictions
from cogbench.tables.writing import as_text

EXPORT_CHECKSUMS = ".cogbench-checksums"
_ADDED_BY_A_RUN = ("valid", "asked")


def is_calibrated_run(path: Path) -> bool:
    if Predictions.is_stored_in(path):
        run = Predictions.load(path)
        return "calibration" in run.provenance and set(run.rows) <= {"item_id", "dimension", "rater", *_ADDED_BY_A_RUN}
    table = _read_csv(path)
    return _is_calibrated_table(table) and bool(table["track"].isin(["calibrated", "calibrated history"]).all())


def is_labelled_by_rule(path: Path, dimensions: Collection[list[str]]) -> bool:
    """`dimensions` are those of each set of rules that may have been used."""
    if path.suffix.lower() == ".jsonl":
        with path.open(encoding="utf-8") as lines:
            table = pd.DataFrame(map(json.loads, lines)).astype(str).rename(columns=as_text)
    else:
        table = _read_csv(path)
    table = table.drop(columns="source_id", errors="ignore")
    if list(table) not in [["item_id", "text", "emotion", *map(as_text, names)] for names in dimensions]:
        return False
    # A rule gives all texts of an emotion the same labels. Anything else is a person's correction.
    return table.iloc[:, 2:].drop_duplicates()["emotion"].is_unique


def is_report(path: Path) -> bool:
    return is_page(path, ".*: cogbench report")


def checksum_line(name: str, data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()}  {name}\n"


def is_export(path: Path, earlier_page: bytes) -> bool:
    """A figure or a table that is listed in its folder's checksums, or that the earlier report offers for download."""
    data, checksums = path.read_bytes(), path.with_name(EXPORT_CHECKSUMS)
    is_listed = checksums.is_file() and checksum_line(path.name, data) in checksums.read_text(encoding="utf-8")
    return is_listed or b'base64,%s"' % b64encode(data) in earlier_page


def is_crossval_results(path: Path) -> bool:
    stored = json.loads(path.read_bytes())
    return isinstance(stored, dict) and {"folds_done", "folds_planned"} <= stored.keys()


def _read_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False).drop(
        columns=[SEEN_COLUMN, "texts_seen_in_training", *QUESTION_COLUMNS, OPTIONS_COLUMN], errors="ignore"
    )


def _is_calibrated_table(table: pd.DataFrame) -> bool:
    """Another system's table may have these very columns, but hardly six decimals in every cell as well."""
    keys = ["item_id", "dimension", *(["rater"] if "rater" in table else [])]
    values = [f"p{number}" for number in range(1, len(table.columns) - len(keys))]
    if not values or set(table) != {*keys, *values, "track"}:
        return False
    return all(table[column].str.fullmatch(r"\d\.\d{6}").all() for column in values)
