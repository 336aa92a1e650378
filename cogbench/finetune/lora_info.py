"""What a language model's adapter knows of its training. Reading it needs no torch."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from cogbench.files import read_versioned
from cogbench.finetune.locations import LORA_FILE, find_file
from cogbench.finetune.recipe import LoraRecipe
from cogbench.tables.values import text_key

FORMAT_VERSION = 1


class LoraInfo(BaseModel):
    """The contents of cogbench_adapter.json. It is written last, so a folder that has it is complete."""

    format_version: int = FORMAT_VERSION
    cogbench_version: str
    recipe: LoraRecipe
    reader: str
    """How the prompts were read in training: as a prefix tree, or one by one."""
    validation: dict[str, float]
    epochs: list[dict[str, float]]
    data: dict[str, Any]
    seen_texts: list[str]

    @property
    def base_model(self) -> tuple[str, str | None]:
        """Its name on the hub and its commit or, for a folder, the last part of its path and None."""
        pinned = re.fullmatch("(.+)@([0-9a-f]{40})", self.recipe.language_model)
        return (pinned[1], pinned[2]) if pinned else (self.recipe.language_model, None)

    def provenance(self, texts: Iterable[str]) -> dict[str, Any]:
        """What a run of the adapter on these texts records."""
        seen = set(self.seen_texts)
        return {
            "checkpoint": self.model_dump(mode="json", include={"recipe", "validation", "data"}),
            "texts_seen_in_training": sum(text_key(text) in seen for text in texts),
        }


def read_lora_info(adapter: str | None, revision: str | None = None) -> LoraInfo | None:
    """None unless `adapter` is a folder from `cogbench train`, or its copy on the hub."""
    path = find_file(adapter, LORA_FILE, revision) if adapter else None
    return read_versioned(path, FORMAT_VERSION, LoraInfo.model_validate, "Copy it again.") if path else None
