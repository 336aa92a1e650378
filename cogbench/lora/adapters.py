"""Loading a language model, giving it PEFT's low-rank adapters, and saving them."""

from pathlib import Path
from typing import Any

from peft import LoraConfig, get_peft_model
from torch import nn
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoConfig, Conv1D, GradientCheckpointingLayer

from cogbench.errors import CogbenchError
from cogbench.finetune.locations import model_source
from cogbench.finetune.lora_info import LoraInfo
from cogbench.finetune.network import saving_to
from cogbench.finetune.recipe import LoraRecipe
from cogbench.running.named_models import NamedModel

# The change is scaled by this over the rank, so that one learning rate suits every rank.
_ALPHA = 32
_PEFT_FILES = ("adapter_model.safetensors", "adapter_config.json")


def check_trainable(name: str) -> None:
    """Refuse what the model's config rules out, before any weights are fetched."""
    try:
        config = AutoConfig.from_pretrained(**model_source(name), trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise CogbenchError(f"Cannot load the language model {name!r}: {error}") from None
    if config.is_encoder_decoder or type(config) in MODEL_FOR_MASKED_LM_MAPPING:
        raise CogbenchError(
            f"{name} is a {config.model_type} model, and not a causal language model. Choose one that is, or train an "
            "`encoder` with a recipe such as one_pass."
        )
    if hasattr(config, "quantization_config"):
        raise CogbenchError(f"{name} is quantized, and cogbench trains on plain weights only. Use the original model.")


def load_language_model(recipe: LoraRecipe, device: str) -> Any:
    """lm-eval's model, loaded as `--model hf` loads it."""
    place, revision = model_source(recipe.language_model).values()
    return NamedModel(place, "hf", {"revision": revision, "dtype": recipe.dtype, "device": device}).load()


def decoder_layers(model: Any) -> list[nn.Module]:
    return [part for part in model.get_decoder().modules() if isinstance(part, GradientCheckpointingLayer)]


def add_adapters(model: Any, recipe: LoraRecipe) -> Any:
    """Freeze `model`, and put a float32 adapter on each linear layer of its trained layers. Returns PEFT's wrapper."""
    layers = decoder_layers(model)
    trained = layers[-recipe.trained_layers :] if recipe.trained_layers else layers
    parts = {part for layer in trained for part in layer.modules()}
    # The fused kernels of a state-space layer read this weight themselves, and would pass its adapter by.
    parts -= {getattr(part, "out_proj", None) for part in parts if hasattr(part, "A_log")}
    targets = {
        name: part for name, part in model.named_modules() if part in parts and isinstance(part, nn.Linear | Conv1D)
    }
    if not targets:
        raise CogbenchError(f"{recipe.language_model} has no layers that cogbench can adapt. Use another model.")
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.adapter_rank,
        lora_alpha=_ALPHA,
        target_modules=list(targets),
        fan_in_fan_out=any(isinstance(part, Conv1D) for part in targets.values()),
    )
    # Without dropout, the function that is trained is the very one that is evaluated.
    return get_peft_model(model, config).eval()


def save_adapters(wrapper: Any, info: LoraInfo, folder: Path, scratch: Path) -> None:
    """Write PEFT's two files into `folder`. Its model card, which may hold a local path, stays in `scratch`."""
    config = wrapper.active_peft_config
    config.base_model_name_or_path, config.revision = info.base_model
    with saving_to(folder):
        wrapper.save_pretrained(scratch, save_embedding_layers=False)
        for name in _PEFT_FILES:
            (scratch / name).replace(folder / name)
