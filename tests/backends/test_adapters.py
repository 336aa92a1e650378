"""Adapters and wrappers around a transformers model, the self-check in half precision, and the model's record."""

import json
from copy import deepcopy

import numpy as np
import peft
import pytest
import torch
from lm_eval.models.huggingface import HFLM

from cogbench import load_task, predict
from cogbench.engines.hf.tree_model import TreeModel

from helpers.models import SMOL, brute_force, require, run_on, tiny_lm
from helpers.studies import study

SAMPLE = load_task("cogapp_sample")
MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 24}
LORA = {"target_modules": ["v_proj", "o_proj"], "init_lora_weights": False, "task_type": "CAUSAL_LM"}


def adapted(kind, dtype=torch.float32):
    lm, virtual = tiny_lm(), {"num_virtual_tokens": 60, "task_type": "CAUSAL_LM"}
    config = {
        "lora": peft.LoraConfig(**LORA),
        "alora": peft.LoraConfig(**LORA, alora_invocation_tokens=lm.tokenizer.encode("<|start|>assistant")),
        "prompt": peft.PromptTuningConfig(**virtual),
        "prefix": peft.PrefixTuningConfig(**virtual),
    }[kind]
    return HFLM(peft.get_peft_model(lm.model, config).to(dtype).eval(), tokenizer=lm.tokenizer)


@torch.inference_mode()
def by_the_wrapper(lm):
    """Each rating's share after "Rating: ", from the adapter's own forward pass."""
    digits, rows = lm.tokenizer.convert_tokens_to_ids(list("12345")), []
    for prompt in SAMPLE.prompts(1):
        text = lm.tokenizer.apply_chat_template(prompt["messages"], tokenize=False, add_generation_prompt=True)
        logits = lm.model(input_ids=torch.tensor([lm.tokenizer.encode(f"{text}Rating: ")])).logits
        rows.append(logits[0, -1, digits].float().softmax(0).numpy())
    return np.array(rows)


@pytest.mark.parametrize("kind", ["lora", "alora", "prompt", "prefix"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
def test_an_adapters_probabilities_are_its_own(kind, dtype, tolerance):
    lm = adapted(kind, dtype)
    made, expected = predict(SAMPLE, lm, 1), by_the_wrapper(lm)
    assert made.values == pytest.approx(expected, abs=tolerance)
    assert abs(expected - brute_force(tiny_lm(), SAMPLE)[0]).max() > 0.06, "the adapter must matter"
    assert made.provenance["engine"] == ("prefix tree" if kind == "lora" else "loglikelihood")


@pytest.mark.parametrize("kind", ["lora", "alora", "prompt", "prefix"])
def test_an_adapters_replies_are_its_own(kind):
    lm, task = adapted(kind), load_task("cogapp_sample_sampled")
    inputs = lm.tokenizer.apply_chat_template(
        next(task.prompts())["messages"], add_generation_prompt=True, return_tensors="pt"
    )
    greedy = lm.model.generate(**inputs, max_new_tokens=4, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    assert run_on(task, lm, [0], temperature=0, samples=2, max_gen_toks=4)[1][0] == lm.tokenizer.decode(greedy)


@pytest.mark.parametrize("kind", ["alora", "prompt", "prefix"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_half_precision_check_catches_a_dropped_adapter(monkeypatch, kind, dtype):
    monkeypatch.setattr("cogbench.backends.hf_engine._has_wrapping_adapter", lambda _: False)
    assert predict(SAMPLE, adapted(kind, dtype), 1).provenance["engine"] == "loglikelihood"


@pytest.mark.parametrize("window", [24, 200])
@pytest.mark.parametrize("architecture", ["mistral", "gemma3_text"])
def test_the_half_precision_check_catches_a_dropped_sliding_mask(monkeypatch, architecture, window):
    monkeypatch.setattr(TreeModel, "_masks", lambda self, visible, *_: self._additive(visible))
    config = (MIXED if architecture == "gemma3_text" else {}) | {"sliding_window": window}
    lm = tiny_lm(architecture, config=config, dtype=torch.bfloat16)
    assert predict(SAMPLE, lm, 1).provenance["engine"] == "forked cache"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    ("architecture", "config"),
    [
        *((name, {}) for name in ("llama", "qwen2", "qwen3", "phi3", "olmo2", "granite", "cohere")),
        ("qwen3_moe", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}),
        ("mistral", {"sliding_window": 24}),
        ("gemma2", MIXED),
        ("gemma3_text", MIXED),
    ],
)
def test_the_half_precision_check_keeps_the_tree_on_sound_models(architecture, config, dtype):
    assert predict(SAMPLE, tiny_lm(architecture, config=config, dtype=dtype), 2).provenance["engine"] == "prefix tree"


def test_the_half_precision_check_keeps_the_tree_on_a_real_model(tmp_path):
    (tmp_path / "short.j2").write_text("Rate from 1 to 5, as 'Rating: N'. {{ text }} {{ statement }}")
    lm = HFLM(require(SMOL), dtype="bfloat16", device="cpu")
    assert predict(study(tmp_path, template="short.j2"), lm).provenance["engine"] == "prefix tree"


def test_an_edited_adapter_or_another_first_token_is_another_model(tmp_path, tiny_folder):
    peft.get_peft_model(deepcopy(tiny_lm().model), peft.LoraConfig(**LORA)).save_pretrained(tmp_path / "lora")
    config, made = tmp_path / "lora/adapter_config.json", []
    for alpha, add_bos in [(8, None), (8, None), (32, None), (32, True)]:
        config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_alpha": alpha}))
        lm = HFLM(str(tiny_folder), peft=str(tmp_path / "lora"), add_bos_token=add_bos, device="cpu")
        made.append(predict(SAMPLE, lm, 1, cache=tmp_path / "cache"))
        assert made[-1].values == pytest.approx(predict(SAMPLE, lm, 1).values, abs=1e-6)
    assert made[0].provenance == made[1].provenance
    assert len({one.provenance["model_sha256"] for one in made}) == len(list((tmp_path / "cache").iterdir())) == 3
    assert made[-1].provenance["model_args"] == {"add_bos_token": True}


def test_a_steered_model_is_steered(tmp_path, tiny_folder):
    from lm_eval.models.hf_steered import SteeredModel

    steering = {"layers.0": {"action": "add", "steering_vector": torch.linspace(-3, 3, 32)[None]}}
    torch.save(steering, tmp_path / "steer.pt")
    steered = SteeredModel(pretrained=str(tiny_folder), steer_path=str(tmp_path / "steer.pt"), device="cpu")
    plain, task = HFLM(str(tiny_folder), device="cpu"), study(tmp_path, method="sampled")
    assert abs(predict(SAMPLE, steered, 1).values - predict(SAMPLE, plain, 1).values).max() > 0.05
    first, second = (run_on(task, lm, [0], temperature=0, samples=2, max_gen_toks=4)[1] for lm in (steered, plain))
    assert first != second
