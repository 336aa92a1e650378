"""Finding the runs in what lm-eval has written."""

import json
from pathlib import Path

from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions


def find_runs(path: Path) -> list[Path]:
    """The Predictions in a folder, or those that one of lm-eval's results files names. Any other path is itself."""
    if not path.is_dir():
        return _named_in_results(path) or [path]
    if not (found := sorted(filter(Predictions.is_stored_in, path.rglob("*.parquet")))):
        raise CogbenchError(f"{path} holds no run's Predictions. Give the folder that was lm-eval's --output_path.")
    return found


def runs_on(task: str, path: Path) -> list[Path]:
    """Those of `find_runs` that ran this task. If none did, all of them: another task may share its questions."""
    found = find_runs(path)
    own = [one for one in found if len(found) > 1 and Predictions.load(one).provenance.get("task") == task]
    return own or found


def only_run_on(task: str, path: Path) -> Path:
    first, *others = runs_on(task, path)
    if others:
        raise CogbenchError("\n  ".join([f"{path} holds several runs. Give one of them:", *map(str, [first, *others])]))
    return first


def _named_in_results(path: Path) -> list[Path]:
    try:
        configs = json.loads(path.read_bytes())["configs"].values() if path.suffix.lower() == ".json" else []
        return [path.parent / config["cogbench"]["predictions"] for config in configs if "cogbench" in config]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
