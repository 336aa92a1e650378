"""The exact method on transformers, against a whole forward pass for each whole string."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lm_eval.api.model import LM

from cogbench import CogbenchError, load_task, predict
from cogbench.engines.hf.prefix_tree import PrefixTree
from cogbench.engines.hf.sparse_attention import sparse_attention
from cogbench.engines.hf.tree_model import TreeModel
from cogbench.internals.transformers import plain_norms

from helpers.models import FORKED, SMOL, biased_lm, brute_force, real_lm, run_on, tiny_lm, tiny_tokenizer
from helpers.studies import CSV, study

SAMPLE = load_task("cogapp_sample")
MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 24}
HYBRID = {"layer_types": ["conv", "full_attention"]}


def assert_literal(lm, task=SAMPLE, limit=2, engine="prefix tree"):
    predictions = predict(task, lm, limit)
    probabilities, mass = brute_force(lm, task, limit)
    assert predictions.values == pytest.approx(probabilities, abs=1e-4)
    assert predictions.rows["valid"].to_numpy() == pytest.approx(mass, rel=1e-3)
    assert predictions.provenance["engine"] == engine
    return predictions


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8))
def test_the_tree_holds_each_prefix_once_and_shows_a_node_its_own_prefix(sequences):
    tree = PrefixTree(sequences)
    assert len(tree) == len({tuple(sequence[: n + 1]) for sequence in sequences for n in range(len(sequence))})
    for sequence, visible in zip(sequences, tree.visible(tree.tails[:, 0], np.arange(len(tree))), strict=True):
        assert tree.tokens[visible].tolist() == sequence
        assert tree.depths[visible].tolist() == list(range(len(sequence)))


@pytest.mark.parametrize(
    ("architecture", "config", "engine"),
    [
        ("llama", {}, "prefix tree"),
        ("llama", {"attn_implementation": "eager"}, "prefix tree"),
        ("qwen2", {}, "prefix tree"),
        ("qwen3", {}, "prefix tree"),
        ("qwen3_moe", {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 16}, "prefix tree"),
        ("gpt_oss", MIXED | {"num_local_experts": 2, "num_experts_per_tok": 2}, "prefix tree"),
        ("mistral", {"sliding_window": 24}, "prefix tree"),
        ("gemma2", MIXED | {"final_logit_softcapping": 2.0}, "prefix tree"),
        ("gemma3_text", MIXED, "prefix tree"),
        *((name, config, "forked cache") for name, config in FORKED.items()),
        # transformers starts its scan afresh for more than one token, and the self-check notices.
        ("mamba", {}, "loglikelihood"),
    ],
)
def test_architectures(architecture, config, engine):
    predictions = assert_literal(tiny_lm(architecture, config=config), engine=engine)
    assert np.ptp(predictions.values, axis=0).max() > 1e-3, "the model must heed its context for this test to tell"


@pytest.mark.parametrize(
    ("name", "engine", "layout"),
    [
        (SMOL, "prefix tree", "chat template"),
        ("openai-community/gpt2", "prefix tree", "plain text"),
        ("google/flan-t5-small", "shared encoding", "plain text, to the encoder"),
    ],
)
def test_real_models_on_a_scale_with_1_and_10(tmp_path, name, engine, layout):
    task = study(tmp_path, scale={"min": 1, "max": 10})
    provenance = assert_literal(real_lm(name), task, limit=1, engine=engine).provenance
    assert provenance["layout"] == layout
    assert len(provenance["revision"]) == 40


@pytest.mark.parametrize("extra_tokens", [[], [": 1", ": 3"], [" 1", " 10"]], ids=["digits", "join", "whole"])
@pytest.mark.parametrize("scale", [{"min": 0, "max": 10}, {"min": -2, "max": 5}])
def test_any_split_of_the_answers(tmp_path, extra_tokens, scale):
    assert_literal(tiny_lm(tokenizer=tiny_tokenizer(extra_tokens=extra_tokens)), study(tmp_path, scale=scale))


def test_1_does_not_absorb_10(tmp_path):
    lm = biased_lm({" ": 1, "1": 2, "0": 1})
    (zero, one, *_, ten), _ = predict(study(tmp_path, scale={"min": 0, "max": 10}), lm, 1).values
    assert (zero, one, ten) == pytest.approx((1 / 3, 2 / 3 * 3 / 4, 2 / 3 * 1 / 4), abs=1e-4)


def test_profiles_and_long_texts(tmp_path):
    assert_literal(tiny_lm(), load_task("cogapp_sample_demo_traits"), limit=1)
    assert_literal(tiny_lm(), study(tmp_path, CSV.replace("NA", "It went on and on. " * 100)))


@given(st.integers(1, 70), st.integers(0, 40), st.sampled_from([1, 3]), st.floats(0.02, 1), st.integers(0, 99))
def test_sparse_attention_equals_dense_under_any_mask(queries, earlier, group, density, seed):
    torch.manual_seed(seed)
    query, (key, value) = torch.randn(1, 2 * group, queries, 4), torch.randn(2, 1, 2, earlier + queries, 4)
    visible = (torch.rand(queries, earlier + queries) < density) | torch.eye(earlier + queries, dtype=bool)[earlier:]
    mask = torch.where(visible, 0, torch.finfo().min)[None, None]
    dense = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=0.3, enable_gqa=True)
    assert torch.allclose(
        sparse_attention(None, query, key, value, mask, scaling=0.3)[0], dense.transpose(1, 2), atol=1e-5
    )


def test_the_check_catches_a_model_that_the_tree_gets_wrong(monkeypatch, caplog):
    monkeypatch.setattr("cogbench.backends.hf_engine.suits_tree", lambda _: True)
    assert_literal(tiny_lm("lfm2", config=HYBRID), engine="forked cache")
    monkeypatch.setattr(TreeModel, "_masks", lambda self, visible, *_: self._additive(visible))
    assert_literal(tiny_lm("mistral", config={"sliding_window": 24}), engine="forked cache")
    assert "disagrees with plain loglikelihood" in caplog.text


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_batch_size_and_order_do_not_matter(architecture):
    expected = predict(SAMPLE, tiny_lm(architecture, batch_size=1), 4).values
    lm = tiny_lm(architecture, batch_size=64)
    for situations in ([3, 1], [2, 0]):
        own = expected.reshape(4, -1, 5)[sorted(situations)].reshape(-1, 5)
        assert run_on(SAMPLE, lm, situations)[0].values == pytest.approx(own, abs=1e-5)


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_answer_logits_are_float32_under_bfloat16_weights(architecture):
    lm = tiny_lm(architecture, dtype=torch.bfloat16)
    head = lm.model.get_output_embeddings()
    # Near 200, bfloat16 has only whole numbers. Adding 200 to every logit should change nothing.
    expected = predict(SAMPLE, lm, 1).values
    head.bias = torch.nn.Parameter(torch.full((head.out_features,), 200, dtype=torch.bfloat16))
    assert predict(SAMPLE, lm, 1).values == pytest.approx(expected, abs=1e-4)


def test_bfloat16_gives_nearly_the_same_scores():
    half, full = (predict(SAMPLE, tiny_lm(dtype=dtype)) for dtype in (torch.bfloat16, torch.float32))
    assert half.provenance["engine"] == "prefix tree"
    assert SAMPLE.score(half)["wasserstein"] == pytest.approx(SAMPLE.score(full)["wasserstein"], abs=0.005)


@pytest.mark.gpu
@pytest.mark.parametrize(("architecture", "config"), [("llama", {}), ("gemma3_text", MIXED)])
def test_cuda(architecture, config):
    lm = tiny_lm(architecture, config=config, device="cuda")
    assert bool(plain_norms(lm.model)) == (architecture == "llama"), "Gemma's norms add 1 to their weights"
    assert_literal(lm)
    assert predict("cogapp_sample_pairrank", lm, 1).rows["valid"].min() == 30


@pytest.mark.parametrize("value", [torch.nan, -torch.inf])
@pytest.mark.parametrize("task", ["cogapp_sample", "cogapp_sample_sampled"])
def test_broken_logits_name_the_cell(value, task):
    lm = biased_lm({})
    lm.model.get_output_embeddings().bias.fill_(value)
    with pytest.raises(CogbenchError, match=r"NaN or infinite for situation 's01', dimension '\w+'"):
        predict(task, lm, 1)


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_a_prompt_beyond_the_context_is_refused_before_any_work(tmp_path, method):
    lm = tiny_lm(max_length=400)
    lm.model.register_forward_pre_hook(lambda *_: pytest.fail("the model ran"))
    with pytest.raises(CogbenchError, match=r"situation '008'.* needs [\d,]+ tokens .* context is 400"):
        predict(study(tmp_path, CSV.replace("NA", "It went on. " * 100), method=method), lm)


def test_a_back_end_that_only_has_loglikelihood(tmp_path):
    inner = tiny_lm()

    class Wrapped(LM):
        loglikelihood, generate_until = staticmethod(inner.loglikelihood), staticmethod(inner.generate_until)
        apply_chat_template, loglikelihood_rolling = staticmethod(inner.apply_chat_template), None

    assert predict(SAMPLE, Wrapped(), 1).values == pytest.approx(brute_force(inner, SAMPLE)[0], abs=1e-4)
    assert predict(study(tmp_path, method="sampled"), Wrapped(), 1, samples=2, max_gen_toks=2).rows["asked"].min() >= 2
    with pytest.raises(CogbenchError, match=r'"1" from the start of "10".* study_sampled'):
        predict(study(tmp_path, scale={"min": 1, "max": 10}), Wrapped())


def test_long_prompts_are_checked_one_at_a_time(monkeypatch):
    monkeypatch.setattr("cogbench.backends.hf_engine._TOKENS_PER_DEFAULT_BATCH", 100)
    lm, batches = tiny_lm(), []
    with lm.model.get_output_embeddings().register_forward_pre_hook(lambda _, states: batches.append(len(states[0]))):
        assert_literal(lm)
    assert set(batches) == {1}
