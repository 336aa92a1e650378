"""What the user asked of lm-eval. It tells a task none of this, so it is read from the calling frames."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from glob import glob
from pathlib import Path
from typing import Any

from cogbench.errors import CogbenchError
from cogbench.secrets import redacted
from cogbench.spec.loading import Config


def _locals_of(module: str, function: str) -> dict[str, Any]:
    frame = inspect.currentframe()
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != (module, function):
        frame = frame.f_back
    return frame.f_locals if frame else {}


def _evaluation() -> dict[str, Any]:
    found = _locals_of("lm_eval.evaluator", "simple_evaluate")
    if (
        from_command_line()
        and not {"evaluation_tracker", "loaded", "log_samples", "model_args", "use_cache"} <= found.keys()
    ):
        raise CogbenchError("With this lm-eval, cogbench could not keep Predictions. Install lm_eval==0.4.13.")
    return found


def from_command_line() -> bool:
    return bool(_locals_of("lm_eval._cli.run", "_execute"))


def logs_samples() -> bool:
    return bool(_evaluation().get("log_samples"))


def cache_folder() -> Path | None:
    """Beside the files of --use_cache."""
    prefix = _evaluation().get("use_cache")
    return Path(f"{prefix}_cogbench") if prefix else None


def predictions_path(task: str) -> Path | None:
    """Beside lm-eval's results file, if there will be one."""
    tracker = _evaluation().get("evaluation_tracker")
    if not tracker or not tracker.output_path:
        return None
    output = Path(tracker.output_path)
    folder = output.parent if output.suffix == ".json" else output / tracker.general_config_tracker.model_name_sanitized
    return folder / f"predictions_{task}_{datetime.now().isoformat().replace(':', '-')}.parquet"


def redact_command_line_secrets() -> None:
    """The model is built by now. From Python the arguments are the caller's, who may need them again."""
    if from_command_line() and (evaluation := _evaluation()):
        tasks = evaluation["loaded"]["tasks"].values()
        for copy in (evaluation["model_args"], *(task.config.metadata for task in tasks)):
            if isinstance(copy, dict):
                copy.update(redacted(copy))


def task_file(config: dict[str, Any]) -> Path | None:
    """The YAML that `config` came from. For `--tasks FILE` or `--tasks FOLDER`, lm-eval forgets it."""
    source = Path(config.get("metadata", {}).get("config_source", "inline"))
    if source.is_file():
        return source
    named = [part for argument in sys.argv[1:] for part in argument.rpartition("=")[2].split(",") if part]
    for pattern in named if from_command_line() else []:
        for file in glob(pattern if pattern.endswith(".yaml") else f"{pattern}/*.yaml"):  # noqa: PTH207
            try:
                if Config.read(Path(file)).values.get("task") == config["task"]:
                    return Path(file)
            except CogbenchError:
                continue
    return None


@contextmanager
def clear_errors() -> Iterator[None]:
    """On the command line, a user's error ends the run with its message and no traceback."""
    try:
        yield
    except CogbenchError as error:
        if from_command_line():
            raise SystemExit(f"cogbench: {error}") from None
        raise
