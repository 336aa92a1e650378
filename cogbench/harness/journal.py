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
from typing import Self
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from cogbench.files import writing_to

logger = logging.getLogger(__name__)

_KEPT = "What was finished is kept: make room there, and run the same command again."


@dataclass(frozen=True, slots=True)
class Answered:
    """All that a run found about one situation.

    Attributes:
        key: a hash of all that was asked about it.
        table: a row per question: its values, then `valid` and `asked`.
    """

    key: str
    prompts_hash: str
    engine: str | None
    table: NDArray[np.float64]
    replies: Sequence[Sequence[str | None]]

    def without_replies(self) -> Self:
        return replace(self, replies=())


class Journal:
    """`folder` is for one model, method and settings."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._own = folder, folder / f"{uuid4().hex}.log"
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)

    def read(self) -> Iterator[Answered]:
        for path in sorted(self.folder.glob("*.log")):
            yield from _read(path)

    def append(self, answered: Sequence[Answered]) -> None:
        records = [{name: getattr(one, name) for name in one.__slots__} for one in answered]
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


def _read(path: Path) -> Iterator[Answered]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            checksum, _, batch = line.partition(b" ")
            if checksum == _checksum(batch):
                yield from (Answered(**one | {"table": np.array(one["table"])}) for one in json.loads(batch))
            else:
                logger.warning("%s holds a batch that is cut or altered, and is not used.", path)


def _checksum(data: bytes) -> bytes:
    return b"%08x" % zlib.crc32(data)
