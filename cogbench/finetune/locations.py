"""Where a checkpoint lies: in the package, in a folder or on the hub. Finding it needs no torch."""

from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download

from cogbench.errors import CogbenchError

CONFIG_FILE = "cogbench.json"
LORA_FILE = "cogbench_adapter.json"
WORK_FOLDER = "unfinished"
BUILTIN = "builtin"
BUILTIN_FOLDER = Path(__file__).with_name(BUILTIN)


def model_source(name: str) -> dict[str, Any]:
    """The arguments of `from_pretrained` for a folder, a model on the hub, or NAME@REVISION."""
    place, _, revision = (name, "", "") if Path(name).exists() else name.partition("@")
    return {"pretrained_model_name_or_path": place, "revision": revision or "main"}


def pinned(name: str) -> str:
    """A model on the hub as NAME@COMMIT. A folder stays as it is."""
    if Path(name).exists():
        return name
    place, revision = model_source(name).values()
    return f"{place}@{Path(hf_hub_download(place, 'config.json', revision=revision)).parent.name}"


def find_file(name: str, file: str, revision: str | None = None) -> Path | None:
    """A file of a folder or of a model on the hub, if it has one of that name."""
    if Path(name).exists():
        return Path(name, file) if Path(name, file).is_file() else None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception:  # The hub has dozens of exception classes with no common base.
        return None


def is_checkpoint(name: str, revision: str | None = None) -> bool:
    """Whether `name` is a trained encoder, and not a language model."""
    # A folder whose training was stopped has no config yet.
    return name == BUILTIN or Path(name, WORK_FOLDER, "run").is_file() or bool(find_file(name, CONFIG_FILE, revision))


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
