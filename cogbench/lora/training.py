"""From a language model's recipe to an adapter."""

import logging
import shutil
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import set_seed

from cogbench import __version__
from cogbench.arrays import Floats
from cogbench.backends.model_record import file_stamps
from cogbench.files import write_text
from cogbench.finetune.locations import LORA_FILE, WORK_FOLDER, pinned
from cogbench.finetune.loop import RatingTrainer, has_bfloat16
from cogbench.finetune.lora_info import LoraInfo
from cogbench.finetune.model_card import lora_card
from cogbench.finetune.network import Shape
from cogbench.finetune.output_folder import CARD_FILE, bare, claim, without_data_paths
from cogbench.finetune.recipe import LoraRecipe
from cogbench.finetune.splits import Splits, load_splits
from cogbench.lora.adapters import add_adapters, check_trainable, load_language_model, save_adapters
from cogbench.lora.examples import AskedExample, asked_examples, exact_spec
from cogbench.lora.network import LoraNetwork
from cogbench.lora.readers import PromptReader
from cogbench.prompting.questionnaire import prompts_hash
from cogbench.task import load_task

logger = logging.getLogger(__name__)

# These leave the gradients as they are, so a run that has run out of memory may go on with other values.
_ONLY_HOW_MUCH_MEMORY = ("gradient_checkpointing", "tokens_per_pass")


class LoraTrainer(RatingTrainer):
    network: LoraNetwork

    def passes(self, batch: list[AskedExample]) -> list[dict[str, Any]]:
        return self.network.passes(batch)

    def distributions(self, examples: list[AskedExample]) -> Floats:
        return self.network.distributions(examples)

    def training_step(self, model: Any, inputs: dict[str, Any], *_: Any) -> torch.Tensor:
        with self.network.reader.running():
            return super().training_step(model, inputs)


def train_adapter(recipe: LoraRecipe, folder: Path) -> LoraInfo | None:
    """Train into `folder`, going on from a stopped run if there is one. Only the main process gets a result."""
    processes, work = PartialState(cpu=not torch.accelerator.is_available()), folder / WORK_FOLDER
    with processes.main_process_first():
        recipe = _settled(recipe)
        splits = load_splits(recipe)
        spec = exact_spec(splits, recipe.profile)
        train, validation = asked_examples(splits, spec)
        _claim(folder, recipe, splits, [*train, *validation], processes.num_processes)
    lm = load_language_model(recipe, str(processes.device))
    set_seed(recipe.seed)
    wrapper = add_adapters(lm.model, recipe)
    network = LoraNetwork(lm, recipe, spec, Shape.of(splits.survey), [*train, *validation])
    if isinstance(network.reader, PromptReader):
        logger.warning("The prefix tree does not suit this model, so each prompt is trained on whole. That is slower.")
    # The network sets its own precision.
    epochs = LoraTrainer(network, train, validation, work / "steps", recipe.seed, mixed_precision=False).fit()
    processes.wait_for_everyone()
    if not processes.is_main_process:
        return None

    best = min(epochs, key=lambda scores: scores[recipe.select])
    info = LoraInfo(
        cogbench_version=__version__,
        recipe=without_data_paths(recipe, splits).model_copy(update={"language_model": bare(recipe.language_model)}),
        reader=network.reader.name,
        validation={name: score for name, score in best.items() if name != "epoch"},
        epochs=epochs,
        data=splits.summary,
        seen_texts=splits.seen_texts,
    )
    save_adapters(wrapper, info, folder, work / "adapter")
    write_text(folder / CARD_FILE, lora_card(info))
    write_text(folder / LORA_FILE, info.model_dump_json(indent=1))
    shutil.rmtree(work)
    return info


def _claim(folder: Path, recipe: LoraRecipe, splits: Splits, examples: list[AskedExample], processes: int) -> None:
    """A stopped run goes on only with the same settings, ratings, prompts and base model."""
    defaults = {key: LoraRecipe.model_fields[key].default for key in _ONLY_HOW_MUCH_MEMORY}
    prompts = prompts_hash(question for one in examples for question in one.questions.values())
    # The recipe names a commit of a model on the hub, but a folder may have got other weights.
    model_files = "".join(map(str, file_stamps(recipe.language_model)))
    claim(folder, recipe.model_copy(update=defaults), splits.fingerprint + prompts + model_files, processes)


def _settled(recipe: LoraRecipe) -> LoraRecipe:
    """Fill in what the recipe leaves open. An adapter fits only the very weights that it was trained on."""
    check_trainable(recipe.language_model)
    has_own_profile = "profile" in recipe.model_fields_set
    changes = {
        "language_model": pinned(recipe.language_model),
        "dtype": recipe.dtype or ("bfloat16" if has_bfloat16() else "float32"),
        "profile": recipe.profile if has_own_profile else load_task(recipe.data.task).spec.profile,
    }
    return recipe.model_copy(update=changes)
