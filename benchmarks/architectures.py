"""Models that the prefix tree does not suit, against stock lm-eval."""

from collections.abc import Iterator
from typing import Any

import stock
import torch
import transformers
from lm_eval.models.huggingface import HFLM
from random_models import TOKENIZER

_SIZES = {"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 8}
_HEADS = {"num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 64}
# Each has its published mix of layers, and its published sizes of state and chunk.
HYBRIDS = {
    "Qwen3.5": ("qwen3_5_text", {"linear_num_key_heads": 4, "linear_num_value_heads": 4}),
    "LFM2": ("lfm2", {"full_attn_idxs": [2, 4, 6]}),
    "Bamba (Mamba-2)": (
        "bamba",
        {"attn_layer_indices": [4], "mamba_n_heads": 16, "mamba_d_head": 64, "mamba_d_state": 128},
    ),
}


def models() -> Iterator[tuple[str, Any, Any]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    for name, (kind, own) in HYBRIDS.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **_SIZES, **_HEADS, **own)
        yield name, transformers.AutoModelForCausalLM.from_config(config).eval(), tokenizer
    flan = "google/flan-t5-small"
    yield (
        "Flan-T5-small",
        transformers.AutoModelForSeq2SeqLM.from_pretrained(flan),
        transformers.AutoTokenizer.from_pretrained(flan),
    )


def table() -> list[str]:
    rows, gap = [], 0.0
    for name, model, tokenizer in models():
        bench = stock.Bench(HFLM(model, tokenizer=tokenizer))
        bench.exact("cogapp_envent", 5, f"{name}, {model.num_parameters() / 1e6:.0f}M")
        rows, gap = rows + bench.rows, max(gap, bench.largest_gap)
    return [*stock.HEADER, *rows, f"\nThe probabilities agree with stock to {gap:.0e}."]
