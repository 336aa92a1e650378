"""Real llama.cpp and Ollama servers, with a tiny model whose own sampling defaults would cut its distribution."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import torch
from lm_eval.models.openai_completions import LocalChatCompletion
from scipy.stats import chi2_contingency

from cogbench import CogbenchError, predict

from helpers.gguf_files import save_gguf
from helpers.models import CHAT, brute_force, tiny_lm, tiny_tokenizer
from helpers.studies import KINDS, free_port, mixed_study, mixed_table, running_server, study

SHARES = np.array([0.02, 0.02, 0.03, 0.9, 0.03])


@pytest.fixture(scope="module")
def lm():
    """It answers with one digit, and is 90% sure. llama.cpp's default `min_p` would leave only that digit."""
    lm = tiny_lm(config={"hidden_size": 256, "head_dim": 64, "intermediate_size": 256})
    with torch.no_grad():
        # One hidden value dominates all the others, so that the output layer alone decides.
        lm.model.model.embed_tokens.weight[:, 0] = 1e5
        head = lm.model.lm_head.weight.zero_()
        head[:, 0] = -20 / 256**0.5
        digits = lm.tokenizer.convert_tokens_to_ids(list("12345"))
        head[digits, 0] = torch.tensor(np.log(SHARES) / 256**0.5).float()
        # After a digit, a second hidden value ends the reply.
        lm.model.model.embed_tokens.weight[digits, 1] = 1e5
        head[lm.tokenizer.eos_token_id, 1] = 3
    return lm


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def chat(address):
    return LocalChatCompletion(base_url=f"{address}/v1/chat/completions", model="tiny", num_concurrent=2)


def llama_cpp(lm, folder, *more):
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--parallel", 4, "--ctx-size", 4096, "--threads", 1, *more]
    return running_server([program("llama-server"), "--model", save_gguf(lm, folder / "m.gguf"), *options], port)


def test_llama_cpp_gives_the_exact_probabilities_of_transformers(tmp_path):
    """The ratings are favoured, so that they are among the likeliest tokens. The template trims, as Llama 3's does."""
    tokenizer = tiny_tokenizer(CHAT.replace("m.content", "m.content | trim"))
    lm = tiny_lm(tokenizer=tokenizer, config={"hidden_size": 128, "head_dim": 32, "initializer_range": 0.1})
    with torch.no_grad():
        # One hidden value stays positive, and lowers all other tokens.
        lm.model.model.embed_tokens.weight[:, 0] = 0.3
        for layer in lm.model.model.layers:
            layer.self_attn.o_proj.weight[0] = layer.mlp.down_proj.weight[0] = 0
        lm.model.lm_head.weight[:, 0] = -100
        lm.model.lm_head.weight[tokenizer.encode(" 0123456789 -"), 0] = 0
    with llama_cpp(lm, tmp_path, "--temp", 0.3, "--top-k", 2) as url:
        for task in (
            study(tmp_path, scale=scale)
            for scale in ({"min": 1, "max": 5}, {"min": 0, "max": 10}, {"min": -2, "max": 5})
        ):
            served, local = predict(task, chat(url)), predict(task, lm)
            assert served.values == pytest.approx(local.values, abs=0.01)
            assert served.rows["valid"].tolist() == pytest.approx(local.rows["valid"].tolist(), rel=0.02)
            assert served.provenance["engine"] == "llama.cpp server, opened reply"
            assert np.ptp(local.values, axis=0).max() > 0.02, "the prompt matters"


def test_llama_cpp_gives_the_probabilities_of_options_that_start_alike(tmp_path):
    lm = tiny_lm(config={"hidden_size": 128, "head_dim": 32, "initializer_range": 0.1})
    with torch.no_grad():
        lm.model.model.embed_tokens.weight[:, 0] = 0.3
        for layer in lm.model.model.layers:
            layer.self_attn.o_proj.weight[0] = layer.mlp.down_proj.weight[0] = 0
        lm.model.lm_head.weight[:, 0] = -100
        lm.model.lm_head.weight[lm.tokenizer.encode(" zq zqq zqqx zx 1234567"), 0] = 0
    dimensions = {"fair": KINDS["fair"], "emotion": {"statement": "Which?", "choices": ["zq", "zqq", "zqqx", "zx"]}}
    task = mixed_study(tmp_path, mixed_table(2).assign(emotion="zq"), dimensions)
    with llama_cpp(lm, tmp_path) as url:
        served = predict(task, chat(url))
    assert served.values == pytest.approx(brute_force(lm, task, 2)[0], rel=0.1)
    assert served.provenance["engine"] == "llama.cpp server, opened reply"


def test_llama_cpp_that_closes_an_opened_reply_is_read_in_its_free_reply(lm, tmp_path):
    with llama_cpp(lm, tmp_path, "--no-prefill-assistant") as url:
        served = predict(study(tmp_path), chat(url))
    assert "top log-probabilities" in served.provenance["engine"]
    assert served.values == pytest.approx(np.tile(SHARES, (4, 1)), abs=0.01)


def test_llama_cpp_gives_the_probabilities_at_the_rating_of_each_trace(lm, tmp_path):
    with llama_cpp(lm, tmp_path) as url:
        served = predict(study(tmp_path, method="reasoned"), chat(url), max_gen_toks=1)
    assert served.values == pytest.approx(np.tile(SHARES, (4, 1)), abs=0.01)
    assert served.provenance["counted_traces"] == 0


def test_llama_cpp_with_four_slots_samples_as_transformers_does(lm, tmp_path):
    task = study(tmp_path, method="sampled")
    with llama_cpp(lm, tmp_path) as url:
        served, again = (predict(task, chat(url), samples=200, max_gen_toks=1) for _ in range(2))
    assert [served.provenance[key] for key in ("engine", "refused", "unverified")] == ["llama.cpp server", [], []]
    assert (served.values == again.values).all()
    counts = [one.values.sum(axis=0) for one in (served, predict(task, lm, samples=200, max_gen_toks=1))]
    assert counts[0].sum() > 795
    assert counts[0].min() > 5
    assert chi2_contingency(counts).pvalue > 0.01


def test_ollama_is_sent_what_it_understands_and_the_record_says_what_it_does_not(lm, tmp_path):
    port, task = free_port(), study(tmp_path, method="sampled")
    environment = os.environ | {"OLLAMA_HOST": f"127.0.0.1:{port}", "HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1"}
    (tmp_path / "Modelfile").write_text(f"FROM {save_gguf(lm, tmp_path / 'm.gguf')}\nPARAMETER top_p 0.5\n")
    with running_server([program("ollama"), "serve"], port, "/", environment) as url:
        subprocess.run(["ollama", "create", "tiny"], cwd=tmp_path, env=environment, check=True, capture_output=True)
        served = predict(task, chat(url), 1, samples=60, max_gen_toks=1)
        assert predict(study(tmp_path), chat(url), 1).values == pytest.approx(np.tile(SHARES, (2, 1)), abs=0.01)
        with pytest.raises(CogbenchError, match="Ollama server has no `top_k`"):
            predict(task, chat(url), top_k=5)
    assert served.values.sum() > served.values[:, 3].sum() > 90
    assert served.provenance["sent"].items() >= {"reasoning_effort": "none", "top_p": 1}.items()
    assert served.provenance["unverified"] == ["top_k", "min_p", "repetition_penalty"]
