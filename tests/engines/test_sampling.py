"""Sampling on transformers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from cogbench import load_task, predict
from cogbench.engines import progress
from cogbench.engines.interface import Prompt, Sampling

from helpers.models import CHAT, SMOL, biased_lm, engine_for, real_lm, run_on, tiny_lm, tiny_tokenizer
from helpers.studies import study

PROMPTS = [Prompt(prompt["messages"], str(i)) for i, prompt in enumerate(load_task("cogapp_sample").prompts(2))]
WEIGHTS = {"1": 1, "2": 2, "3": 4, "4": 8, "5": 1}
SHARES = np.array(list(WEIGHTS.values())) / 16


@pytest.mark.parametrize(("architecture", "config"), [("llama", {}), ("mistral", {"sliding_window": 24})])
@pytest.mark.parametrize("settings", [{"temperature": 0.3}, {"top_k": 3, "repetition_penalty": 1.5}, {"top_p": 0.2}])
def test_the_tree_writes_the_same_replies_as_generate(monkeypatch, architecture, config, settings):
    lm, sampling = tiny_lm(architecture, config=config), Sampling(replies=6, max_tokens=8, **settings)
    # A repeated prompt shares a leaf, and keeps samples of its own.
    prompts = [*PROMPTS[5:9], replace(PROMPTS[5], label="again")]
    tree = engine_for(lm)
    on_tree = tree.sample(prompts, sampling)
    monkeypatch.setattr("cogbench.backends.hf_engine._has_wrapping_adapter", lambda _: True)
    plain = engine_for(lm)
    assert on_tree == plain.sample(prompts, sampling)
    assert [engine.sampler.name for engine in (tree, plain)] == ["prefix tree", "generate"]
    assert on_tree[0] != on_tree[-1]


def test_temperature_zero_is_transformers_greedy_reply():
    lm = tiny_lm()
    inputs = lm.tokenizer.apply_chat_template(PROMPTS[0].messages, add_generation_prompt=True, return_tensors="pt")
    greedy = lm.model.generate(**inputs, max_new_tokens=9, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    assert engine_for(lm).sample(PROMPTS[:1], Sampling(3, temperature=0, max_tokens=9)) == [
        [lm.tokenizer.decode(greedy)] * 3
    ]


def test_prompts_and_equal_partial_replies_are_read_once():
    lm, tokens_read = biased_lm({"4": 1}), []
    engine = engine_for(lm)
    engine.sample(PROMPTS, Sampling(2, max_tokens=1))
    lm.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens_read.append(ids[0].numel()))
    engine.sample(PROMPTS, Sampling(30, max_tokens=5))
    encoded = engine.layout.encode([engine.layout.text(prompt.messages) for prompt in PROMPTS])
    prefixes = {tuple(tokens[: n + 1]) for tokens in encoded for n in range(len(tokens))}
    assert sum(tokens_read) == len(prefixes) + 4 * len(PROMPTS)


def test_a_seed_gives_the_same_result_in_any_batch():
    task, lm = load_task("cogapp_sample_avgconf"), tiny_lm()
    together = predict(task, lm, 2, seed=7, samples=5)
    apart = [run_on(task, lm, [situation], seed=7, samples=5)[0].values for situation in (0, 1)]
    assert (np.vstack(apart) == together.values).all()
    assert (predict(task, lm, 2, seed=8, samples=5).values != together.values).any()


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
@pytest.mark.parametrize("temperature", [1, 0.5])
def test_the_models_own_generation_config_is_ignored(architecture, temperature):
    letters = {chr(code): 1 + code % 3 for code in range(40, 120)}
    lm = biased_lm(letters, architecture=architecture)
    lm.model.generation_config.update(do_sample=True, top_k=1, top_p=0.1, temperature=0.1, repetition_penalty=3.0)
    short = Prompt([{"role": "user", "content": "Hi"}], "short")
    counts = Counter(engine_for(lm).sample([short], Sampling(4000, temperature=temperature, max_tokens=1))[0])
    expected = np.array(list(letters.values())) ** (1 / temperature)
    assert len(counts) > 50
    assert chisquare([counts[letter] for letter in letters], 4000 * expected / expected.sum()).pvalue > 0.001


def test_with_the_opening_fixed_samples_converge_on_the_exact_distribution(tmp_path):
    lm = real_lm(SMOL)
    exact = predict(study(tmp_path), lm, 1).values
    counts = predict(study(tmp_path, method="sampled"), lm, 1, samples=3000, prefill=True, max_gen_toks=2).values
    for observed, expected in zip(counts, exact, strict=True):
        assert observed.sum() > 1000
        assert chisquare(observed, expected * observed.sum()).pvalue > 0.001


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_constrained_replies_follow_known_preferences(tmp_path, architecture):
    lm = biased_lm(WEIGHTS | {"0": 1}, architecture=architecture)
    (tmp_path / "short.j2").write_text("{{ text }} {{ dimension.name }} {{ method }}")

    def mean_of(method):
        return predict(study(tmp_path, method=method, template="short.j2"), lm, 1, samples=300).values.mean(axis=0)

    assert mean_of("avgconf") == pytest.approx(SHARES, abs=0.06)
    # Rankings drawn in proportion to the weights follow the Bradley-Terry model with those weights.
    assert mean_of("pairrank") == pytest.approx(SHARES, abs=0.06)


def test_verbalized_shares_are_the_models_own_numbers():
    _, replies = run_on(load_task("cogapp_sample_verbalized"), biased_lm({"4": 1e4, "%": 1}), [0], temperature=0)
    assert set(replies) == {"Shares: 1: 44%, 2: 44%, 3: 44%, 4: 44%, 5: 44%"}


@pytest.mark.parametrize("method", ["avgconf", "pairrank", "verbalized"])
@pytest.mark.parametrize("name", [SMOL, "google/flan-t5-small"])
def test_small_real_models_give_valid_constrained_replies(tmp_path, method, name):
    task = study(tmp_path, method=method, scale={"min": 1, "max": 10 if method == "pairrank" else 5})
    assert task.score(predict(task, real_lm(name), 1, samples=3))["valid_rate"] == 1


@pytest.mark.parametrize(("closes", "valid"), [(True, 2), (False, 0)])
def test_a_thinking_model_is_read_after_its_reasoning(closes, valid):
    script = ["2", "[/THINK]", "4", "<|end|>"] if closes else ["2", "<|end|>"]
    tokenizer = tiny_tokenizer(CHAT + "[THINK]", extra_tokens=["[THINK]", "[/THINK]"])
    lm = tiny_lm(tokenizer=tokenizer, enable_thinking=True, think_end_token="[/THINK]")
    following = dict(
        zip(*(tokenizer.convert_tokens_to_ids(part) for part in (["[THINK]", *script], script)), strict=False)
    )

    # Without its layers, the model sees only the last token.
    with torch.no_grad():
        for layer in lm.model.model.layers:
            layer.self_attn.o_proj.weight.zero_()
            layer.mlp.down_proj.weight.zero_()
        for token, after in following.items():
            lm.model.lm_head.weight[after] = 20 * lm.model.get_input_embeddings().weight[token]
    predictions = predict("cogapp_sample_demo_traits_sampled", lm, 1, samples=2)
    assert predictions.values[0].tolist() == [0, 0, 0, valid, 0]
    assert predictions.provenance["thinking"]


def test_the_self_check_leaves_the_progress_bar_to_the_replies():
    engine, shares = engine_for(tiny_lm()), []
    with progress.part(1, shares.append):
        engine.sampler._sharing_for(engine._requests(PROMPTS[:2], Sampling(replies=2, max_tokens=4)))
        assert shares
        assert sum(shares) == 0
