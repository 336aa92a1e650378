"""Where a checkpoint lies: in the package, in a folder or on the hub. Finding it needs no torch."""

from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download

from cogbench.errors import CogbenchError

CONFIG_FILE = "cogbench.json"
WORK_FOLDER = "unfinished"
BUILTIN = "builtin"
BUILTIN_FOLDER = Path(__file__).with_name(BUILTIN)


def is_checkpoint(name: str, revision: str | None = None) -> bool:
    """Whether `name` is a trained encoder, and not a language model."""
    if name == BUILTIN:
        return True
    if Path(name).exists():
        # A folder whose training was stopped has no config yet.
        return Path(name, CONFIG_FILE).is_file() or Path(name, WORK_FOLDER, "run").is_file()
    try:
        hf_hub_download(name, CONFIG_FILE, revision=revision)
    except Exception:  # The hub has dozens of exception classes with no common base.
        return False
    return True


def checkpoint_folder(name: str, revision: str | None = None) -> Path:
    if name == BUILTIN:
        if Path(BUILTIN, CONFIG_FILE).is_file() and Path(BUILTIN).resolve() != BUILTIN_FOLDER.resolve():
            raise CogbenchError(
                f"`{BUILTIN}` is cogbench's own model, and also a folder here. Write ./{BUILTIN}, or rename the folder."
            )
        return BUILTIN_FOLDER
    if Path(name).exists():
        return Path(name)
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=[CONFIG_FILE, "encoder-*"]))
    except Exception:
        raise CogbenchError(
            f"{name} is not `{BUILTIN}`, a folder from `cogbench train`, or a model that the hub gives out."
        ) from None


def checkpoint_files(folder: Path) -> list[Path]:
    """All that decides its predictions."""
    return [folder / CONFIG_FILE, *sorted(folder.glob("encoder-*/*"))]
