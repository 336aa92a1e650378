"""Models with random weights and a real tokenizer. Their speed is real, and their answers mean nothing."""

from pathlib import Path
from typing import Any

import torch
import transformers

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPES = {
    # That of Qwen2.5-7B.
    "7b": {
        "hidden_size": 3584,
        "intermediate_size": 18944,
        "num_hidden_layers": 28,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
        "vocab_size": 152064,
    },
    "tiny": {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
    },
}


def random_model(shape: str, tokenizer_name: str, device: str, dtype: torch.dtype) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    keys = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id, **SHAPES[shape]}
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(transformers.Qwen2Config(**keys), dtype=dtype)
    return model.eval(), tokenizer


def save_tiny_models(folder: Path) -> None:
    """A language model in `lm`, and an encoder in `encoder`."""
    model, tokenizer = random_model("tiny", TOKENIZER, "cpu", torch.float32)
    sizes = {name: size for name, size in SHAPES["tiny"].items() if name != "num_key_value_heads"}
    encoder = transformers.BertModel(transformers.BertConfig(vocab_size=len(tokenizer), **sizes))
    for name, own in {"lm": model, "encoder": encoder}.items():
        own.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
