"""From an encoder's recipe to a checkpoint."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import torch
from accelerate import PartialState
from transformers import set_seed

from cogbench import __version__
from cogbench.files import write_text
from cogbench.finetune.checkpoint import CheckpointInfo, member_folder
from cogbench.finetune.encoder_trainer import fit
from cogbench.finetune.inference import distributions_of, fit_temperature, validation_scores
from cogbench.finetune.locations import CONFIG_FILE, WORK_FOLDER, pinned
from cogbench.finetune.model_card import model_card
from cogbench.finetune.network import Network, Shape
from cogbench.finetune.output_folder import CARD_FILE, bare, claim, without_data_paths
from cogbench.finetune.pretrained import load_pretrained
from cogbench.finetune.recipe import Recipe
from cogbench.finetune.splits import load_splits
from cogbench.prompting.profiles import columns_used
from cogbench.scoring.cell_scores import at_temperature

logger = logging.getLogger(__name__)

_FEWEST_TEXTS_TO_CALIBRATE = 20


def train(recipe: Recipe, folder: Path) -> CheckpointInfo | None:
    """Train into `folder`, going on from a stopped run if there is one. Only the main process gets a result."""
    processes = PartialState(cpu=not torch.accelerator.is_available())
    work = folder / WORK_FOLDER
    with processes.main_process_first():
        splits = load_splits(recipe)
        for name, own in recipe.members:  # A fault in the last member must not wait for the others' training.
            load_pretrained(name, own.dropped_layers)
        # An adapter fits only the very weights that it was trained on.
        recipe = recipe.with_names(lambda name, own: pinned(name) if own.adapter_rank else name)
        claim(folder, recipe, splits.fingerprint, processes.num_processes)
    shape = Shape.of(splits.survey, splits.categories)

    for number, (name, own) in enumerate(recipe.members):
        record, checkpoints = work / f"{number}.json", member_folder(work, number)
        if record.exists():
            continue
        set_seed(own.seed)
        network = Network.pretrained(name, own, shape)
        epochs = fit(network, splits.train, splits.validation, checkpoints, own.seed)
        processes.wait_for_everyone()
        if processes.is_main_process:
            network.save(member_folder(folder, number), name)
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
        recipe=without_data_paths(recipe, splits).with_names(lambda name, _: bare(name)),
        scale=splits.survey.scale,
        statements=dict(zip(splits.survey.dimension_names, shape.statements, strict=True)),
        dimensions=splits.survey.dimensions,
        profile_columns=columns_used(recipe.profile, splits.survey.profiles.columns.tolist()),
        categories=splits.categories,
        temperature=temperature,
        validation=validation_scores(at_temperature(probabilities, temperature), splits.validation, shape),
        epochs=[record["epochs"] for record in records],
        data=splits.summary,
        seen_texts=splits.seen_texts,
    )
    write_text(folder / CARD_FILE, model_card(config))
    write_text(folder / CONFIG_FILE, config.model_dump_json(indent=1))
    shutil.rmtree(work)
    return config
