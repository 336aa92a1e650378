"""Predictions: what a system expects people to answer, and the file that stores it."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import BaseModel

from cogbench.argument_types import checks_types
from cogbench.errors import CogbenchError, counted
from cogbench.files import atomic_write
from cogbench.outputs import Outputs
from cogbench.survey import Dimension, Scale, Survey
from cogbench.tracks import table_track

FORMAT_VERSION = 2
# In a table of predictions, 1 marks a text that the model was trained on.
SEEN_COLUMN = "seen_in_training"
# In a table of predictions, the number of sampled replies that a row's shares are of.
SAMPLES_COLUMN = "valid_samples"
# How much of the squared distance to the raters is due to averaging only a few traces of reasoning.
NOISE_COLUMN = "trace_noise"
_HEADER_KEY = b"cogbench"
_HASH_COLUMN = "text_hash"
_FIELD_PREFIX = "hash_of_"

Kind = Literal["probabilities", "counts"]


class _Header(BaseModel):
    """Keys that are not listed here are ignored, at every depth, so a later release can add some."""

    scale: tuple[int, int]
    kind: Kind
    temperature: float | None
    partial: bool
    provenance: dict[str, Any]
    dimensions: tuple[Dimension, ...] = ()


def resized(values: NDArray[np.float64], points: int) -> NDArray[np.float64]:
    """With so many columns: the last are cut off, or zeros are added."""
    lacking = points - values.shape[1]
    return np.pad(values, [(0, 0), (0, lacking)]) if lacking > 0 else values[:, :points]


def value_columns(scale: Scale) -> list[str]:
    """p1 is a dimension's first option, whatever its number."""
    return [f"p{point + 1}" for point in range(scale.size)]


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """A row per cell or, in a profile task, per cell and rater.

    Attributes:
        scale: as in a Survey. If the dimensions' options differ, `dimensions` has each one's.
        rows: `item_id`, `dimension`, `rater` in a profile task and, from a model run, `valid` and `asked`:
            replies that parsed and replies drawn or, for the exact method, the mass on valid answers and 1.
            The reasoned method adds `trace_noise`.
            The index is each row's number in its source, for messages.
        values: shape (rows, scale points). A row of zeros had no valid reply. A dimension with fewer options than
            the others has zeros after its last.
        kind: whether `values` are probabilities or counts of sampled ratings.
        temperature: applied to the probabilities when they are scored. None where that has no meaning.
        partial: whether the run left situations out, as `--limit` does.
        provenance: how the predictions were made.
        source: what to call them in a message.
        dimensions: what each dimension asked. Empty where that is not known, as in a CSV or in format 1.
        text_hashes: a hash of each situation's text, by its id. Empty likewise.
        field_hashes: the same for each of the situations' other fields, by its name.
    """

    scale: Scale
    rows: pd.DataFrame
    values: NDArray[np.float64]
    kind: Kind = "probabilities"
    temperature: float | None = 1.0
    partial: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)
    source: str = "the predictions"
    dimensions: tuple[Dimension, ...] = ()
    text_hashes: Mapping[str, str] = field(default_factory=dict)
    field_hashes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def __repr__(self) -> str:
        made = self.provenance
        origin = f"of {made['model']} on {made['task']}" if {"model", "task"} <= made.keys() else f"from {self.source}"
        situations, dimensions = self.rows[["item_id", "dimension"]].nunique()
        size = f"{counted(situations, 'situation')}, {counted(dimensions, 'dimension')}"
        return f"<Predictions {origin}: {size}{', calibrated' * ('calibration' in made)}{', partial' * self.partial}>"

    @property
    def per_rater(self) -> bool:
        return "rater" in self.rows

    def tied_to(self, survey: Survey) -> Self:
        """A copy that records the survey's questions and texts as what was asked."""
        return replace(
            self, dimensions=survey.dimensions, text_hashes=survey.text_hashes, field_hashes=survey.field_hashes
        )

    def take(self, positions: NDArray[np.intp]) -> Self:
        return replace(self, rows=self.rows.iloc[positions], values=self.values[positions])

    def about(self, item_ids: Collection[str]) -> Self:
        """As if the run had been limited to these situations."""
        kept = self.rows["item_id"].isin(item_ids).to_numpy()
        return self if kept.all() else replace(self.take(np.flatnonzero(kept)), partial=True)

    def to_frame(self) -> pd.DataFrame:
        """The `rows`, with the `values` as the columns p1 to pK, and more columns where scoring them needs more."""
        about = {
            "scoring_temperature": self.temperature not in (None, 1) and self.temperature,
            "track": table_track(self.provenance) or False,
            "texts_seen_in_training": self.provenance.get("texts_seen_in_training") or False,
        }
        return self._with_values().assign(**{name: value for name, value in about.items() if value is not False})

    def _with_values(self) -> pd.DataFrame:
        return self.rows.assign(**dict(zip(value_columns(self.scale), self.values.T, strict=True)))

    @checks_types
    def save(self, path: str | Path, *, replace: bool = False) -> None:
        """Write a Parquet file, which pandas and R open too. `replace` writes over a file that is not Predictions."""
        path = Path(path)
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            raise CogbenchError(f"{path}: `save` writes Parquet. Name a .parquet file, or use to_frame().to_csv(...).")
        Outputs(replace=replace).check(path, self.is_stored_in, "path")
        header = {
            "format_version": FORMAT_VERSION,
            "scale": [self.scale.low, self.scale.high],
            "kind": self.kind,
            "temperature": self.temperature,
            "partial": self.partial,
            "provenance": self.provenance,
            "dimensions": [asdict(dimension) for dimension in self.dimensions],
        }
        hashes = {_FIELD_PREFIX + name: own for name, own in self.field_hashes.items()}
        hashes = {_HASH_COLUMN: self.text_hashes, **hashes} if self.text_hashes else {}
        frame = self._with_values().assign(**{name: self.rows["item_id"].map(own) for name, own in hashes.items()})
        table = pa.Table.from_pandas(frame, preserve_index=False)
        table = table.replace_schema_metadata({_HEADER_KEY: json.dumps(header)})
        repetitive = [*self.rows, *hashes]
        with atomic_write(path) as temporary:
            pq.write_table(table, temporary, compression="zstd", use_dictionary=repetitive, write_page_checksum=True)

    @staticmethod
    def is_stored_in(path: Path) -> bool:
        """Whether `path` claims to be a file from `save`, and not just any table."""
        try:
            return _HEADER_KEY in (pq.read_schema(path).metadata or {})
        except (OSError, pa.ArrowException):
            return False

    @classmethod
    @checks_types
    def load(cls, path: str | Path) -> Self:
        if Path(path).is_dir():
            raise CogbenchError(f"{path} is a folder. Name a file in it, or use task.read_predictions(FOLDER).")
        try:
            table = pq.read_table(path, page_checksum_verification=True)
            stored = json.loads((table.schema.metadata or {})[_HEADER_KEY])
            if (version := stored["format_version"]) > FORMAT_VERSION:
                raise CogbenchError(f"{path} has format {version}, from a later cogbench. Upgrade cogbench to read it.")
            header = dict(_Header.model_validate(stored))
            scale = Scale(*header.pop("scale"))
            frame, columns = table.to_pandas(), value_columns(scale)
            values = frame[columns].to_numpy(float)
        except FileNotFoundError:
            raise CogbenchError(f"{path} does not exist.") from None
        except (OSError, KeyError, ValueError, TypeError, RecursionError, pa.ArrowException) as error:
            reason = str(error).partition("\n")[0]
            raise CogbenchError(f"{path} is not a whole Predictions file ({reason}). Copy it again.") from None
        frame.index += 1
        hashed = [name for name in frame if name == _HASH_COLUMN or name.startswith(_FIELD_PREFIX)]
        hashes = {name: dict(frame[["item_id", name]].drop_duplicates().dropna().to_numpy()) for name in hashed}
        header["text_hashes"] = hashes.pop(_HASH_COLUMN, {})
        header["field_hashes"] = {name.removeprefix(_FIELD_PREFIX): own for name, own in hashes.items()}
        rows = frame.drop(columns=[*columns, *hashed])
        return cls(scale, rows, values, source=str(path), **header)
