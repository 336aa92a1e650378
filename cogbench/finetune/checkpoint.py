"""A trained model's folder: what it holds, and the predictions that it gives."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors import SafetensorError

from cogbench.arrays import Floats
from cogbench.engines import progress
from cogbench.errors import CogbenchError
from cogbench.files import read_versioned
from cogbench.finetune.inference import distributions
from cogbench.finetune.locations import BUILTIN, CONFIG_FILE, checkpoint_files, checkpoint_folder
from cogbench.finetune.network import Network, Shape
from cogbench.finetune.recipe import Recipe
from cogbench.scoring.cell_scores import at_temperature
from cogbench.survey import Dimension, Scale

FORMAT_VERSION = 3


class CheckpointInfo(BaseModel):
    """The contents of cogbench.json. It is written last, so a folder that has it is complete."""

    format_version: int = FORMAT_VERSION
    cogbench_version: str
    recipe: Recipe
    scale: Scale
    statements: dict[str, str]
    profile_columns: list[str]
    categories: int
    temperature: float
    validation: dict[str, float]
    epochs: list[list[dict[str, float]]]
    data: dict[str, Any]
    seen_texts: list[str]
    dimensions: tuple[Dimension, ...] = ()
    """The dimensions with their anchors. An older checkpoint has only the `statements`."""

    @property
    def shape(self) -> Shape:
        return Shape(tuple(self.statements.values()), self.scale.size, self.categories, self.dimensions)

    @property
    def base_models(self) -> list[str]:
        """The encoders that came from the hub, without their revisions. A folder's name has no slash left."""
        return list(dict.fromkeys(one.name.partition("@")[0] for one in self.recipe.encoder if "/" in one.name))


def member_folder(folder: Path, number: int) -> Path:
    return folder / f"encoder-{number + 1}"


class Checkpoint:
    """A trained encoder or ensemble. `name` is "builtin", a folder from `cogbench train`, or its copy on the hub.

    Attributes:
        revision: the hub's commit or, for the built-in model, a hash of its files. A folder has none.
    """

    def __init__(self, name: str | Path, device: str | None = None, revision: str | None = None) -> None:
        folder = checkpoint_folder(str(name), revision)
        self.config = read_config(folder)
        self.revision = None if Path(name).exists() else folder.name
        if str(name) == BUILTIN:
            self.revision = hashlib.sha256(b"".join(map(Path.read_bytes, checkpoint_files(folder)))).hexdigest()[:40]
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        # lm-eval's command line says cuda:0 whether or not there is a GPU.
        usable = device and (torch.cuda.is_available() or not device.startswith("cuda"))
        try:
            self.device = torch.empty(0, device=device if device and usable else accelerator or "cpu").device
        except (RuntimeError, AssertionError):
            raise CogbenchError(f"There is no device {device!r} here. Use cpu, cuda or cuda:N.") from None
        try:
            self._members = [
                Network.load(member_folder(folder, number), base, recipe, self.config.shape).to(self.device)
                for number, (base, recipe) in enumerate(self.config.recipe.members)
            ]
        except (OSError, KeyError, ValueError, RuntimeError, SafetensorError) as error:
            raise CogbenchError(f"{folder} is not whole ({error}). Copy it again.") from None

    @property
    def window_length(self) -> int:
        return min(member.window_length for member in self._members)

    def needs_windows(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        passes = (member.windows(texts, [""] * len(texts)) for member in self._members)
        counts = (Counter((one.source, one.dimensions.start) for one in windows) for windows in passes)
        return np.isin(range(len(texts)), [source for own in counts for (source, _), count in own.items() if count > 1])

    def predict(self, texts: Sequence[str], profiles: Sequence[str] | None = None) -> tuple[Floats, NDArray[np.bool_]]:
        """Return probabilities of shape (texts, dimensions, points), and which texts were read in several windows."""
        if isinstance(texts, str) or not len(texts):
            raise CogbenchError("Give a list of one text or more.")
        if profiles is None and self.config.recipe.profile:
            raise CogbenchError("This model needs each rater's profile sentences beside the texts.")
        results = []
        for member in self._members:
            with progress.part(1 / len(self._members)):
                results.append(distributions(member, texts, profiles or [""] * len(texts)))
        mean = np.mean([probabilities for probabilities, _ in results], axis=0)
        return at_temperature(mean, self.config.temperature), np.max([windowed for _, windowed in results], axis=0)


def read_config(folder: Path) -> CheckpointInfo:
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise CogbenchError(f"{folder} has no {CONFIG_FILE}. If its training was stopped, run `cogbench train` again.")
    return read_versioned(path, FORMAT_VERSION, CheckpointInfo.model_validate, "Copy it again.")
