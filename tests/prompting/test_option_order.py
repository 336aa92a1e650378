"""`option_order` changes the prompts, and the Predictions stay in the task's own order."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lm_eval.api.model import LM
from lm_eval.models.openai_completions import LocalChatCompletion

from cogbench import CogbenchError, load_task, predict
from cogbench.methods import METHODS
from cogbench.prompting.reordering import DECLARATION
from cogbench.publishing.systems import provenance_of
from cogbench.spec.groups import task_paths
from cogbench.survey import Answers, Scale

from helpers import mock_servers
from helpers.models import tiny_lm
from helpers.studies import AGREEMENT, KINDS, loopback, mixed_study, mixed_table, study

BINS = ["0 to under 20", "20 to under 40", "40 to under 60", "60 to under 80", "80 to 100"]
EMOTIONS = {"sad": "grief", "sadness": "gloom", "shame": "shame", "joy": "joy"}
DIMENSIONS = KINDS | {"emotion": KINDS["emotion"] | {"choices": EMOTIONS}}
# What the scripted model knows: each statement's answers, from less to more.
MEANINGS = {
    "It was sudden.": AGREEMENT,
    "It was fair.": AGREEMENT,
    "Which emotion?": list(EMOTIONS.values()),
    "How intense?": BINS,
    "Is someone to blame?": ["No", "Yes"],
}
SOME = {"emotion": ["shame", "grief", "joy", "gloom"], "fair": "reversed"}


class Reader(LM):
    """Has an opinion on each question, and finds out from the prompt alone how to say it."""

    loglikelihood_rolling = None

    def chances(self, prompt):
        """By the answer's spelling, in the order in which the prompt shows them."""
        if anchors := re.search(r"1 means '(Not at all|Extremely)'", prompt):
            meanings = ["Not at all", "a little", "somewhat", "much", "Extremely"]
            shown = dict(zip("12345", meanings if anchors[1] == "Not at all" else meanings[::-1], strict=True))
        else:
            meanings = next(own for statement, own in MEANINGS.items() if statement in prompt)
            shown = dict(
                re.findall(r"""(\d) (?:for|means) ['"](.*?)['"]""", prompt.partition("Each rating")[2] or prompt)
            )
            shown = shown or {word: word for word in sorted(meanings, key=prompt.rfind)}
        weights = dict(zip(meanings, opinion(len(meanings)), strict=True))
        return {spelling: weights[meaning] for spelling, meaning in shown.items()}

    def loglikelihood(self, requests):
        return [(np.log(self.chances(one.args[0])[one.args[1].strip()]), False) for one in requests]

    def generate_until(self, requests):
        return [self.reply(one.args[0]) for one in requests]

    def reply(self, prompt):
        chances = self.chances(prompt)
        ranked = sorted(chances, key=chances.get, reverse=True)
        if prompt.endswith("Shares:"):
            return " " + ", ".join(f"{answer}: {100 * chance:.3f}%" for answer, chance in chances.items())
        if prompt.endswith("Ranking:"):
            return " " + " > ".join(ranked)
        if prompt.endswith("Reasoning:"):
            return f" It is clear.\nAnswer: {ranked[0]}"
        return f" {ranked[0]}" + ", Confidence: 0.5" * ("Confidence" in prompt)


class LastOption(Reader):
    def chances(self, prompt):
        *others, last = super().chances(prompt)
        return dict.fromkeys(others, 1e-9) | {last: 1 - 1e-8}


def opinion(size):
    """No other order of the options gives the same."""
    weights = np.roll(0.5 ** np.arange(size), 1 if size > 2 else 0)
    return weights / weights.sum()


def kinds(folder, **keys):
    return mixed_study(folder, mixed_table(2), DIMENSIONS, generation_kwargs={"samples": 4}, **keys)


@pytest.mark.parametrize("method", METHODS)
def test_a_model_that_reads_the_options_predicts_the_same_in_any_order(tmp_path, method):
    plain = predict(task := kinds(tmp_path, method=method), Reader())
    sizes = dict(zip(task.survey.dimension_names, task.survey.offered.sum(axis=1), strict=True))
    assert plain.values.argmax(axis=1).tolist() == [opinion(sizes[name]).argmax() for name in plain.rows["dimension"]]
    for order in ("reversed", SOME):
        other = predict(kinds(tmp_path, method=method, option_order=order), Reader())
        assert other.values == pytest.approx(plain.values)
        assert other.provenance["prompts_sha256"] != plain.provenance["prompts_sha256"]
        assert other.dimensions == plain.dimensions


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"template": "anchored.j2"},
        {"template": "neutral.j2"},
        {"template": "reworded1.j2", "profile": "rater", "columns": {"profile": ["rater"]}},
    ],
)
def test_reading_the_anchors_scores_the_same_reversed_and_the_last_option_does_not(tmp_path, keys):
    class ReadsAnyWording(Reader):
        def chances(self, prompt):
            return super().chances(re.sub(r"from 1 \(", "1 means ", prompt))

    keys = keys | {"columns": {"id": "id", "text": "text", "rater": "rater"} | keys.get("columns", {})}
    tasks = study(tmp_path, **keys), study(tmp_path, name="turned", option_order="reversed", **keys)
    plain, turned = (task.score(predict(task, ReadsAnyWording()))["cramer"] for task in tasks)
    assert turned == pytest.approx(plain)
    if not keys.get("profile"):
        runs = [predict(task, LastOption()) for task in tasks]
        assert [set(run.values.argmax(axis=1)) for run in runs] == [{4}, {0}]
        assert tasks[0].score(runs[0])["cramer"] > tasks[0].score(runs[1])["cramer"] + 0.5


def test_on_a_real_engine_it_is_the_task_with_its_anchors_swapped_by_hand(tmp_path):
    """On 0 to 10, where "1" is the start of "10"."""
    lm, scale = tiny_lm(), {"min": 0, "max": 10}
    turned = predict(study(tmp_path, scale=scale, option_order="reversed"), lm, 1)
    by_hand = predict(study(tmp_path, scale=scale | {"low": "Extremely", "high": "Not at all"}), lm, 1)
    assert turned.provenance["prompts_sha256"] == by_hand.provenance["prompts_sha256"]
    assert turned.values == pytest.approx(by_hand.values[:, ::-1], rel=1e-4)
    assert (provenance_of(turned).option_order, provenance_of(by_hand).option_order) == ("reversed", None)


def test_stored_work_is_not_taken_for_another_order(tmp_path):
    """The prompts are equal, so only the order tells the two apart."""
    by_hand = {"scale": {"min": 1, "max": 5, "low": "Extremely", "high": "Not at all"}}
    runs = [
        predict(study(tmp_path, **keys), Reader(), cache=tmp_path / "kept")
        for keys in (by_hand, {"option_order": "reversed"})
    ]
    assert runs[0].values == pytest.approx(runs[1].values[:, ::-1])


@pytest.mark.parametrize("method", ["exact", "reasoned"])
def test_a_chat_server_that_keeps_its_numbers_is_turned_round(tmp_path, method):
    class Api(mock_servers.OpenAiLogprobs):
        pass

    with loopback(Api) as address:
        lm = LocalChatCompletion(base_url=address, model="m")
        turned = predict(study(tmp_path, method=method, option_order="reversed"), lm, 1)
    assert turned.values[0] == pytest.approx([Api.tokens[-1][rating] / 0.9 for rating in "54321"])


def test_what_each_kind_of_question_shows(tmp_path):
    task = kinds(tmp_path, option_order="reversed")
    shown = {name: task.questionnaire.wording(0, number) for number, name in enumerate(task.survey.dimension_names)}
    assert "1 means 'Strongly agree', 2 means 'Agree'" in shown["sudden"]
    assert "options: joy; shame; gloom; grief." in shown["emotion"]
    assert "from 100 to 0, where 100 means 'Extremely' and 0 means 'Not at all'" in shown["intensity"]
    assert '1 for "80 to 100"' in shown["intensity"]
    assert '"Answer: No" or "Answer: Yes"' in shown["blame"]


@given(st.integers(2, 11).flatmap(lambda size: st.permutations(range(size))), st.integers(-5, 1))
def test_the_number_at_each_place_spells_the_point_that_is_shown_there(order, low):
    answers = Answers(Scale(low, low + len(order) - 1), order=tuple(order))
    assert [int(answers.spellings[point]) for point in order] == list(answers.scale.ratings)


QUESTION = "{{ text }} {{ statement }} {{ answer_format }} "
ENDS = "{{ scale.low }} means '{{ dimension.low }}'"


@pytest.mark.parametrize(
    ("template", "keys", "message"),
    [
        (QUESTION + "1 is not at all, and 5 is extremely.", {}, "the same prompt with and without"),
        (QUESTION + "1 is not at all." + DECLARATION, {}, "the same prompt with and without"),
        (QUESTION + ENDS + " Mehr ist mehr.", {}, "may say that in words of its own"),
        ('{% extends "zhou2025.j2" %}{% block system_scale %}5 is most.{% endblock %}', {}, "words of its own"),
        (QUESTION + "{{ dimension.low }}", {"template": "hofmann2021.j2"}, "the same prompt"),
        ("{{ text }} " + ENDS + DECLARATION, {}, r"never shows \{\{ statement"),
        (None, {"dimensions": {"effort": {"statement": "How hard? (1 = easy, 5 = hard)"}}}, "what the numbers mean"),
        (None, {"dimensions": {"effort": {"statement": "From not at all, 1, upwards?"}}}, "what the numbers mean"),
        (None, {"dimensions": {"effort": {"statement": "Higher numbers are harder."}}}, "what the numbers mean"),
        (None, {"scale": {"min": 1, "max": 5, "labels": ["Never", "2", "3", "4", "Always"]}}, "its own number"),
        (None, {"scale": {"min": 1, "max": 5, "high": "5 - Always"}}, "its own number"),
        (None, {"option_order": "shuffled"}, "write `reversed` or"),
        (None, {"option_order": {"efort": "reversed"}}, "Did you mean 'effort'"),
        (None, {"option_order": {"effort": [5, 4, 3, 2, 1]}}, "can only be `reversed`"),
    ],
)
def test_what_would_contradict_the_order_is_refused(tmp_path, template, keys, message):
    (tmp_path / "own.j2").write_text(template or "")
    keys = {"option_order": "reversed", **({"template": "own.j2"} if template else {})} | keys
    with pytest.raises(CogbenchError, match=message):
        next(study(tmp_path, **keys).prompts())


def test_a_list_of_choices_must_be_another_order_of_them_all(tmp_path):
    for order, message in (["joy", "joy"], "each of its options once"), (list(EMOTIONS.values()), "this order already"):
        with pytest.raises(CogbenchError, match=message):
            kinds(tmp_path, option_order={"emotion": order})


def test_a_declared_template_and_an_innocent_number_pass(tmp_path):
    (tmp_path / "own.j2").write_text(f"{DECLARATION}\n{QUESTION}{ENDS}")
    dimensions = {"effort": {"statement": "It took over 5 minutes."}}
    task = study(tmp_path, template="own.j2", option_order="reversed", dimensions=dimensions)
    assert task.questionnaire.wording(0, 0).endswith("1 means 'Extremely'")


@pytest.mark.corpora
def test_the_group_asks_each_corpus_in_five_ways():
    tasks = [load_task(path) for path in task_paths("cogapp_robustness")]
    assert [task.name.split("_")[1] for task in tasks] == ["envent"] * 5 + ["fge"] * 5
    changes = [(task.spec.template, task.spec.option_order) for task in tasks]
    assert changes[:5] == changes[5:]
    prompts = [task.questionnaire.wording(0, 0) for task in tasks[5:]]
    assert len(set(prompts)) == 5
    assert prompts[1] == re.sub(
        "Not at all|Extremely", lambda end: "Extremely" if " " in end[0] else "Not at all", prompts[0]
    )
