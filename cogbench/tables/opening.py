"""The files that hold a table: one, or all that match a pattern, in a folder or in a zip."""

import shutil
import zipfile
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from cogbench.errors import CogbenchError, listing, suggestion
from cogbench.spec.sources import TableSource
from cogbench.tables import limits
from cogbench.tables.download import locate

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm", ".sav", ".zsav", ".dta")


@dataclass(frozen=True)
class TableFile:
    """`path` can be opened. `name` tells it from the table's other files, and `shown` is what a message calls it."""

    path: Path
    name: str
    shown: str

    def __str__(self) -> str:
        return self.shown


def text_encoding(table: TableSource) -> str:
    return "utf-8-sig" if table.encoding.lower() in ("utf-8", "utf8") else table.encoding


def paths_of(table: TableSource, *, offline: bool) -> dict[str, Path]:
    """By name: the table's file, or each file that the * in its `file` matches."""
    if table.url or not table.file or "*" not in str(table.file) or table.file.exists():
        path = locate(table, offline=offline)
        return {path.name: path}
    if table.sha256:
        raise CogbenchError(f"{table.file}: a `sha256` pins one file. Put the files in a zip, and give its `member`.")
    folder = next(parent for parent in table.file.parents if "*" not in str(parent))
    matches = sorted(folder.glob(str(table.file.relative_to(folder))))
    found = {path.relative_to(folder).as_posix(): path for path in matches if path.is_file()}
    if not (found := {name: path for name, path in found.items() if not _is_hidden(name)}):
        raise CogbenchError(f"No file matches {table.file}. Correct the pattern.")
    return found


def table_files(table: TableSource, *, offline: bool) -> Generator[TableFile, None, None]:
    """A file from a zip is there only until the next one is asked for."""
    paths = paths_of(table, offline=offline)
    limits.check_limit(
        table.file or table.url, "bytes", sum(path.stat().st_size for path in paths.values()), limits.MAX_FILE_BYTES
    )
    for name, path in paths.items():
        if path.suffix.lower() == ".zip":
            yield from _members(path, table, f"{name}/" * (len(paths) > 1))
        elif table.member:
            raise CogbenchError(f"{path} is not a .zip file, so it has no `member`. Remove that key.")
        else:
            yield TableFile(path, name, str(path))


def _members(path: Path, table: TableSource, prefix: str) -> Iterator[TableFile]:
    try:
        with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
            entries = _chosen(path, archive, table)
            limits.check_unpacked(path, path.stat().st_size, entries, "Unpack it, and name the file.")
            for entry in entries:
                # The name in the zip never becomes a path.
                copy = Path(folder, "member" + PurePosixPath(entry.filename).suffix[:10])
                with archive.open(entry) as packed, copy.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                yield TableFile(copy, prefix + entry.filename, f"{path}/{entry.filename}")
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:  # The last is for a password.
        raise CogbenchError(f"Cannot unpack {path} ({error}). Download it again, or unpack it yourself.") from None


def _chosen(path: Path, archive: zipfile.ZipFile, table: TableSource) -> list[zipfile.ZipInfo]:
    entries = [entry for entry in archive.infolist() if not entry.is_dir() and not _is_hidden(entry.filename)]
    names = [entry.filename for entry in entries]
    if member := table.member:
        chosen = [entry for entry in entries if entry.filename == member]
        chosen = chosen or [entry for entry in entries if "*" in member and fnmatch(entry.filename, member)]
        if not chosen:
            raise CogbenchError(f"{path} has no member {member!r}. {suggestion(member, names)}")
        return sorted(chosen, key=lambda entry: entry.filename)
    tables = [entry for entry in entries if entry.filename.lower().endswith(_TABLE_SUFFIXES) or len(entries) == 1]
    if len(tables) != 1:
        option = table.option("member")
        cure = f"Name the table with {option}. A pattern such as *.csv reads several." if option else "Unpack it."
        raise CogbenchError(f"{path} holds {listing(names) or 'no file'}. {cure}")
    return tables


def _is_hidden(name: str) -> bool:
    """What macOS and Excel leave beside a file."""
    return any(part.startswith((".", "__MACOSX", "~$")) for part in PurePosixPath(name).parts)
