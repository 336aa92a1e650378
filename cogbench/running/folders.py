"""Where a run keeps its work when the user has named no place."""

import os
from pathlib import Path

import pooch

RUNS_DIR_VARIABLE = "COGBENCH_RUNS_DIR"
UNFINISHED = "unfinished"


def default_runs_folder() -> Path:
    """In the user's cache. The data folder may be shared or read-only."""
    return Path(os.environ.get(RUNS_DIR_VARIABLE) or pooch.os_cache("cogbench") / "runs").expanduser()
