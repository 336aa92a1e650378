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
from helpers.models import tiny_lm
from helpers.studies import free_port, running_server, study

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
        head[lm.tokenizer.convert_tokens_to_ids(list("12345")), 0] = torch.tensor(np.log(SHARES) / 256**0.5).float()
    return lm


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def chat(address):
    return LocalChatCompletion(base_url=f"{address}/v1/chat/completions", model="tiny", num_concurrent=2)


def test_llama_cpp_with_four_slots_samples_as_transformers_does(lm, tmp_path):
    port, task = free_port(), study(tmp_path, method="sampled")
    options = ["--host", "127.0.0.1", "--port", port, "--parallel", 4, "--ctx-size", 4096, "--threads", 1]
    with running_server(
        [program("llama-server"), "--model", save_gguf(lm, tmp_path / "m.gguf"), *options], port
    ) as url:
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
        with pytest.raises(CogbenchError, match="Ollama server has no `top_k`"):
            predict(task, chat(url), top_k=5)
    assert served.values.sum() > served.values[:, 3].sum() > 90
    assert served.provenance["sent"].items() >= {"reasoning_effort": "none", "top_p": 1}.items()
    assert served.provenance["unverified"] == ["top_k", "min_p", "repetition_penalty"]
