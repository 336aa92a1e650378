"""Predictions: what a system expects people to answer, and the file that stores it."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cogbench.errors import CogbenchError
from cogbench.files import atomic_write
from cogbench.survey import Scale

FORMAT_VERSION = 1
_HEADER_KEY = b"cogbench"


def value_columns(scale: Scale) -> list[str]:
    """p1 is the scale's lowest rating, whatever its number."""
    return [f"p{point + 1}" for point in range(scale.size)]


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row per cell or, in a profile task, per cell and rater.

    Attributes:
        rows: `item_id`, `dimension`, `rater` in a profile task and, from a model run, `valid` and `asked`:
            replies that parsed and replies drawn or, for the exact method, the mass on valid answers and 1.
            The index is each row's number in its source, for messages.
        values: shape (rows, scale points). A row of zeros had no valid reply.
        kind: whether `values` are probabilities or counts of sampled ratings.
        temperature: applied to the probabilities when they are scored. None where that has no meaning.
        partial: whether the run left situations out, as `--limit` does.
        provenance: how the predictions were made.
        source: what to call them in a message.
    """

    scale: Scale
    rows: pd.DataFrame
    values: NDArray[np.float64]
    kind: Literal["probabilities", "counts"] = "probabilities"
    temperature: float | None = 1.0
    partial: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)
    source: str = "the predictions"

    @property
    def per_rater(self) -> bool:
        return "rater" in self.rows

    def take(self, positions: NDArray[np.intp]) -> Self:
        return replace(self, rows=self.rows.iloc[positions], values=self.values[positions])

    def about(self, item_ids: Collection[str]) -> Self:
        """As if the run had been limited to these situations."""
        kept = self.rows["item_id"].isin(item_ids).to_numpy()
        return self if kept.all() else replace(self.take(np.flatnonzero(kept)), partial=True)

    def to_frame(self) -> pd.DataFrame:
        return self.rows.assign(**dict(zip(value_columns(self.scale), self.values.T, strict=True)))

    def save(self, path: str | Path) -> None:
        """Write a Parquet file, which pandas and R open too."""
        header = {
            "format_version": FORMAT_VERSION,
            "scale": [self.scale.low, self.scale.high],
            "kind": self.kind,
            "temperature": self.temperature,
            "partial": self.partial,
            "provenance": self.provenance,
        }
        table = pa.Table.from_pandas(self.to_frame(), preserve_index=False)
        table = table.replace_schema_metadata({_HEADER_KEY: json.dumps(header)})
        with atomic_write(Path(path)) as temporary:
            pq.write_table(
                table, temporary, compression="zstd", use_dictionary=list(self.rows), write_page_checksum=True
            )

    @staticmethod
    def is_stored_in(path: Path) -> bool:
        """Whether `path` claims to be a file from `save`, and not just any table."""
        try:
            return _HEADER_KEY in (pq.read_schema(path).metadata or {})
        except (OSError, pa.ArrowException):
            return False

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            table = pq.read_table(path, page_checksum_verification=True)
            header = json.loads((table.schema.metadata or {})[_HEADER_KEY])
        except FileNotFoundError:
            raise CogbenchError(f"{path} does not exist.") from None
        except (OSError, KeyError, ValueError, pa.ArrowException) as error:
            raise CogbenchError(f"{path} is not a whole Predictions file ({error}). Copy it again.") from None
        if (version := header.pop("format_version")) > FORMAT_VERSION:
            raise CogbenchError(f"{path} has format {version}, from a later cogbench. Upgrade cogbench to read it.")
        scale = Scale(*header.pop("scale"))
        frame = table.to_pandas()
        frame.index += 1
        columns = value_columns(scale)
        return cls(scale, frame.drop(columns=columns), frame[columns].to_numpy(float), source=str(path), **header)
