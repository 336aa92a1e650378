"""The pretrained encoder that a network starts from."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from cogbench.errors import CogbenchError, listing
from cogbench.finetune.locations import model_source


def load_pretrained(name: str, dropped_layers: int | None) -> tuple[Any, Any]:
    """The encoder without so many of its top layers, and its tokenizer."""
    source = model_source(name)
    try:
        config, tokenizer = AutoConfig.from_pretrained(**source), AutoTokenizer.from_pretrained(**source)
        if config.is_encoder_decoder or tokenizer.pad_token is None:
            raise CogbenchError(f"{name} is not an encoder. Use a model such as FacebookAI/roberta-base.")
        if dropped_layers:
            _drop_layers(config, dropped_layers, name)
        # transformers would keep a checkpoint's half precision, in which AdamW's small steps vanish or overflow.
        # On a GPU it would also fetch kernels from the hub, and stop where a cluster is offline.
        encoder, loaded = AutoModel.from_pretrained(
            **source, config=config, dtype=torch.float32, use_kernels=False, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        raise CogbenchError(f"Cannot load the encoder {name!r}: {error}") from None
    if missing := sorted(key for key in loaded["missing_keys"] if not key.startswith("pooler.")):
        raise CogbenchError(
            f"{name} lacks the weights {listing(missing, 3)}, which would be random. Name a model as transformers "
            "saves it. A folder from `cogbench train` cannot be trained further."
        )
    return encoder, tokenizer


def layers_of(encoder: Any) -> torch.nn.ModuleList:
    """An encoder's stack of layers. ALBERT's has only one, which it repeats."""
    depth = encoder.config.num_hidden_layers
    return next(one for one in encoder.modules() if isinstance(one, torch.nn.ModuleList) and len(one) in (depth, 1))


def _drop_layers(config: Any, count: int, name: str) -> None:
    if count >= config.num_hidden_layers:
        raise CogbenchError(
            f"`dropped_layers` is {count}, and {name} has {config.num_hidden_layers} layers. Drop fewer."
        )
    if getattr(config, "num_hidden_groups", 1) > 1:
        raise CogbenchError(f"{name} shares its weights among groups of layers. Remove `dropped_layers`.")
    config.num_hidden_layers -= count
    for key in ("layer_types", "attention_window"):
        if isinstance(by_layer := getattr(config, key, None), list):
            setattr(config, key, by_layer[:-count])
