"""Yes/no tasks, agreement and labels by rule (Hofmann et al. 2021)."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

from cogbench import CogbenchError, load_task, predict
from cogbench.methods.replies import final_answer, parse_word
from cogbench.scoring.hard_labels import MEASURES, classification, confusion, kappa, tallies

from helpers.models import biased_lm, brute_force, tiny_lm, tiny_tokenizer
from helpers.studies import yes_no_study

ANSWERS = np.random.default_rng(0).integers(2, size=(40, 2, 3))


def answering(task, labels):
    return replace(task.baseline("uniform"), values=np.eye(2)[labels.ravel()])


@pytest.mark.filterwarnings("ignore")
@given(st.integers(2, 5), st.integers(2, 300), st.integers(0, 99))
def test_label_scores_equal_scikit_learns(points, size, seed):
    ours, theirs = np.random.default_rng(seed).integers(points, size=(2, size, 1))
    counts = confusion(ours, theirs, points)
    assert kappa(counts.sum(axis=0))[0] == pytest.approx(cohen_kappa_score(ours[:, 0], theirs[:, 0]), nan_ok=True)
    scores = classification(tallies(counts)[:, 0], list(map(str, range(points))))
    for average in ("micro", "macro"):
        expected = precision_recall_fscore_support(theirs, ours, average=average, zero_division=0)[:3]
        assert [scores[f"{measure}_{average}"][0] for measure in MEASURES] == pytest.approx(expected)


def test_the_jackknife_of_a_share_is_its_standard_error():
    ours, theirs = np.random.default_rng(0).integers(3, size=(2, 150, 1))
    error = classification(tallies(confusion(ours, theirs, 3))[:, 0], "abc")["f1_micro"].stderr
    assert error == pytest.approx((ours == theirs).std(ddof=1) / 150**0.5)


def test_scores_against_the_majority_and_each_annotator(tmp_path):
    task, labels = yes_no_study(tmp_path, ANSWERS), ANSWERS[:, :, 1]
    scores, majority = task.score(answering(task, labels)), ANSWERS.sum(axis=2) > 1
    assert scores["f1_micro"] == pytest.approx(precision_recall_fscore_support(majority, labels, average="micro")[2])
    assert scores["recall_certainty"] == pytest.approx(labels[majority[:, 1], 1].mean())
    assert scores["kappa_a2"] == 1
    assert scores["kappa_a1"] == pytest.approx(np.mean([cohen_kappa_score(*ANSWERS[:, d, :2].T) for d in (0, 1)]))
    assert task.score(answering(task, 0 * labels))["precision_micro"] is None


def test_a_tied_panel_has_no_majority(tmp_path):
    task = yes_no_study(tmp_path, np.array([[[1, 1]] * 2, [[0, 1]] * 2]))
    assert task.score(answering(task, np.ones((2, 2), dtype=int)))["precision_micro"] == 1


def test_a_column_per_annotator(tmp_path):
    answers = ANSWERS.copy()
    answers[5:, :, 0] = -1
    survey = yes_no_study(tmp_path, answers).survey
    assert np.array_equal(np.stack(list(survey.annotators.values()), axis=2), answers)
    answers[3, 1, 2] = 7
    with pytest.raises(CogbenchError, match="row 5: '7' in column 'certainty_a3'"):
        _ = yes_no_study(tmp_path, answers).survey


def test_yes_and_no_equal_brute_force_through_lm_eval(tmp_path):
    task, lm = yes_no_study(tmp_path, ANSWERS[:6]), tiny_lm()
    assert predict(task, lm, limit=2).values == pytest.approx(brute_force(lm, task, 2)[0], abs=1e-4)
    manager = TaskManager(include_path=str(tmp_path), include_defaults=False)
    results = simple_evaluate(lm, tasks=["study"], task_manager=manager)["results"]["study"]
    assert {"f1_micro,none", "f1_certainty,none", "kappa_a3,none", "cramer,none"} <= results.keys()


def test_sampled_words(tmp_path):
    lm = biased_lm({"Yes.": 3, "No.": 1}, tokenizer=tiny_tokenizer(extra_tokens=["Yes.", "No."]))
    counts = predict(yes_no_study(tmp_path, ANSWERS[:8], method="sampled"), lm, max_gen_toks=1).values
    assert counts.sum() == 8 * 2 * 30
    assert counts[:, 1].sum() / counts.sum() == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize(
    ("point", "replies"),
    [
        (1, ["Answer: Yes", "**Answer:** yes.", "YES", "Yes, no doubt.", "Sure!\nAnswer: [Yes]\nBecause"]),
        (0, ["Answer: No", "No, the writer was not.", "<think>Yes</think>No - never"]),
        (None, ["No idea", "Answer: Yes or No", "Yes/No", "Yes, no", "Nothing", "Yesterday", "Answer: 1", ""]),
    ],
)
def test_replies_in_words(point, replies):
    assert {parse_word(final_answer(reply), ["No", "Yes"], "Answer:") for reply in replies} == {point}


@pytest.mark.corpora
@pytest.mark.parametrize(("hidden", "shown"), [("enisear", "enisear_emovis"), ("envent_emohide", "envent_emovis")])
def test_showing_the_emotion_adds_one_line(hidden, shown):
    before, after = (next(load_task(f"cogapp_{name}").prompts())["messages"][-1]["content"] for name in (hidden, shown))
    (line,) = set(after.splitlines()) - set(before.splitlines())
    assert line in ("The writer's emotion: fear", "The writer's emotion: pride")
    assert after.replace(f"{line}\n", "") == before


@pytest.mark.corpora
def test_the_reference_kappas_and_totals(cli):
    found = json.loads(cli("agreement", "cogapp_enisear", "--json"))
    assert [*found["kappa"]["a1, a2"].values()][:7] == pytest.approx(
        [0.281, 0.408, 0.384, 0.891, 0.684, 0.653, 0.523], abs=5e-4
    )
    assert [*found["kappa_with_rules"]["a2"].values()][:6] == pytest.approx(
        [0.431, 0.449, 0.101, 0.967, 0.634, 0.549], abs=5e-4
    )
    assert [*found["counts_by_emotion"]["a2"]["total"].values()] == [648, 711, 355, 143, 374, 215, 368]
    assert [*found["counts_by_emotion"]["a2"]["guilt"].values()] == [54, 128, 29, 1, 139, 85, 21]
    assert "Mean rating by emotion" in cli("agreement", "cogapp_envent")


def test_two_rounds(tmp_path, cli):
    first = ANSWERS[:, :, :2].copy()
    first[0], first[1] = [[0, 1], [1, 0]], [[1, 1], [0, 0]]
    second = first[:30].copy()
    second[0], second[1] = 1, [[1, 0], [0, 0]]
    paths = [yes_no_study(tmp_path, answers, name).path for name, answers in {"one": first, "two": second}.items()]
    change = json.loads(cli("agreement", *paths, "--json"))["change"]
    assert [(text["item_id"], text["score"]) for text in change["texts"][::29]] == [("0", 2), ("1", -1)]
    expected = cohen_kappa_score(*second[:, 1].T) - cohen_kappa_score(*first[:30, 1].T)
    assert change["kappa"]["a1, a2"]["change"]["certainty"] == pytest.approx(expected)
    assert "+2.00  0  joy  +pleasantness +certainty" in cli("agreement", *paths)


def test_what_two_rounds_do_not_share_is_said_or_refused(tmp_path, cli):
    first = yes_no_study(tmp_path, ANSWERS, "one").path
    said = cli("agreement", first, yes_no_study(tmp_path, ANSWERS[:, :, :1], "two", dimensions=["certainty"]).path)
    assert "that name: pleasantness." in said
    assert "40 texts lack two annotators" in said
    with pytest.raises(SystemExit, match="different texts under the id"):
        cli("agreement", first, yes_no_study(tmp_path, 1 - ANSWERS, "two").path)


def test_a_model_is_one_more_annotator(tmp_path, cli):
    task, files = yes_no_study(tmp_path, ANSWERS), []
    for name, labels in {"wrong": 1 - ANSWERS[:, :, 0], "right": ANSWERS[:, :, 0]}.items():
        answering(task, labels).save(tmp_path / name)
        files += ["--predictions", tmp_path / name]
    kappas = json.loads(cli("agreement", task.path, task.path, *files, "--json"))["change"]["kappa"]["a1, (model)"]
    assert kappas["first"]["macro"] < -0.8
    assert kappas["second"]["macro"] == 1


def labelled(cli, folder, *arguments):
    cli("autolabel", *arguments, "--output", folder / "out.jsonl")
    return pd.read_json(folder / "out.jsonl", lines=True, dtype=False)


def test_tec_and_blogs_in_their_own_formats(tmp_path, cli):
    (tmp_path / "tec.txt").write_text("1:\t@you a\ttab :: and more \t:: joy\n\n2:\tBoo! \t:: surprise\n")
    tec = labelled(cli, tmp_path, "tec", "--file", tmp_path / "tec.txt")
    assert tec["text"].tolist() == ["@you a\ttab :: and more", "Boo!"]
    assert tec.iloc[:, 4:].to_numpy().tolist() == [[1, 1, 0, 1, 1, 0], [1, 0, 0, 1, 0, 1]]
    assert ",'@you" in cli("autolabel", "tec", "--file", tmp_path / "tec.txt")
    (tmp_path / "blogs.txt").write_text("ag 1 So rude.\nne 1 It is 5 o'clock.\n")
    blogs = labelled(cli, tmp_path, "blogs", "--file", tmp_path / "blogs.txt")
    assert blogs["emotion"].tolist() == ["anger", "no emotion"]
    assert blogs["effort"].isna().tolist() == [False, True]
    with pytest.raises(SystemExit, match=r"blogs\.txt, row 1 does not match the form ID"):
        cli("autolabel", "tec", "--file", tmp_path / "blogs.txt")
    with pytest.raises(SystemExit, match="Name your copy"):
        cli("autolabel", "tec")


def test_own_table_and_own_rules(tmp_path, cli, capsys):
    from cogbench.cli.annotation import autolabel

    (tmp_path / "t.csv").write_text("Text;Emotion\nI won;Pride \nI lost;SADNESS\nHm;\n")
    autolabel(str(tmp_path / "t.csv"))
    assert "no rule: 2, namely pride (1), (empty) (1)." in capsys.readouterr().err
    rules = tmp_path / "rules.yaml"
    rules.write_text(cli("autolabel", "--show-rules").replace("surprise:", "Pride:"))
    table = pd.read_csv(io.StringIO(cli("autolabel", tmp_path / "t.csv", "--rules", rules)))
    assert table["pleasantness"].tolist()[:2] == [1, 0]
    rules.write_text("dimensions: [a, b]\nemotions: {joy: [1]}")
    with pytest.raises(SystemExit, match=r"rules\.yaml: `emotions`: joy has 1 labels for 2"):
        cli("autolabel", tmp_path / "t.csv", "--rules", rules)


@pytest.mark.corpora
@pytest.mark.parametrize(("name", "size"), [("enisear", 1001), ("deisear", 1001), ("isear", 7666)])
def test_every_text_of_the_real_corpora_gets_labels(tmp_path, cli, name, size):
    table = labelled(cli, tmp_path, name)
    assert len(table.dropna()) == size
    assert table["emotion"].nunique() == 7
    assert not table["text"].str.contains(r"á(?:\n|$)").any()
