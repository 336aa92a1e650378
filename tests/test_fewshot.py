"""Few-shot and history tasks: what their prompts show, what they never show, and what their runs record."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

from cogbench import CogbenchError, calibrate, list_tasks, load_task, predict
from cogbench.engines.prefixes import shared_length
from cogbench.methods import METHODS
from cogbench.publishing.bundles import board_of, builtin_task, task_identity, verify
from cogbench.publishing.ranking import leaderboard
from cogbench.publishing.systems import track_of
from cogbench.resources import PROMPTS, TASK_CONFIGS
from cogbench.spec.schema import Settings
from cogbench.tables.values import text_key

from helpers.models import brute_force, tiny_lm
from helpers.studies import mixed_study, mixed_table, noisy_run, study, write_study

TEXTS = ["My dog died.", "I won a prize.", "my  DOG died!", "I won the race.", "Our old dog ran away.", "It rained."]
WAYS = [{"num_fewshot": 3}, {"num_fewshot": 3, "examples": {"choice": "similar"}}, {"history": True}]


@pytest.fixture(scope="module")
def lm():
    return tiny_lm(config={"num_hidden_layers": 1})


def ratings(texts=TEXTS, seed=0):
    table = pd.MultiIndex.from_product([range(len(texts)), ["a", "b"]], names=["id", "rater"]).to_frame(index=False)
    table["text"] = np.repeat(texts, 2)
    table[["suddenness", "effort"]] = np.random.default_rng(seed).integers(1, 6, (len(table), 2))
    return table


def task_on(folder, table, **keys):
    return study(folder, table.to_csv(index=False), **keys)


def last_messages(task, situation=0):
    return [question.messages[-1]["content"] for question in task.questionnaire.about(situation)]


def shown(message):
    """Each example's text and answer."""
    answers = dict(re.findall(r" ([A-Z]+)=(\w+)", message))
    return {text: answers.get(label) for label, text in re.findall(r"^([A-Z]+)\. (.*)", message, re.MULTILINE)}


@pytest.fixture
def evaluated(lm, monkeypatch):
    """lm-eval's evaluator on one situation, without the programs that it starts to describe the machine."""
    monkeypatch.setattr("lm_eval.evaluator.add_env_info", lambda _: None)
    manager = TaskManager(include_path=TASK_CONFIGS / "sample", include_defaults=False)
    return lambda task, **options: simple_evaluate(lm, tasks=[task], task_manager=manager, limit=1, **options)


@pytest.mark.parametrize("keys", WAYS)
def test_no_situations_ratings_reach_its_own_prompts_or_prediction(tmp_path, lm, keys):
    """Nor do those of a copy of its text."""
    table = ratings()
    before = task_on(tmp_path, table, **keys)
    prompts, first = [last_messages(before, i) for i in range(len(TEXTS))], predict(before, lm, limit=1)
    for equal in ([1], [3], [4], [5], [0, 2]):
        changed = table.copy()
        changed.loc[changed["id"].isin(equal), ["suddenness", "effort"]] %= 5
        changed.loc[changed["id"].isin(equal), ["suddenness", "effort"]] += 1
        after = task_on(tmp_path, changed, **keys)
        assert [last_messages(after, i) for i in equal] == [prompts[i] for i in equal]
    assert (predict(after, lm, limit=1).values == first.values).all()
    assert abs(predict(task_on(tmp_path, ratings(seed=1), **keys), lm, limit=1).values - first.values).max() > 1e-4


@pytest.mark.parametrize(("source", "leaks"), [("task", True), ("rater", True), ("training", False)])
def test_no_temperature_is_tuned_on_prompts_that_showed_the_tasks_ratings(tmp_path, source, leaks):
    task = mixed_study(tmp_path, dimensions=["sudden", "intensity"])
    scores = task.score(replace(noisy_run(task), provenance={"examples": {"source": source}}))
    tuned = [value for key, value in scores.items() if "tuned" in key and value is not None]
    assert (not tuned) == scores["tuning_would_leak"] == ("There are no _tuned figures" in repr(scores)) == leaks


def test_a_few_shot_prompt_is_the_zero_shot_one_with_examples(tmp_path):
    table = pd.DataFrame({"id": [1, 2, 3], "rater": "a", "text": ["One.", "Two {{ 7*7 }}.", "Two more."]})
    table = table.assign(suddenness=[1, 2, 3], effort=[4, 5, ""])
    zero_shot = last_messages(task_on(tmp_path, table), 0)
    task = task_on(tmp_path, table, num_fewshot=2, examples={"seed": 1})
    texts = (
        "[Examples]\nPeople have rated these other texts. One person's answer for each is given below.\n"
        "A. Two {{ 7*7 }}.\nB. Two more.\n\n[Situation]\n"
    )
    assert last_messages(task) == [
        plain.replace("[Situation]\n", texts) + f"\n(The examples were rated {answers})"
        for plain, answers in zip(zero_shot, ["A=2 B=3", "A=5"], strict=True)
    ]
    assert last_messages(task.with_fewshot(0)) == zero_shot


def test_fixed_examples_are_the_same_for_all_and_follow_the_seed_but_not_the_rows_order(tmp_path):
    table = ratings([f"Text {i}." for i in range(40)])
    task = task_on(tmp_path, table, num_fewshot=3)
    examples = [tuple(shown(last_messages(task, i)[0]).items()) for i in range(40)]
    usual = max(examples, key=examples.count)
    assert (len(usual), examples.count(usual)) == (3, 37)
    assert shown(last_messages(task_on(tmp_path, table[::-1], num_fewshot=3), 39)[0]) == dict(examples[0])
    assert shown(last_messages(task.with_fewshot(seed=1))[0]) != dict(examples[0])
    assert len(shown(last_messages(task.with_fewshot(30))[0])) == 30
    assert task_on(tmp_path, table, examples={"seed": 7}).with_fewshot(seed=1).spec.examples.seed == 7
    assert last_messages(task.with_fewshot(0, 1).with_fewshot(seed=2).with_fewshot(3)) == last_messages(
        task.with_fewshot(seed=2)
    )


@pytest.mark.parametrize(
    ("texts", "nearest"),
    [(TEXTS, "Our old dog ran away."), (["我的狗死了", "今天下雨", "我的狗跑了", "他赢得比赛"], "我的狗跑了")],
)
def test_similar_examples_share_the_texts_words(tmp_path, texts, nearest):
    task = task_on(tmp_path, ratings(texts), num_fewshot=1, examples={"choice": "similar"})
    assert list(shown(last_messages(task)[0])) == [nearest]


def test_a_history_is_the_raters_own(tmp_path):
    table = ratings()
    table.loc[1, "rater"] = "newcomer"
    task = task_on(tmp_path, table, history=True)
    own = table[(table["rater"] == "a") & ~table["id"].isin([0, 2])]
    suddenness, effort, *newcomers = last_messages(task)
    assert shown(suddenness) == dict(zip(own["text"], own["suddenness"].astype(str), strict=True))
    assert shown(effort) == dict(zip(own["text"], own["effort"].astype(str), strict=True))
    assert "You have rated" in effort and newcomers == last_messages(task_on(tmp_path, table))
    assert len(shown(last_messages(task.with_fewshot(2))[0])) == 2
    assert METHODS["sampled"](task.spec, Settings()).sampling.replies == 6


def test_examples_from_a_training_task_leave_out_the_tasks_own_texts(tmp_path, lm):
    (tmp_path / "train").mkdir()
    write_study(tmp_path / "train", ratings(["It rained!", "A cat.", "A cow."]).to_csv(index=False), "training")
    task = task_on(tmp_path, ratings(), num_fewshot=2, examples={"task": "train/training.yaml"})
    assert set(shown(last_messages(task)[0])) == {"A cat.", "A cow."}
    assert tmp_path / "train/ratings.csv" in task.files
    assert predict(task, lm, limit=1).provenance["examples"]["source"] == "training"
    with pytest.raises(CogbenchError, match="`num_fewshot` is 3, and there are 2 other texts"):
        last_messages(task.with_fewshot(3))
    other = {"effort": {"statement": "It was easy."}}
    with pytest.raises(CogbenchError, match="does not ask effort as this task does"):
        last_messages(task_on(tmp_path, ratings(), dimensions=other, examples={"task": "train/training.yaml"}))


def test_a_run_on_unrated_texts_that_may_be_each_others_examples_is_not_fitted_on(tmp_path, lm):
    rated = task_on(tmp_path, ratings([f"Text {i}." for i in range(10)]))
    rated.survey.situations.reset_index(names="id").to_csv(tmp_path / "texts.csv", index=False)
    keys = {"ratings": None, "texts": {"file": "texts.csv"}, "columns": {"id": "id", "text": "text"}}
    unrated = load_task(write_study(tmp_path, None, "unrated", examples={"task": "study.yaml"}, **keys))
    with pytest.raises(CogbenchError, match="may show other situations' ratings"):
        calibrate(rated, predict(unrated, lm, num_fewshot=1))


@pytest.mark.parametrize(("method", "in_words"), [("exact", True), ("verbalized", False)])
def test_every_kind_of_answer_is_shown_as_the_model_must_give_it(tmp_path, method, in_words):
    table = mixed_table(2, 1).assign(sudden="Agree", emotion="shame", intensity=99, fair="Neither", blame="No")
    task = mixed_study(tmp_path, table, num_fewshot=1, method=method)
    expected = ["6", "shame", "5", "4", "No"] if in_words else ["6", "3", "5", "4", "0"]
    assert [shown(message)["Story 1."] for message in last_messages(task)] == expected


def test_examples_on_a_reversed_scale_are_reversed_too(tmp_path):
    task = task_on(tmp_path, ratings(["One.", "Two."]).assign(suddenness=2), num_fewshot=1, option_order="reversed")
    assert shown(last_messages(task)[0]) == {"Two.": "4"}


@pytest.mark.parametrize("template", sorted(path.name for path in PROMPTS.glob("*.j2") if "line" not in path.name))
def test_every_template_shows_examples_where_a_situations_prompts_share_them(tmp_path, template):
    table = ratings().assign(emotion="joy", experiencer="WRITER", mention="")
    columns = {"id": "id", "text": "text", "rater": "rater", "fields": ["emotion", "experiencer", "mention"]}
    messages = last_messages(task_on(tmp_path, table, num_fewshot=4, template=template, columns=columns))
    assert all(shown(messages[0]).values())
    assert ("It rained. (emotion: joy)" in messages[0]) == ("emovis" in template)
    assert ("It rained. (experiencer: WRITER)\n" in messages[0]) == ("xenvent" in template)
    if template != "envent_emotion.j2":  # It is for one question, which comes first.
        shared = messages[0][: shared_length(*messages)]
        assert len(shown(shared)) == 4 and TEXTS[0] in shared


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"num_fewshot": 1, "template": "own.j2"}, "own.j2 does not show the examples"),
        ({"num_fewshot": 5}, "there are 4 other texts"),
        ({"num_fewshot": True}, "`num_fewshot`: Input should be a valid integer"),
        ({"examples": {"choise": "similar"}}, "Did you mean 'choice'"),
        ({"examples": {"task": "gone.yaml"}}, "gone.yaml"),
        ({"examples": {"task": "~gone.yaml"}}, "~gone.yaml"),
        ({"history": "no"}, "`history`: Input should be a valid boolean"),
        ({"history": True, "columns": {"id": "id", "text": "text"}}, "names no raters"),
        ({"history": True, "examples": {"task": "cogapp_sample"}}, "takes no `examples.task`"),
        ({"num_fewshot": 1, "ratings": None, "texts": {"file": "ratings.csv"}}, "examples need ratings"),
    ],
)
def test_examples_that_cannot_be_shown_are_refused(tmp_path, keys, message):
    (tmp_path / "own.j2").write_text("{{ example_texts }}{{ text }} {{ statement }}")
    with pytest.raises(CogbenchError, match=message):
        last_messages(task_on(tmp_path, ratings(), **keys))


def test_the_prefix_tree_gives_the_literal_probabilities(tmp_path, lm):
    task = task_on(tmp_path, ratings(), history=True)
    run = predict(task, lm, limit=1)
    assert run.provenance["engine"] == "prefix tree"
    assert run.values == pytest.approx(brute_force(lm, task)[0], abs=1e-4)


def test_lm_evals_num_fewshot_and_seed_choose_the_examples_and_no_stored_work_is_mixed(tmp_path, evaluated):
    name, scores = "cogapp_sample_fewshot", []
    for count, seed in [(None, 1234), (2, 1234), (2, 9), (0, 1234)]:
        results = evaluated(name, num_fewshot=count, fewshot_random_seed=seed, use_cache=str(tmp_path / "cache"))
        record, task = results["configs"][name]["cogbench"], load_task(name).with_fewshot(count, seed)
        assert results["n-shot"][name] == task.spec.num_fewshot == (5 if count is None else count)
        assert record["prompts_sha256"] == task.questionnaire.fingerprint([0])
        assert track_of(record) == ("prompted" if count == 0 else "few-shot")
        if count:
            assert record["examples"] == {"count": count, "source": "task", "choice": "fixed", "seed": seed}
        scores.append(results["results"][name]["cramer,none"])
    assert len(set(scores)) == 4


def test_a_zero_shot_task_stays_so_and_says_what_to_run(evaluated, caplog, cli):
    results = evaluated("cogapp_sample", num_fewshot=3)
    assert results["n-shot"]["cogapp_sample"] == 0 and "examples" not in results["configs"]["cogapp_sample"]["cogbench"]
    assert "For examples, run cogapp_sample_fewshot." in caplog.text
    with pytest.raises(SystemExit, match="run cogapp_envent_fewshot_sampled"):
        cli("cost", "cogapp_envent_sampled", "--num_fewshot", 3)


def test_a_history_task_reports_profile_gain_on_its_own_track(evaluated):
    results = evaluated("cogapp_sample_history", num_fewshot=1)
    assert results["results"]["cogapp_sample_history"]["profile_gain,none"] != 0
    assert track_of(results["configs"]["cogapp_sample_history"]["cogbench"]) == "history"


def test_prompts_cost_and_predict_take_num_fewshot(tmp_path, lm, cli):
    (first, *_) = json.loads(cli("prompts", "cogapp_sample_fewshot", "--num_fewshot", 2, "--limit", 1, "--json"))
    assert len(shown(first["messages"][-1]["content"])) == 2
    without = cli("cost", "cogapp_sample_fewshot", "--num_fewshot", 0)
    assert without.replace("_fewshot", "") == cli("cost", "cogapp_sample")
    task = task_on(tmp_path, ratings(), num_fewshot=4)
    run = predict(task, lm, num_fewshot=2)
    table = predict(task.survey.situations.reset_index(), lm, task=task, num_fewshot=2)
    assert table.filter(regex=r"^p\d").to_numpy() == pytest.approx(run.values, abs=1e-5)
    assert all(task.score(one)["few_shot"] for one in (run, run.to_frame(), table))
    with pytest.raises(CogbenchError, match="texts to rate have no raters"):
        predict(["A text."], lm, task="cogapp_sample_history")
    with pytest.raises(CogbenchError, match="An encoder reads no prompt"):
        predict(["A text."], "builtin", num_fewshot=2)


def test_training_refuses_a_task_with_examples(tmp_path, cli):
    with pytest.raises(SystemExit, match="Train on a zero-shot task"):
        cli("train", "one_pass", "--task", "cogapp_sample_history", "--output", tmp_path / "model")


@pytest.mark.corpora
@pytest.mark.parametrize("name", [name for name in list_tasks() if re.search("(fewshot|similar|history)$", name)])
def test_builtin_tasks_have_examples_and_share_their_corpus_table(name):
    task = load_task(name)
    examples = shown(last_messages(task)[0])
    assert len(examples) == (4 if "envent_history" in name else 5) and all(examples.values())
    assert board_of(name) == board_of(f"{name}_sampled") == "_".join(name.split("_")[:2])
    if task.spec.examples.task:
        assert not {*map(text_key, examples)} & {*task.survey.situations["text"].map(text_key)}


@pytest.mark.corpora
def test_each_number_of_examples_and_each_track_has_a_bundle_and_a_row(tmp_path, cli):
    def run_of(task, **examples):
        made = task_identity(task) | {"model": "m", "method": "exact", **examples}
        made["prompts_sha256"] = task.questionnaire.fingerprint(task.first_situations(None))
        return replace(noisy_run(task), provenance=made)

    few_shot, plain = builtin_task("cogapp_covidet_fewshot"), builtin_task("cogapp_covidet")
    runs = [calibrate(plain, run_of(plain), history=history) for history in (False, True)]
    for count, seed in [(1, 1234), (2, 7)]:
        record = {"count": count, "source": "task", "choice": "fixed", "seed": seed}
        runs.append(run_of(few_shot.with_fewshot(count, seed), examples=record))
    for number, run in enumerate(runs):
        run.save(tmp_path / f"{number}.parquet")
    cli("publish", *tmp_path.glob("*.parquet"), "--results", tmp_path / "results")
    rows = [row for row in leaderboard(tmp_path / "results") if row["system"] == "m"]
    assert {row["bundle"]: row["track"] for row in rows} == {
        "cogapp_covidet_fewshot/m-num_fewshot-1.json": "few-shot",
        "cogapp_covidet_fewshot/m-examples.seed-7-num_fewshot-2.json": "few-shot",
        "cogapp_covidet/m-calibrated.json": "calibrated",
        "cogapp_covidet/m-calibrated-history.json": "history",
    }
    commands = {row["label"]: " ".join(row["commands"]) for row in rows}
    assert "--num_fewshot 1 --output_path" in commands["m (num_fewshot=1)"]
    assert "--num_fewshot 2 --seed 7" in commands["m (examples.seed=7, num_fewshot=2)"]
    assert "--history" in commands["m (calibrated, history)"] and "--history" not in commands["m (calibrated)"]
    verify(tmp_path / "results" / rows[0]["bundle"])
    replace(runs[-1], provenance=runs[-1].provenance | {"examples": None}).save(tmp_path / "hidden.parquet")
    with pytest.raises(SystemExit, match="differs from today's cogapp_covidet_fewshot in prompts_sha256"):
        cli("publish", tmp_path / "hidden.parquet", "--results", tmp_path / "results")
