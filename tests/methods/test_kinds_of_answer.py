"""Every method on choices, sliders and yes/no questions, and on a task that mixes them."""

from dataclasses import replace

import numpy as np
import pytest
from lm_eval import simple_evaluate
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager

from cogbench import CogbenchError, predict
from cogbench.engines.interface import Engine, Sampler
from cogbench.engines.layout import Layout
from cogbench.engines.queries import without_longer_answers
from cogbench.methods import METHODS
from cogbench.spec.schema import Settings

from helpers.models import FORKED, brute_force, engine_for, tiny_lm
from helpers.studies import KINDS, mixed_study, mixed_table

ALIKE = ["sad", "sadness", "sadness and fear", "shame", "no", "no emotion", "joy", "喜び"]


@pytest.fixture
def task(tmp_path):
    dimensions = KINDS | {"emotion": KINDS["emotion"] | {"choices": ALIKE}}
    return mixed_study(tmp_path, mixed_table(2), dimensions)


@pytest.mark.parametrize(
    ("architecture", "engine"), [("llama", "prefix tree"), ("lfm2", "forked cache"), ("mamba", "loglikelihood")]
)
def test_options_that_start_alike_get_the_probabilities_of_whole_strings(task, architecture, engine):
    lm = tiny_lm(architecture, config=FORKED.get(architecture))
    made, (probabilities, mass) = predict(task, lm, 1), brute_force(lm, task)
    assert made.values == pytest.approx(probabilities, rel=2e-3, abs=0)
    assert made.rows["valid"].to_numpy() == pytest.approx(mass, rel=2e-3)
    assert made.provenance["engine"] == engine


def test_a_chain_of_longer_answers_is_taken_away_once():
    own = without_longer_answers(np.log([[0.6, 0.3, 0.1, 0.2, 0.3]]), [(1,), (1, 2), (1, 2, 3), (1, 4, 5), (2,)])
    assert np.exp(own[0]) == pytest.approx([0.1, 0.2, 0.1, 0.2, 0.3])


def test_questions_with_different_options_read_their_text_once(tmp_path):
    lm, tokens = tiny_lm(), []
    lm.model.get_input_embeddings().register_forward_hook(lambda _, given, __: tokens.append(given[0].numel()))
    engine, read = engine_for(lm), []
    for words in (1, 101):
        task = mixed_study(tmp_path, mixed_table(1).assign(text="rate" + " the" * words))
        method, questions = METHODS["exact"](task.spec, Settings()).on(engine), list(task.questionnaire.about(0))
        method.predict(questions)  # The first call is checked against the plain path.
        tokens.clear()
        method.predict(questions)
        read.append(sum(tokens))
    assert read[1] - read[0] == 100


def test_a_back_end_without_a_tokenizer_names_the_options_that_it_cannot_tell_apart(tmp_path):
    inner = tiny_lm()

    class Wrapped(LM):
        loglikelihood, apply_chat_template = staticmethod(inner.loglikelihood), staticmethod(inner.apply_chat_template)
        generate_until = loglikelihood_rolling = None

    task = mixed_study(tmp_path, dimensions=["blame", "intensity"])
    assert predict(task, Wrapped(), 1).values == pytest.approx(brute_force(inner, task)[0], abs=1e-4)
    with pytest.raises(CogbenchError, match=r'"sad" from the start of "sadness". Run study_sampled'):
        predict(mixed_study(tmp_path), Wrapped())


@pytest.mark.parametrize("method", ["avgconf", "pairrank", "verbalized", "reasoned"])
def test_the_other_methods_take_every_kind(tmp_path, method):
    task = mixed_study(tmp_path, mixed_table(1), ["emotion", "blame", "intensity"], method=method)
    made = predict(task, tiny_lm(), samples=2, **({"max_gen_toks": 2} if method == "reasoned" else {}))
    assert made.values.sum(axis=1) == pytest.approx(1)
    assert not made.values[~task.survey.offered].any()
    assert task.score(made)["failed_cells"] == 0


def test_free_replies_are_drawn_together_and_read_on_their_own_options(task):
    replies = {
        "sudden": ["Answer: 7", "Answer: 8", "Answer: Yes"],
        "emotion": ["Answer: sadness", "**No emotion**", 'Answer: "sad".', "Answer: sad or shame", "Answer: 2", "喜び"],
        "intensity": ["Answer: 5", "Answer: 7", "Answer: 85"],
        "fair": ["Rating: 1"],
        "blame": ["Answer: No", "Answer: no emotion"],
    }
    calls = []

    class Scripted(Sampler):
        def __call__(self, requests, sampling):
            calls.append(len(requests))
            return [replies[request.label.split("'")[3]] for request in requests]

    class OnlySamples(Engine):
        score = None

    method = METHODS["sampled"](task.spec, Settings(temperature=0)).on(OnlySamples(layout=Layout(), sampler=Scripted()))
    method.engine.in_effect = lambda sampling: replace(sampling, opening="", max_tokens=9)
    made = method.predict(list(task.questionnaire.about(0)))
    assert [np.flatnonzero(one.values).tolist() for one in made] == [[6], [0, 1, 5, 7], [4], [0], [0]]
    assert ([one.valid for one in made], calls) == ([1, 4, 1, 1, 1], [5])


def test_free_replies_have_room_for_a_long_option_and_refuse_options_that_read_alike(tmp_path):
    def sampled(*choices):
        table, dimensions = mixed_table(1).assign(q="C"), {"q": {"statement": "Which?", "choices": ["C", *choices]}}
        return predict(mixed_study(tmp_path, table, dimensions, method="sampled"), tiny_lm(), samples=2, temperature=0)

    assert sampled("é" * 20).provenance["max_gen_toks"] == 56
    with pytest.raises(CogbenchError, match="the option 'C#' of q cannot be told from another"):
        sampled("C#")


def test_the_noise_of_traces_is_subtracted_from_brier(tmp_path):
    task = mixed_study(tmp_path, mixed_table(1), ["emotion"], method="reasoned")
    traces = list(np.random.default_rng(0).dirichlet(np.ones(4), 3))
    made = METHODS["reasoned"](task.spec, Settings()).prediction(np.mean(traces, axis=0), traces, [])
    over_pairs = np.mean([one @ other for one in traces for other in traces if one is not other])
    assert made.values @ made.values / 2 - made.noise == pytest.approx(over_pairs / 2)


def test_lm_eval_shows_each_scales_metrics(tmp_path):
    task = mixed_study(tmp_path, mixed_table(3))
    manager = TaskManager(include_path=str(tmp_path), include_defaults=False)
    shown = simple_evaluate(tiny_lm(), tasks=["study"], task_manager=manager)["results"]["study"]
    scores = task.score(predict(task, tiny_lm()))
    for name in ("skill", "brier", "cramer_1to7", "cramer_0to100_5bins", "wasserstein_0to1"):
        assert shown[f"{name},none"] == pytest.approx(scores[name])
    assert "cramer,none" not in shown
