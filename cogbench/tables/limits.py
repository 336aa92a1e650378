"""The sizes beyond which a study is refused. docs/task-files.md states them."""

import zipfile
from collections.abc import Sequence

from cogbench.errors import CogbenchError

MAX_FILE_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_CELLS = 5_000_000
MAX_RATINGS = 100_000_000
MAX_RATERS_PER_SITUATION = 5_000

# Of a zip, which a workbook is too. The ratio applies above the small size.
MAX_UNPACKING_RATIO = 200
SMALL_UNPACKED_BYTES = 2_000_000

# Of a workbook. The first two are Excel's own.
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_EMPTY_BYTES = 100_000_000
MAX_PART_BYTES = {"xl/sharedStrings.xml": 200_000_000, "xl/styles.xml": 20_000_000, "xl/workbook.xml": 20_000_000}
EMPTY_FIELDS_PER_VALUE = 1_000
MAX_SURPLUS_EMPTY_FIELDS = 3_000_000


def check_limit(source: object, what: str, count: int, limit: int, cure: str = "Split it into smaller tasks.") -> None:
    if count > limit:
        raise CogbenchError(f"{source} has {count:,} {what}, and the limit is {limit:,}. {cure}")


def check_unpacked(source: object, size: int, entries: Sequence[zipfile.ZipInfo], cure: str) -> None:
    """From a zip's index alone. zipfile never unpacks more than that states."""
    unpacked = sum(entry.file_size for entry in entries)
    check_limit(source, "bytes, unpacked", unpacked, MAX_FILE_BYTES, cure)
    if unpacked > SMALL_UNPACKED_BYTES:
        check_limit(source, "times its own size when unpacked", unpacked // size, MAX_UNPACKING_RATIO, cure)
