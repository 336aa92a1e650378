"""From a recipe to a checkpoint."""

import json
import logging
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from accelerate import PartialState
from transformers import set_seed

from cogbench import __version__
from cogbench.errors import CogbenchError
from cogbench.files import read_text, write_text
from cogbench.finetune.checkpoint import CheckpointInfo, member_folder
from cogbench.finetune.inference import distributions_of, fit_temperature, validation_scores
from cogbench.finetune.locations import CONFIG_FILE, WORK_FOLDER
from cogbench.finetune.loop import fit
from cogbench.finetune.model_card import model_card
from cogbench.finetune.network import Network, Shape, pinned
from cogbench.finetune.recipe import Recipe
from cogbench.finetune.splits import Splits, load_splits
from cogbench.outputs import Outputs, claim_folder
from cogbench.prompting.profiles import columns_used
from cogbench.scoring.cell_scores import at_temperature
from cogbench.tables.values import text_key

logger = logging.getLogger(__name__)

_CARD_FILE = "README.md"
_FEWEST_TEXTS_TO_CALIBRATE = 20


def train(recipe: Recipe, folder: Path) -> CheckpointInfo | None:
    """Train into `folder`, going on from a stopped run if there is one. Only the main process gets a result."""
    processes = PartialState(cpu=not torch.accelerator.is_available())
    work = folder / WORK_FOLDER
    with processes.main_process_first():
        splits = load_splits(recipe)
        for encoder in recipe.encoder:
            Network.check_loadable(encoder)
        if recipe.adapter_rank:  # An adapter fits only the very weights that it was trained on.
            recipe = recipe.model_copy(update={"encoder": [*map(pinned, recipe.encoder)]})
        # The number of processes multiplies the batch size.
        team = f" on {processes.num_processes}" * (processes.num_processes > 1)
        _claim(folder, recipe.model_dump_json() + splits.fingerprint + team)
    statements = {dimension.name: dimension.statement for dimension in splits.survey.dimensions}
    shape = Shape(tuple(statements.values()), splits.survey.scale.size, splits.categories, splits.survey.dimensions)

    for number, encoder in enumerate(recipe.encoder):
        record, checkpoints = work / f"{number}.json", member_folder(work, number)
        if record.exists():
            continue
        set_seed(recipe.seed + number)
        network = Network.pretrained(encoder, recipe, shape)
        epochs = fit(network, splits.train, splits.validation, checkpoints, recipe.seed + number)
        processes.wait_for_everyone()
        if processes.is_main_process:
            network.save(member_folder(folder, number), encoder)
            probabilities = distributions_of(network.eval(), splits.validation)
            write_text(record, json.dumps({"epochs": epochs, "probabilities": probabilities.tolist()}))
            shutil.rmtree(checkpoints)
        processes.wait_for_everyone()
    if not processes.is_main_process:
        return None

    records = [json.loads((work / f"{number}.json").read_text()) for number in range(len(recipe.encoder))]
    probabilities = np.mean([record["probabilities"] for record in records], axis=0)
    calibrate = recipe.calibrate and len({one.text for one in splits.validation}) >= _FEWEST_TEXTS_TO_CALIBRATE
    if recipe.calibrate and not calibrate:
        logger.warning("Not calibrated: that takes %d validation texts.", _FEWEST_TEXTS_TO_CALIBRATE)
    temperature = fit_temperature(probabilities, splits.validation, shape) if calibrate else 1.0
    config = CheckpointInfo(
        cogbench_version=__version__,
        recipe=_without_paths(recipe, splits),
        scale=splits.survey.scale,
        statements=statements,
        dimensions=splits.survey.dimensions,
        profile_columns=columns_used(recipe.profile, splits.survey.profiles.columns.tolist()),
        categories=splits.categories,
        temperature=temperature,
        validation=validation_scores(at_temperature(probabilities, temperature), splits.validation, shape),
        epochs=[record["epochs"] for record in records],
        data={
            "task": splits.task.name,
            "description": splits.task.spec.description,
            "sha256": splits.survey.fingerprint,
            "train": len(splits.train),
            "validation": len(splits.validation),
            "held_out": splits.held_out,
        },
        seen_texts=sorted({text_key(one.text) for one in (*splits.train, *splits.validation)}),
    )
    write_text(folder / _CARD_FILE, model_card(config))
    write_text(folder / CONFIG_FILE, config.model_dump_json(indent=1))
    shutil.rmtree(work)
    return config


def _claim(folder: Path, identity: str) -> None:
    """Refuse the folder unless it is new or holds a stopped run with the same `identity`."""
    marker = folder / WORK_FOLDER / "run"
    if (folder / CONFIG_FILE).exists():
        raise CogbenchError(f"{folder} holds a finished model. Give another --output, or delete it.")
    with suppress(OSError, ValueError):
        # The run may have been stopped under a release whose recipes had fewer keys.
        settings, end = json.JSONDecoder().raw_decode(stored := marker.read_text(encoding="utf-8"))
        if Recipe.model_validate(settings).model_dump_json() + stored[end:] == identity:
            write_text(marker, identity)
    differences = None
    if marker.is_file() and (any(folder.glob(f"{WORK_FOLDER}/*/checkpoint-*")) or any(folder.glob("encoder-*"))):
        differences = [] if marker.read_bytes() == identity.encode() else ["settings, data or number of processes"]
    claim_folder(folder, marker, identity, differences)
    Outputs().check(folder / _CARD_FILE, lambda card: "library_name: cogbench" in read_text(card))


def _without_paths(recipe: Recipe, splits: Splits) -> Recipe:
    """Cut local paths to their last part, since a checkpoint is made to be shared."""

    def bare(name: str) -> str:
        return Path(name).name if Path(name).is_absolute() else name

    data, validation = recipe.data, recipe.data.validation
    if validation and validation.file:
        validation = validation.model_copy(update={"file": Path(bare(str(validation.file)))})
    names = {"task": splits.task.name, "holdout": [*map(bare, data.holdout)], "validation": validation}
    return recipe.model_copy(
        update={"include": [], "encoder": [*map(bare, recipe.encoder)], "data": data.model_copy(update=names)}
    )
