"""A real vLLM engine, and a real `vllm serve`. VLLM_CPU_ARGS holds the model arguments that a CPU build needs."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import requests
from lm_eval.models.openai_completions import LocalChatCompletion, LocalCompletionsAPI
from lm_eval.utils import simple_parse_args_string
from models import SMOL, brute_force, real_lm, require, tiny_lm
from scipy.stats import chisquare
from studies import lm_eval, study
from transformers import AutoTokenizer, MistralConfig

from cogbench import Predictions, load_task, predict
from cogbench.harness.backends import _layout
from cogbench.harness.run import Run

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
def server(narrow_model, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # A step must hold all the prompts of a request: a CPU build crashes if it splits a seeded one.
    options = simple_parse_args_string(ARGUMENTS) | {"host": "127.0.0.1", "port": port, "max_num_batched_tokens": 16384}
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    log = tmp_path_factory.mktemp("server") / "log"
    with log.open("w") as output:
        command = [Path(sys.executable).with_name("vllm"), "serve", narrow_model, *flags]
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    try:
        for _ in range(300):
            assert process.poll() is None, log.read_text()
            try:
                requests.get(f"http://127.0.0.1:{port}/health", timeout=5).raise_for_status()
                break
            except requests.RequestException:
                time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        process.wait()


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
    replies = [Run(task, [lm], settings).answer([0], keep_replies=True)[0].replies[0] for lm in (vllm, real_lm(SMOL))]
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
        layout = _layout(SimpleNamespace(tokenizer=tokenizer))
        own = getattr(tokenizer, "transformers_tokenizer", tokenizer).apply_chat_template(messages)["input_ids"]
        assert layout.encode([layout.text(messages)]) == [own]


def test_the_stock_command(tmp_path):
    model = ("--model", "vllm", "--model_args", f"pretrained={require(SMOL)},{ARGUMENTS}")
    done = lm_eval("--tasks", "cogapp_sample", *model, "--limit", 1, "--output_path", "out.json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    stored = Predictions.load(next(tmp_path.glob("predictions_*")))
    assert stored.values == pytest.approx(predict(SAMPLE, real_lm(SMOL), 1).values, abs=1e-4)
    assert "cramer,none" in json.loads(next(tmp_path.glob("out_*.json")).read_text())["results"]["cogapp_sample"]


def test_a_completions_server(server, narrow_model, short):
    lm = LocalCompletionsAPI(base_url=f"{server}/completions", model=narrow_model)
    assert predict(short(), lm, 1).values == pytest.approx(brute_force(real_lm(SMOL), short())[0], abs=1e-4)
    first, again = (predict(short(method="sampled"), lm, 1, prefill=True, max_gen_toks=2).values for _ in range(2))
    assert (first == again).all()
    assert np.count_nonzero(first, axis=1).min() > 1


def test_a_chat_server_varies_its_samples_and_repeats_a_run(server, narrow_model, short):
    lm = LocalChatCompletion(base_url=f"{server}/chat/completions", model=narrow_model)
    run = Run(short(method="sampled", dimensions=["effort"]), [lm], {"samples": 8, "max_gen_toks": 6})
    first, again = (run.answer([0], keep_replies=True)[0].replies[0] for _ in range(2))
    assert first == again
    assert len(set(first[:8])) > 4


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
