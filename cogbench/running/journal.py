"""Finished situations on disk, so that a stopped run goes on where it was.

Each process appends to a file of its own, which needs no locks on a shared file system. A line is one batch and its
checksum, so a line that a kill or a full disk has cut is not taken for a whole one.
"""

import json
import logging
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from cogbench.files import writing_to
from cogbench.methods.method import Prediction
from cogbench.running.folders import RUNS_DIR_VARIABLE

logger = logging.getLogger(__name__)

_ARRAYS = ("values", "valid", "asked", "noise")
_KEPT = "What was finished is kept: make room there, and run the same command again."


@dataclass(frozen=True, slots=True)
class SituationResult:
    """All that a run found about one situation. The arrays have a row for each question, as in Predictions.

    Attributes:
        key: a hash of all that was asked about it.
        report: how it was answered, for the record.
        is_lasting: False if a question got no reply at all, as from a content filter. It is then asked again next time.
    """

    key: str
    prompts_hash: str
    report: dict[str, Any]
    values: NDArray[np.float64]
    valid: NDArray[np.float64]
    asked: NDArray[np.float64]
    noise: NDArray[np.float64]
    replies: Sequence[Sequence[str | None]]
    is_lasting: bool

    @classmethod
    def of(cls, key: str, prompts_hash: str, predictions: Sequence[Prediction], report: dict[str, Any]) -> Self:
        arrays = {name: np.array([getattr(one, name) for one in predictions], float) for name in _ARRAYS}
        replies = [one.replies for one in predictions]
        is_lasting = all(any(own) for own in replies if own)
        return cls(key, prompts_hash, report, replies=replies, is_lasting=is_lasting, **arrays)

    def without_replies(self) -> Self:
        return replace(self, replies=())


class Journal:
    """`folder` is for one model, method and settings."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._own = folder, folder / f"{uuid4().hex}.log"
        with writing_to(folder, f"Choose another place, with --output_path or {RUNS_DIR_VARIABLE}."):
            folder.mkdir(parents=True, exist_ok=True)

    def read(self) -> Iterator[SituationResult]:
        for path in sorted(self.folder.glob("*.log")):
            yield from _read(path)

    def append(self, results: Sequence[SituationResult]) -> None:
        if not results:
            return
        records = [{name: getattr(one, name) for name in one.__slots__} for one in results]
        batch = json.dumps(records, default=np.ndarray.tolist).encode() + b"\n"
        with writing_to(self._own, _KEPT):
            self.folder.mkdir(parents=True, exist_ok=True)  # An equal run that has finished may have deleted it.
            with self._own.open("ab") as file:
                file.write(_checksum(batch) + b" " + batch)
                file.flush()
                os.fsync(file.fileno())

    def forget(self, keys: set[str]) -> None:
        """Delete the files that hold nothing else. Another run may still need the others."""
        for path in self.folder.glob("*.log"):
            if all(one.key in keys for one in _read(path)):
                path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()
            self.folder.parent.rmdir()


def _read(path: Path) -> Iterator[SituationResult]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            checksum, _, batch = line.partition(b" ")
            if checksum == _checksum(batch):
                for stored in json.loads(batch):
                    yield SituationResult(**stored | {name: np.array(stored[name]) for name in _ARRAYS})
            else:
                logger.warning("%s holds a batch that is cut or altered, and is not used.", path)


def _checksum(data: bytes) -> bytes:
    return b"%08x" % zlib.crc32(data)
