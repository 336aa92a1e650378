"""The data folder, and the pinned files in it."""

import os
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import pooch
import requests

from cogbench.errors import CogbenchError
from cogbench.files import atomic_write
from cogbench.outputs import Outputs
from cogbench.spec.sources import TableSource

DATA_DIR_VARIABLE = "COGBENCH_DATA_DIR"
_CONNECT_AND_READ_SECONDS = (5, 30)


def data_folder() -> Path:
    return Path(os.environ.get(DATA_DIR_VARIABLE) or pooch.os_cache("cogbench")).expanduser()


def locate(table: TableSource, *, offline: bool = False) -> Path:
    """The table's file, checked against its pin, and downloaded if the data folder lacks it."""
    path = _home(table, data_folder())
    if _is_intact(path, table):
        return path
    if not table.url:
        fault = "differs from the task's `sha256`" if path.is_file() else "does not exist"
        raise CogbenchError(f"{path} {fault}. Correct the file, or the task's YAML.")
    # A folder that the user named may hold their own edit, which only `cogbench fetch` may replace.
    if path.exists() and (offline or os.environ.get(DATA_DIR_VARIABLE)):
        raise CogbenchError(
            f"{path} is cut or altered: its sha256 is not {table.sha256}. "
            f"Replace it with {table.url}, which `cogbench fetch TASK --replace` does."
        )
    if offline:
        raise CogbenchError(f"{path} is not there. Run `cogbench fetch TASK`, or put {table.url} at that path.")
    return fetch(table, data_folder())


def check_fetch(tables: list[TableSource], folder: Path, *, replace: bool) -> None:
    """A file that is not the pinned one may be the user's own edit, or another task's table."""
    local = [table.file for table in tables if not table.url]
    for table in tables:
        if table.url and not _is_intact(path := _home(table, folder), table):
            Outputs(local, replace=replace).check(path, lambda _: False, "--dir")


def fetch(table: TableSource, folder: Path) -> Path:
    """Make sure that `folder` holds the table's pinned file."""
    path = _home(table, folder)
    if _is_intact(path, table):
        return path
    by_hand = f"Get {table.url} on any machine and put it at {path}, or set {DATA_DIR_VARIABLE} to a folder that "
    by_hand += "`cogbench fetch` has filled."
    with atomic_write(path, by_hand) as temporary:
        temporary.touch()  # An unwritable folder is found before the network is tried.
        try:
            pooch.HTTPDownloader(timeout=_CONNECT_AND_READ_SECONDS, chunk_size=2**16)(table.url, temporary, None)
        except requests.RequestException as error:
            reason = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
            raise CogbenchError(f"Cannot download {path.name} ({reason}). {by_hand}") from None
        if not _is_intact(temporary, table):
            raise CogbenchError(f"The download is cut or altered: its sha256 is not {table.sha256}. {by_hand}")
    return path


def _home(table: TableSource, folder: Path) -> Path:
    if not table.url:
        assert table.file
        return table.file
    return folder / (table.file or Path(str(table.sha256)[:16], PurePosixPath(urlsplit(table.url).path).name or "data"))


def _is_intact(path: Path, table: TableSource) -> bool:
    return path.is_file() and (not table.sha256 or pooch.file_hash(str(path)) == table.sha256.lower())
