"""Models that also read images, by name."""

import pytest
import torch
import transformers
from lm_eval.models.huggingface import HFLM

from cogbench import load_task, predict

from helpers.models import SMALL, brute_force, tiny_tokenizer

PIXTRAL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 8}
QWEN = {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2, "out_hidden_size": 32}
MULTIMODAL_ROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}


@pytest.mark.parametrize(
    ("kind", "vision", "text"),
    [("mistral3", PIXTRAL, {}), ("qwen2_5_vl", QWEN, MULTIMODAL_ROPE), ("qwen3_vl", QWEN, MULTIMODAL_ROPE)],
)
def test_hf_loads_them_and_reads_their_text_on_the_tree(tmp_path, kind, vision, text):
    tokenizer, task = tiny_tokenizer(), load_task("cogapp_sample")
    text_config = SMALL | text | {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 2}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, text_config=text_config, vision_config={**vision})
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    made = predict(task, str(tmp_path), 1)
    assert made.provenance["engine"] == "prefix tree"
    assert made.values == pytest.approx(brute_force(HFLM(model, tokenizer=tokenizer), task)[0], abs=1e-4)
