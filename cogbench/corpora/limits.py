"""The sizes beyond which a study is refused. docs/task-files.md states them."""

from cogbench.errors import CogbenchError

MAX_FILE_BYTES = 2_000_000_000
MAX_ROWS = 20_000_000
MAX_CELLS = 5_000_000
MAX_RATINGS = 100_000_000
MAX_RATERS_PER_SITUATION = 5_000


def check_limit(source: object, what: str, count: int, limit: int) -> None:
    if count > limit:
        raise CogbenchError(f"{source} has {count:,} {what}, and the limit is {limit:,}. Split it into smaller tasks.")
