"""What a command may write over."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cogbench.errors import CogbenchError, listing
from cogbench.files import write_text, writing_to

IsOwn = Callable[[Path], bool]


class Outputs:
    """The files that one command will write. Check each of them before the long work.

    A file that the command reads is never written over, under any name or link. Any other existing file is written
    over only if it is the command's own earlier output, or if the user asks.

        outputs = Outputs(reads=[*task.files, run], replace=replace)
        outputs.check(output, lambda path: is_page(path, ".*: cogbench report"), suffixes=(".html", ".htm"))

    Args:
        reads: every file that the command or its task reads. A folder stands for all the files in it.
        replace: the value of the command's `--replace`, or None if it has no such flag.
    """

    def __init__(self, reads: Iterable[Path | None] = (), *, replace: bool | None = None) -> None:
        self._reads = [file for path in reads if path for file in (path.rglob("*") if path.is_dir() else [path])]
        self._replace = replace
        self._written: dict[Path, str] = {}

    def check(self, path: Path | None, is_own: IsOwn, option: str = "--output", suffixes: Sequence[str] = ()) -> None:
        """Raise a CogbenchError unless `path` may be written. None, for an option that was left out, passes.

        Args:
            path: the file to write.
            is_own: says by an existing file's content whether this command wrote it. A file that it cannot read
                (a CogbenchError, OSError or ValueError) is somebody else's.
            option: the option that named `path`, for messages.
            suffixes: the formats that can be written, if the name's ending matters.
        """
        if path is None:
            return
        # A path through a folder that is yet to be made, such as new/../ratings.csv, can name an existing file.
        real = Path(os.path.realpath(path))
        with writing_to(path):
            exists = real.exists()
        if exists and not real.is_file():
            raise CogbenchError(f"{option} names a file, and {path} is a {'folder' if real.is_dir() else 'device'}.")
        if suffixes and path.suffix and path.suffix.lower() not in suffixes:
            raise CogbenchError(f"{option} is written as {' or '.join(suffixes)}, not {path.suffix}.")
        if real in self._written:
            raise CogbenchError(f"{option} would overwrite {path}, which {self._written[real]} names. Give another.")
        self._written[real] = option
        if not exists:
            return
        for read in self._reads:
            if read.exists() and real.samefile(read):
                raise CogbenchError(f"{option} would overwrite {read}, which this command reads. Give another name.")
        if not self._replace and real.stat().st_size and not _recognised(real, is_own):
            cure = "move that file" if self._replace is None else "add --replace (in Python, replace=True)"
            raise CogbenchError(
                f"{path} exists, and is not as this command writes it. Give another {option}, or {cure}."
            )


def is_page(path: Path, title: str) -> bool:
    """Whether cogbench wrote this page, and its title matches the regular expression `title`."""
    with path.open(encoding="utf-8") as file:
        head = file.read(4096)
    # Pages of release 0.2.0 name no generator, and are known by the line after their title.
    ours = '<meta name="generator" content="cogbench">' in head or '</title>\n<link rel="icon" href="data:,">' in head
    return ours and re.search(f"<title>{title}</title>", head) is not None


def claim_folder(folder: Path, marker: Path, record: str, differences: Sequence[str] | None) -> None:
    """Take a folder for a run that can be stopped and resumed. It must be empty, or hold this very run.

    Args:
        folder: the run's `--output`.
        marker: the file in it that says whose it is.
        record: the marker's text, which starts with the run's settings as a JSON object.
        differences: how the work in the folder differs from this run. None if there is no work yet.
    """

    def is_marker(path: Path) -> bool:
        decode = json.JSONDecoder().raw_decode
        stored = decode(path.read_text(encoding="utf-8"))[0]
        return isinstance(stored, dict) and stored.keys() == decode(record)[0].keys()

    if differences:
        raise CogbenchError(f"{folder} holds a run with other {listing(differences)}. Give another --output.")
    if differences is None and _holds_files(Path(os.path.realpath(folder))) and not _recognised(marker, is_marker):
        raise CogbenchError(f"{folder} is not empty. Give a new folder as --output.")
    Outputs().check(marker, is_marker)
    write_text(marker, record)


def _holds_files(folder: Path) -> bool:
    return any(not entry.is_dir() or _holds_files(entry) for entry in folder.glob("[!.]*"))


def _recognised(path: Path, is_own: IsOwn) -> bool:
    try:
        return is_own(path)
    except (CogbenchError, OSError, ValueError, RecursionError):
        return False
