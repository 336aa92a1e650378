"""Models that the prefix tree does not suit, against whole forward passes."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cogbench import load_task, predict
from cogbench.engines.hf.fork_model import ForkModel
from cogbench.engines.hf.fork_scorer import ForkScorer
from cogbench.engines.hf.streams import TokenPicker
from cogbench.engines.interface import Prompt, Sampling
from cogbench.engines.queries import Query

from helpers.models import FORKED, brute_force, engine_for, real_lm, tiny_lm

SAMPLE = load_task("cogapp_sample")
PROMPTS = [Prompt(prompt["messages"], str(i), tuple("12345")) for i, prompt in enumerate(SAMPLE.prompts(2))]
PIECES = [[5] * 17, [6, 7] * 9, [8], [9, 10, 11]]


@pytest.fixture(scope="module")
def hybrid():
    return tiny_lm("lfm2", config=FORKED["lfm2"]).model


def tokens_read(model):
    counts = []
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: counts.append(ids[0].numel()))
    return counts


@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4), min_size=1, max_size=6),
    st.lists(st.lists(st.integers(3, 4), min_size=1, max_size=3).map(tuple), min_size=1, max_size=3, unique=True),
    st.sampled_from([8, 1024]),
)
def test_any_prompts_and_answers(hybrid, prompts, paths, tokens_per_pass):
    queries = [Query([token for piece in pieces for token in piece], tuple(paths)) for pieces in prompts]
    model = ForkModel(hybrid, hybrid.device)
    model.tokens_per_pass = tokens_per_pass

    @torch.inference_mode()
    def literal(context, path):
        logprobs = hybrid(torch.tensor([[*context, *path]])).logits[0, len(context) - 1 : -1].log_softmax(1)
        return logprobs[range(len(path)), path].sum().item()

    expected = [[literal(query.context, path) for path in paths] for query in queries]
    assert ForkScorer(model)(queries) == pytest.approx(np.array(expected), abs=1e-4)


def test_shared_beginnings_are_read_once():
    lm = tiny_lm("lfm2", config=FORKED["lfm2"])
    engine = engine_for(lm)
    engine.score(PROMPTS, "Rating:")
    counts = tokens_read(lm.model)
    engine.score(PROMPTS, "Rating:")
    encoded = engine.layout.encode([engine.layout.text(prompt.messages, "Rating: ") for prompt in PROMPTS])
    distinct = len({tuple(tokens[: n + 1]) for tokens in encoded for n in range(len(tokens))})
    assert distinct <= sum(counts) < 1.5 * distinct


@pytest.mark.parametrize("architecture", [*FORKED, "mistral"])
def test_every_token_is_drawn_from_the_logits_of_a_whole_pass(monkeypatch, architecture):
    lm, pick, steps = (
        tiny_lm(architecture, config=FORKED.get(architecture, {"sliding_window": 24})),
        TokenPicker.pick,
        [],
    )

    def watched(picker, logits, groups):
        steps.extend(
            (group[0].request.content + group[0].tokens, row) for group, row in zip(groups, logits, strict=True)
        )
        pick(picker, logits, groups)

    monkeypatch.setattr(TokenPicker, "pick", watched)
    monkeypatch.setattr("cogbench.backends.hf_engine._LONGEST_TREE_REPLY", 3)
    engine = engine_for(lm)
    engine.sampler.batch_size = 3
    replies = engine.sample(PROMPTS[5:8], Sampling(4, temperature=0.3, max_tokens=4))
    assert engine.sampler.name == "forked cache" and all(len(set(of_prompt)) > 1 for of_prompt in replies)
    with torch.inference_mode():
        for tokens, logits in steps:
            assert torch.allclose(logits, lm.model(torch.tensor([tokens])).logits[0, -1], atol=1e-4)


@pytest.mark.parametrize("architecture", ["lfm2", "qwen3_5_text", "bamba"])
def test_bfloat16_keeps_the_forks(architecture):
    lm = tiny_lm(architecture, config=FORKED[architecture], dtype=torch.bfloat16)
    made = predict(SAMPLE, lm, 1)
    assert made.provenance["engine"] == "forked cache"
    assert made.values == pytest.approx(brute_force(lm, SAMPLE)[0], abs=0.03)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("dimensions", [["suddenness"], ["suddenness", "effort"]])
def test_the_check_catches_a_model_that_forgets_its_state(monkeypatch, dtype, dimensions):
    monkeypatch.setattr(ForkModel, "copies", lambda *_: None)
    task = load_task("cogapp_sample")
    task.spec = task.spec.model_copy(update={"dimensions": dict.fromkeys(dimensions)})
    assert predict(task, tiny_lm("lfm2", config=FORKED["lfm2"], dtype=dtype), 1).provenance["engine"] == "loglikelihood"


def test_an_encoder_reads_each_prompt_once():
    lm = real_lm("google/flan-t5-small")
    engine, prompts, rows = engine_for(lm), PROMPTS[:3], []
    engine.score(prompts, "Rating:")
    lm.model.get_encoder().register_forward_hook(lambda _, __, output: rows.append(len(output[0])))
    engine.score(prompts, "Rating:")
    assert sum(rows) == 3
    engine.sample(prompts, Sampling(4, max_tokens=2))
    assert sum(rows) == 6
