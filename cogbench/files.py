"""Reading and writing whole files."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from cogbench.errors import CogbenchError

Record = TypeVar("Record")


def read_text(path: Path) -> str:
    """A task file or a template."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CogbenchError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise CogbenchError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def writing_to(path: Path, cure: str = "Make room there, or choose another place.") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise CogbenchError(f"Cannot write to {path} ({reason}). {cure}") from None


@contextmanager
def atomic_write(path: Path, *cure: str) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` on success, so that no reader sees half a file."""
    temporary = path.with_name(f".{path.name}.{uuid4().hex}.part")
    with writing_to(path, *cure):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            # Or a machine that goes down could keep the new name without the bytes.
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def read_versioned(path: Path, version: int, validate: Callable[[Any], Record], cure: str) -> Record:
    """One of cogbench's JSON formats, of which `version` is the latest."""
    try:
        stored = json.loads(read_text(path))
        if stored["format_version"] > version:
            raise CogbenchError(f"{path} has format {stored['format_version']}. Upgrade cogbench to read it.")
        return validate(stored)
    except RecursionError:
        raise CogbenchError(f"{path} is nested far deeper than any file that cogbench writes. {cure}") from None
    except (ValueError, KeyError, TypeError):
        raise CogbenchError(f"{path} is cut, altered or another kind of file. {cure}") from None


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def json_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
