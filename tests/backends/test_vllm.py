"""A real vLLM engine, and a real `vllm serve`. VLLM_CPU_ARGS holds the model arguments that a CPU build needs."""

import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI
from lm_eval.utils import simple_parse_args_string
from scipy.stats import chisquare
from transformers import AutoTokenizer, MistralConfig

from cogbench import Predictions, load_task, predict
from cogbench.backends.tokenizers import token_layout
from cogbench.engines.layout import Layout
from cogbench.engines.traces import closed
from cogbench.finetune.recipe import load_recipe
from cogbench.publishing.systems import track_of

from helpers.models import SMOL, after_traces, brute_force, real_lm, require, run_on, tiny_lm, tiny_tokenizer
from helpers.studies import free_port, lm_eval, running_server, study

pytestmark = pytest.mark.vllm

ARGUMENTS = os.environ.get("VLLM_CPU_ARGS", "dtype=float32,max_model_len=1024,gpu_memory_utilization=0.2")
SAMPLE = load_task("cogapp_sample")


@pytest.fixture(scope="module")
def narrow_model(tmp_path_factory):
    """SmolLM2, with a generation_config.json that would make every sample the same."""
    folder, lm = tmp_path_factory.mktemp("narrow"), real_lm(SMOL)
    lm.model.generation_config.update(do_sample=True, top_k=1)
    lm.model.save_pretrained(folder)
    lm.tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def vllm(narrow_model):
    from lm_eval.models.vllm_causallms import VLLM

    return VLLM.create_from_arg_string(f"pretrained={narrow_model},{ARGUMENTS}", {"batch_size": 1})


@pytest.fixture(scope="module")
def server(narrow_model):
    port = free_port()
    # A step must hold all the prompts of a request: a CPU build crashes if it splits a seeded one.
    options = simple_parse_args_string(ARGUMENTS) | {"host": "127.0.0.1", "port": port, "max_num_batched_tokens": 16384}
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    with running_server([Path(sys.executable).with_name("vllm"), "serve", narrow_model, *flags], port) as address:
        yield f"{address}/v1"


@pytest.fixture
def short(tmp_path):
    (tmp_path / "short.j2").write_text(
        "Rate from 1 to 5, as 'Rating: N'. {{ text }} {{ dimension.name }} {{ statement[:0] }}"
    )
    return lambda **keys: study(tmp_path, template="short.j2", **keys)


@pytest.mark.parametrize("scale", [{"min": 1, "max": 5}, {"min": 0, "max": 10}, {"min": -1, "max": 5}])
def test_vllm_transformers_and_the_plain_path_agree(vllm, short, scale):
    task, hf = short(scale=scale), real_lm(SMOL)
    fast, (expected, mass) = predict(task, vllm, 1), brute_force(hf, task)
    assert fast.provenance["engine"] == "vLLM prefix cache"
    assert fast.values == pytest.approx(expected, abs=1e-4)
    assert fast.values == pytest.approx(predict(task, hf, 1).values, abs=1e-4)
    assert fast.rows["valid"].to_numpy() == pytest.approx(mass, abs=1e-4)


def test_reasoned_is_the_mean_of_whole_forward_passes_after_its_traces(vllm, tmp_path):
    task = study(tmp_path, method="reasoned", dimensions=["effort"])
    made, replies = run_on(task, vllm, [0], samples=2, max_gen_toks=4)
    traces = [closed(reply, Layout(), "Rating:", list("12345")).text for reply in replies]
    chances = after_traces(real_lm(SMOL), task, traces)
    assert made.values[0] == pytest.approx((chances / chances.sum(axis=1, keepdims=True)).mean(axis=0), abs=1e-4)


def test_a_low_share_of_cached_tokens_is_explained(vllm, short, monkeypatch, caplog):
    monkeypatch.setattr("cogbench.backends.vllm._TOKENS_TO_JUDGE", 0)
    assert predict(short(), vllm, 1).provenance["cached_share"] == 0, "no prompt fills one of vLLM's own blocks"
    assert caplog.text.count("block_size=32") == 1


def test_samples_converge_on_the_exact_distribution(vllm, short):
    exact = predict(short(dimensions=["effort"]), vllm, 1).values[0]
    task = short(method="sampled", dimensions=["effort"])
    (counts,) = predict(task, vllm, 1, samples=500, prefill=True, max_gen_toks=2).values
    assert counts.sum() > 80
    assert chisquare(counts, exact * counts.sum()).pvalue > 0.001


@pytest.mark.parametrize("method", ["avgconf", "pairrank", "verbalized"])
def test_constrained_replies_are_valid_and_seeded(vllm, tmp_path, method):
    task = study(tmp_path, method=method, dimensions=["effort"])
    first, again, other = (predict(task, vllm, 1, samples=4, seed=seed) for seed in (1, 1, 2))
    assert task.score(first)["valid_rate"] == 1
    assert first.values.tolist() == again.values.tolist() != other.values.tolist()


def test_temperature_zero_gives_the_same_reply_as_transformers(vllm, tmp_path):
    task, settings = study(tmp_path, method="sampled"), {"temperature": 0, "prefill": True, "max_gen_toks": 4}
    replies = [run_on(task, lm, [0], **settings)[1] for lm in (vllm, real_lm(SMOL))]
    assert replies[0] == replies[1]


def test_a_tokenizer_in_mistrals_format_gets_its_chat_template(tmp_path):
    """vLLM installs mistral_common, which transformers then prefers."""
    import mistral_common
    from vllm.tokenizers.mistral import MistralTokenizer

    shutil.copy(max(Path(mistral_common.__file__).parent.glob("data/tekken*.json")), tmp_path / "tekken.json")
    (tmp_path / "chat_template.jinja").write_text("<s>[INST]{{ messages[-1].content }}[/INST]")
    MistralConfig().save_pretrained(tmp_path)
    messages = [{"role": "user", "content": "Rate it."}]
    for tokenizer in (AutoTokenizer.from_pretrained(tmp_path), MistralTokenizer.from_pretrained(tmp_path)):
        layout = token_layout(SimpleNamespace(tokenizer=tokenizer), {}, None)
        own = getattr(tokenizer, "transformers_tokenizer", tokenizer).apply_chat_template(messages)["input_ids"]
        assert layout.encode([layout.text(messages)]) == [own]


def test_the_stock_command(tmp_path):
    model = ("--model", "vllm", "--model_args", f"pretrained={require(SMOL)},{ARGUMENTS}")
    done = lm_eval("--tasks", "cogapp_sample", *model, "--limit", 1, "--output_path", "out.json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    stored = Predictions.load(next(tmp_path.glob("predictions_*")))
    assert stored.values == pytest.approx(predict(SAMPLE, real_lm(SMOL), 1).values, abs=1e-4)
    assert 0.65 < stored.provenance["cached_share"] < 6 / 7, "the first of seven prompts finds the cache empty"
    assert "cramer,none" in json.loads(next(tmp_path.glob("out_*.json")).read_text())["results"]["cogapp_sample"]


def test_a_completions_server(server, narrow_model, short):
    lm = LocalCompletionsAPI(base_url=f"{server}/completions", model=narrow_model)
    assert predict(short(), lm, 1).values == pytest.approx(brute_force(real_lm(SMOL), short())[0], abs=1e-4)
    first, again = (predict(short(method="sampled"), lm, 1, prefill=True, max_gen_toks=2).values for _ in range(2))
    assert (first == again).all()
    assert np.count_nonzero(first, axis=1).min() > 1


def test_a_chat_server_equals_hf_and_varies_its_samples_and_repeats_a_run(server, narrow_model, short):
    lm = LocalChatCompletion(base_url=f"{server}/chat/completions", model=narrow_model)
    task = short(method="sampled", dimensions=["effort"])
    (made, first), (_, again) = (run_on(task, lm, [0], samples=8, max_gen_toks=6) for _ in range(2))
    assert [made.provenance[key] for key in ("engine", "refused", "unverified")] == ["vLLM server", [], []]
    assert first == again
    assert len(set(first[:8])) > 4
    task = short(dimensions=["effort"], scale={"min": 0, "max": 10})
    served, local = predict(task, lm, 1), predict(task, real_lm(SMOL), 1)
    assert served.values == pytest.approx(local.values, abs=1e-3)
    assert served.rows["valid"].tolist() == pytest.approx(local.rows["valid"].tolist(), abs=1e-3)
    assert (served.provenance["engine"], served.provenance.get("top_logprobs")) == ("vLLM server, opened reply", None)


def test_the_command_gets_a_float32_output_layer_and_takes_an_adapter_on_it(tmp_path):
    from peft import LoraConfig, get_peft_model

    lm = tiny_lm(config={"hidden_size": 64, "head_dim": 32, "num_attention_heads": 2, "num_key_value_heads": 1})
    lm.model.save_pretrained(tmp_path / "model")
    lm.tokenizer.save_pretrained(tmp_path / "model")
    base = predict(SAMPLE, lm, 1).values
    adapted = get_peft_model(lm.model, LoraConfig(target_modules=["v_proj", "lm_head"], init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "lora", save_embedding_layers=False)
    arguments = f"pretrained=model,lora_local_path=lora,{ARGUMENTS.replace('float32', 'bfloat16')}"
    options = ("--tasks", "cogapp_sample", "--limit", 1, "--output_path", "out")
    done = lm_eval("--model", "vllm", "--model_args", arguments, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    made = Predictions.load(next(tmp_path.glob("out/*/predictions_*")))
    assert [made.provenance[key] for key in ("dtype", "head_dtype", "engine")] == [
        "bfloat16",
        "float32",
        "vLLM prefix cache",
    ]
    assert abs(made.values - predict(SAMPLE, lm, 1).values).max() < 0.1 < abs(made.values - base).max()


def test_a_trained_adapter_gives_the_probabilities_of_hf_and_keeps_its_record(tmp_path):
    from cogbench.lora.training import train_adapter

    lm = tiny_lm(config={"hidden_size": 64, "head_dim": 32, "num_attention_heads": 2, "num_key_value_heads": 1})
    lm.model.save_pretrained(model := tmp_path / "model")
    lm.tokenizer.save_pretrained(model)
    keys = {"language_model": str(model), "data": {"task": "cogapp_sample"}, "dtype": "float32", "epochs": 1}
    train_adapter(load_recipe("lora_135m", keys | {"trained_layers": 1, "adapter_rank": 4}), tmp_path / "adapter")
    options = ("--tasks", "cogapp_sample", "--limit", 2, "--output_path", "out")
    arguments = f"pretrained=model,lora_local_path=adapter,{ARGUMENTS}"
    done = lm_eval("--model", "vllm", "--model_args", arguments, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    made = Predictions.load(next(tmp_path.glob("out/*/predictions_*")))
    on_hf = predict(SAMPLE, str(model), 2, model_args={"peft": str(tmp_path / "adapter"), "dtype": "float32"})
    assert made.values == pytest.approx(on_hf.values, abs=1e-4)
    assert abs(made.values - predict(SAMPLE, lm, 2).values).max() > 0.01, "the adapter must matter"
    assert (track_of(made.provenance), made.provenance["texts_seen_in_training"]) == ("fine-tuned", 2)


def test_deepseeks_template_is_code_in_vllm():
    from vllm.tokenizers.deepseek_v32 import get_deepseek_v32_tokenizer

    tokenizer, messages = get_deepseek_v32_tokenizer(tiny_tokenizer(None)), next(SAMPLE.prompts())["messages"]
    layout = token_layout(SimpleNamespace(tokenizer=tokenizer), {}, None)
    assert layout.text(messages, "Rating:") == tokenizer.apply_chat_template(messages, tokenize=False) + "Rating:"
    assert (layout.name, layout.think_end) == ("chat template", None)


def test_ray_replicas_start_once_and_equal_one_process(tmp_path, monkeypatch):
    pytest.importorskip("ray")
    lm = tiny_lm(config={"hidden_size": 64, "head_dim": 32, "num_attention_heads": 2, "num_key_value_heads": 1})
    lm.model.save_pretrained(tmp_path / "model")
    lm.tokenizer.save_pretrained(tmp_path / "model")
    # The first keeps Ray on the loopback address.
    for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED", "RAY_DEDUP_LOGS"):
        monkeypatch.setenv(name, "0")
    done = lm_eval(
        *("--model", "vllm", "--model_args", f"pretrained=model,data_parallel_size=2,{ARGUMENTS}", "--limit", 5),
        *("--tasks", "cogapp_sample,cogapp_sample_demo_traits", "--output_path", "out"),
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout + done.stderr).count("Initializing a V1 LLM engine") == 2
    for name in ("cogapp_sample", "cogapp_sample_demo_traits"):
        shared = Predictions.load(next(tmp_path.glob(f"out/*/predictions_{name}_2*")))
        assert shared.provenance["engine"] == "vLLM prefix cache"
        assert shared.values == pytest.approx(predict(name, lm, 5).values, abs=1e-3)
