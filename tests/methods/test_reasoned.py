"""The reasoned method: traces are closed, and the ratings' probabilities after them are averaged."""

import re
from unittest.mock import DEFAULT, Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from cogbench import CogbenchError, Predictions, load_task, predict, score
from cogbench.engines.hf.generation import TransformersSampler
from cogbench.engines.layout import Layout
from cogbench.engines.token_engine import TokenEngine
from cogbench.engines.traces import closed
from cogbench.methods.reasoned import Reasoned
from cogbench.publishing.row_names import remarks_on
from cogbench.publishing.systems import provenance_of
from cogbench.spec.schema import Settings

from helpers.models import CHANNELS, CHAT, FORKED, after_traces, run_on, tiny_lm, tiny_tokenizer
from helpers.studies import study

RATINGS = list("12345")


@pytest.mark.parametrize(
    ("reply", "kept", "is_finished"),
    [
        ("Reasoning: It was fast.\nRating: 4", "Reasoning: It was fast.\n", True),
        ("It was fast.\n\n**Final Rating:** [4]\nRating: 5", "It was fast.\n\n", True),
        ("It was fast. Rating: 4", "It was fast.\n", True),
        ("## rating:\n4", "", True),
        (" Rating: 4", " ", True),
        ('I must write "Rating: [Score]". So\nRating: 2', 'I must write "Rating: [Score]". So\n', True),
        ("It was frustrating: 3 buses left, and", "It was frustrating: 3 buses left, and\n", False),
    ],
)
def test_prose_is_kept_up_to_its_rating(reply, kept, is_finished):
    assert closed(reply, Layout(), "Rating:", RATINGS) == (kept, is_finished)


def test_a_draft_inside_the_thinking_is_part_of_the_trace():
    layout, thought = Layout(think_end="</think>"), "<think>Rating: 2? No."
    assert closed(f"{thought}</think>\n\nRating: 4", layout, "Rating:", RATINGS) == (f"{thought}</think>\n\n", True)
    assert closed(thought, layout, "Rating:", RATINGS) == (f"{thought}\n</think>\n\n", False)


@given(st.lists(st.sampled_from(["<think>", "</think>", "Rating", ":", " ", "\n", "4", "**", "so"])).map("".join))
def test_a_closed_trace_has_ended_its_thinking_and_holds_no_answer_after_it(reply):
    layout = Layout(think_end="</think>")
    text = closed(reply, layout, "Rating:", RATINGS).text
    assert "</think>" in text
    assert not closed(text, layout, "Rating:", RATINGS).is_finished


@pytest.mark.parametrize(
    ("template", "architecture", "closing"),
    [
        (CHAT, "llama", "\n"),
        (CHAT, "lfm2", "\n"),
        (CHAT + "<think>", "llama", "\n</think>\n\n"),
        (CHANNELS, "llama", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_it_is_the_mean_of_whole_forward_passes_over_the_closed_traces(tmp_path, template, architecture, closing):
    lm = tiny_lm(architecture, tiny_tokenizer(template), FORKED.get(architecture))
    task = study(tmp_path, method="reasoned")
    made, replies = run_on(task, lm, [0], samples=3, max_gen_toks=6)
    traces = [reply.removeprefix("<think>") for reply in replies]
    chances = after_traces(lm, task, [(one.rstrip() if closing == "\n" else one) + closing for one in traces])
    shares = softmax(np.log(chances), axis=1)
    assert made.values[0] == pytest.approx(shares.mean(axis=0), abs=1e-4)
    assert np.ptp(shares, axis=0).max() > 0.005, "the trace must matter for this test to tell"
    first = made.rows.iloc[0]
    assert (first["valid"], first["asked"]) == (pytest.approx(chances.sum(), rel=1e-3), 3)
    assert first["trace_noise"] == pytest.approx(shares.cumsum(axis=1).var(axis=0, ddof=1).sum() / 3, rel=1e-2)
    assert remarks_on(provenance_of(made), task.spec)["notes"][-1] == "100.0% of traces unfinished"


def test_bfloat16_stays_close_to_whole_forward_passes(tmp_path):
    lm, task = tiny_lm(dtype=torch.bfloat16), study(tmp_path, method="reasoned")
    made, replies = run_on(task, lm, [0], max_gen_toks=4)
    chances = after_traces(lm, task, [reply.rstrip() + "\n" for reply in replies])
    assert made.values[0] == pytest.approx(softmax(np.log(chances), axis=1).mean(axis=0), abs=0.03)


def test_the_traces_are_kept_if_memory_runs_out_while_they_are_scored(tmp_path, monkeypatch):
    task, lm = study(tmp_path, method="reasoned"), tiny_lm()
    expected = predict(task, lm, 1, max_gen_toks=2)
    sampler = Mock(side_effect=TransformersSampler.__call__)
    scorer = Mock(wraps=TokenEngine.score, side_effect=[torch.OutOfMemoryError("CUDA out of memory"), DEFAULT])
    monkeypatch.setattr(TransformersSampler, "__call__", lambda *arguments: sampler(*arguments))
    monkeypatch.setattr(TokenEngine, "score", lambda *arguments: scorer(*arguments))
    assert predict(task, lm, 1, max_gen_toks=2).values == pytest.approx(expected.values, abs=1e-5)
    assert (sampler.call_count, scorer.call_count) == (1, 2)


def test_the_advice_for_a_thinking_model_on_a_built_in_profile_task_can_be_followed(tmp_path):
    lm = tiny_lm(tokenizer=tiny_tokenizer(CHAT + "<think>"))
    with pytest.raises(CogbenchError, match="thinks before it answers") as refusal:
        predict("cogapp_sample_demo_traits", lm, 1)
    (tmp_path / "own.yaml").write_text("\n".join(re.findall("`(.+?)`", str(refusal.value))))
    task = load_task(tmp_path / "own.yaml")
    made = predict(task, lm, 1, max_gen_toks=1)
    assert made.per_rater
    assert set(made.rows["asked"]) == {2}
    assert np.isfinite(score(task, made)["cramer"])


def test_a_base_model_has_its_reasoning_opened(tmp_path):
    _, replies = run_on(
        study(tmp_path, method="reasoned"), tiny_lm(tokenizer=tiny_tokenizer(None)), [0], max_gen_toks=3
    )
    assert [reply[:10] for reply in replies] == ["Reasoning:"] * 4


def test_thinking_that_fills_the_context_leaves_room_for_the_rating(tmp_path):
    task = study(tmp_path, method="reasoned", dimensions=["effort"])
    tokenizer = tiny_tokenizer(CHAT + "<think>")
    prompt = len(
        tokenizer.apply_chat_template(next(task.prompts(1))["messages"], add_generation_prompt=True)["input_ids"]
    )
    assert predict(task, tiny_lm(tokenizer=tokenizer, max_length=prompt + 100), 1).values.sum() == pytest.approx(1)
    with pytest.raises(CogbenchError, match="Nothing is cut"):
        predict(task, tiny_lm(tokenizer=tokenizer, max_length=prompt + 40), 1)


@pytest.mark.parametrize("traces", [2, 3, 10])
@pytest.mark.parametrize("sureness", [0.3, 0.01])
def test_cramer_is_unbiased_for_any_number_of_traces(tmp_path, traces, sureness):
    """Each trace has its own distribution, and the raters answer from their mean. So the model is perfect."""
    cells, random = 1500, np.random.default_rng(traces)
    truth = random.dirichlet(np.ones(5), cells)
    ratings = [f"{i},{rater},T{i},{random.choice(5, p=truth[i]) + 1}" for i in range(cells) for rater in range(8)]
    task = study(tmp_path, "\n".join(["id,rater,text,effort", *ratings]), method="reasoned", dimensions=["effort"])
    method = Reasoned(task.spec, Settings())
    drawn = [list(random.dirichlet(own * sureness + 1e-6, traces)) for own in truth]
    made = [method.prediction(mean, own, []) for mean, own in zip(method.combine(drawn), drawn, strict=True)]
    rows, values = task.questionnaire.keys(range(cells)), np.array([one.values for one in made])
    plain = Predictions(task.survey.scale, rows, values, temperature=None)
    corrected = Predictions(
        task.survey.scale, rows.assign(trace_noise=[one.noise for one in made]), values, temperature=None
    )
    assert score(task, corrected)["cramer"] == pytest.approx(0, abs=0.025)
    assert score(task, plain)["cramer"] > 0.4 / traces


def test_the_correction_survives_a_file_and_a_table(tmp_path):
    task = load_task("cogapp_sample_reasoned")
    made = predict(task, tiny_lm(), samples=2, max_gen_toks=2)
    made.save(tmp_path / "run.parquet")
    made.to_frame().to_csv(tmp_path / "run.csv", index=False)
    cramers = [score(task, run)["cramer"] for run in (made, tmp_path / "run.parquet", tmp_path / "run.csv")]
    assert cramers == pytest.approx([cramers[0]] * 3)
    without = score(task, made.to_frame().drop(columns="trace_noise"))["cramer"]
    assert without - cramers[0] == pytest.approx(made.rows["trace_noise"].mean())
