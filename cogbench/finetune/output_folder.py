"""The folder that `cogbench train` writes: whose it is, and what may be stored in it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from cogbench.errors import CogbenchError
from cogbench.files import read_text, write_text
from cogbench.finetune.locations import CONFIG_FILE, LORA_FILE, WORK_FOLDER
from cogbench.finetune.recipe import CommonRecipe
from cogbench.finetune.splits import Splits
from cogbench.outputs import Outputs, claim_folder

CARD_FILE = "README.md"
# An encoder's card names cogbench as its library, and an adapter's as a tag.
_OWN_CARD = re.compile(r"^(library_name:|-) cogbench$", re.MULTILINE)

AnyRecipe = TypeVar("AnyRecipe", bound=CommonRecipe)


def claim(folder: Path, recipe: CommonRecipe, data_fingerprint: str, processes: int) -> None:
    """Refuse the folder unless it is new or holds a stopped run of the same recipe on the same data."""
    # The number of processes multiplies the batch size.
    identity = recipe.model_dump_json() + data_fingerprint + f" on {processes}" * (processes > 1)
    marker = folder / WORK_FOLDER / "run"
    if (folder / CONFIG_FILE).exists() or (folder / LORA_FILE).exists():
        raise CogbenchError(f"{folder} holds a finished model. Give another --output, or delete it.")
    with suppress(OSError, ValueError):
        # The run may have been stopped under a release whose recipes had fewer keys.
        settings, end = json.JSONDecoder().raw_decode(stored := marker.read_text(encoding="utf-8"))
        if recipe.model_validate(settings).model_dump_json() + stored[end:] == identity:
            write_text(marker, identity)
    differences = None
    if marker.is_file() and (any(folder.glob(f"{WORK_FOLDER}/*/checkpoint-*")) or any(folder.glob("encoder-*"))):
        differences = [] if marker.read_bytes() == identity.encode() else ["settings, data or number of processes"]
    claim_folder(folder, marker, identity, differences)
    Outputs().check(folder / CARD_FILE, lambda card: bool(_OWN_CARD.search(read_text(card))))


def bare(name: str) -> str:
    """Cut a local path to its last part, since a trained model is made to be shared."""
    return Path(name).name if Path(name).is_absolute() or Path(name).exists() else name


def without_data_paths(recipe: AnyRecipe, splits: Splits) -> AnyRecipe:
    data, validation = recipe.data, recipe.data.validation
    if validation and validation.file:
        validation = validation.model_copy(update={"file": Path(bare(str(validation.file)))})
    names = {"task": splits.task.name, "holdout": [*map(bare, data.holdout)], "validation": validation}
    return recipe.model_copy(update={"include": [], "data": data.model_copy(update=names)})
