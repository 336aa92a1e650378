"""`cogbench predict` and `cogbench.predict` on a user's own texts: the models, the questions and the results."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogbench
from cogbench import CogbenchError, load_task
from cogbench.backends.encoder import EncoderLM
from cogbench.finetune.recipe import load_recipe
from cogbench.finetune.training import train
from cogbench.methods.exact import Exact

from helpers.mock_servers import Lenient, OpenAiLogprobs
from helpers.models import tiny_lm
from helpers.studies import CLASS_LINE, FROZEN, KEYS, loopback, study, twelve_situations

ENCODER = FROZEN / "checkpoint_format_1"
TEXTS = ["I missed the bus.", "We won.", "I missed the bus."]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def lm():
    return tiny_lm()


@pytest.fixture
def asked(monkeypatch):
    """Every question that reaches the exact method."""
    questions, predict = [], Exact.predict
    monkeypatch.setattr(Exact, "predict", lambda method, batch: questions.extend(batch) or predict(method, batch))
    return questions


def assert_scores_equal(task, table, run):
    through_table, direct = task.score(table), task.score(run)
    for metric in ("cramer", "wasserstein", "skill", "failed_cells"):
        assert through_table[metric] == pytest.approx(direct[metric], abs=2e-5)


@pytest.mark.parametrize("temperature", [1, 0.5])
def test_a_tasks_own_texts_score_as_its_run_on_hf(tmp_path, cli, tiny_folder, temperature):
    task = study(tmp_path, twelve_situations())
    task.survey.situations.to_csv("texts.csv")
    options = ["--task", task.path, "--gen_kwargs", f"temperature={temperature}", "--model_args", "dtype=float32"]
    cli("predict", tiny_folder, "texts.csv", *options, "--output", "rated.csv")
    assert_scores_equal(task, "rated.csv", cogbench.predict(task, tiny_folder, temperature=temperature))


@pytest.mark.parametrize(
    ("method", "server"), [("exact", OpenAiLogprobs), ("sampled", Lenient), ("sampled", "sometimes_refusing")]
)
def test_a_tasks_own_texts_score_as_its_run_on_a_server(tmp_path, cli, method, server):
    class Refusing(Lenient):
        def texts(self, request):
            replies = super().texts(request)
            return ["No."] * len(replies) if "Story 3" in json.dumps(request) else replies

    task = study(tmp_path, twelve_situations().replace("Story 5", "Story 4"), method=method)
    with loopback(Refusing if isinstance(server, str) else type("Own", (server,), {})) as address:
        options = ["--model", "local-chat-completions", "--model_args", f"base_url={address}"]
        cli("predict", "served", task.path, *options, "--gen_kwargs", "samples=7", "--output", "rated.csv")
        run = cogbench.predict(
            task, "served", backend="local-chat-completions", model_args={"base_url": address}, samples=7
        )
    assert_scores_equal(task, "rated.csv", run)
    assert pd.read_csv("rated.csv")["mean"].isna().sum() == (2 if isinstance(server, str) else 0)


def test_the_default_is_envents_prompts_and_needs_no_corpus(lm, asked, monkeypatch):
    monkeypatch.setenv("COGBENCH_DATA_DIR", "nothing_here")
    frame = cogbench.predict(TEXTS, lm)
    assert list(frame) == ["item_id", "dimension", "p1", "p2", "p3", "p4", "p5", "mean"]
    assert frame["dimension"].tolist() == list(load_task("cogapp_envent").spec.dimensions) * 3
    assert frame["item_id"].unique().tolist() == ["1", "2", "3"]
    assert len(asked) == 2 * 21, "a repeated text is asked about once"
    assert not Path("nothing_here").exists()


def test_wide_has_the_mean_and_the_sd_of_the_long_form(lm, tmp_path):
    task = study(tmp_path, "id,rater,text,suddenness,effort\n1,a,Hm.,-1,1\n", scale={"min": -2, "max": 2})
    given = pd.DataFrame({"Text": ["We won.", None, " ", "We won.", "Hm."], "id": [7, 7, 7, 8, 8]}, index=[*"aabcd"])
    wide = cogbench.predict(given, lm, task=task, wide=True)
    pd.testing.assert_frame_equal(wide.iloc[:, :2], given)
    assert list(wide)[2:] == ["suddenness_mean", "suddenness_sd", "effort_mean", "effort_sd"]
    assert wide["effort_sd"].isna().tolist() == [False, True, True, False, False]
    long = cogbench.predict(given["Text"], lm, task=task)
    shares, ratings = long[long["dimension"] == "effort"].filter(regex=r"^p\d").to_numpy(), np.arange(-2, 3)
    np.testing.assert_allclose(wide["effort_mean"], shares @ ratings)
    np.testing.assert_allclose(wide["effort_sd"] ** 2, shares @ ratings**2 - (shares @ ratings) ** 2)
    with pytest.raises(CogbenchError, match=r"row 2: the id in column 'id' is empty or repeated.*--wide"):
        cogbench.predict(given, lm, task=task)
    with pytest.raises(CogbenchError, match="has the columns that `wide` would add: effort_mean"):
        cogbench.predict(wide, lm, task=task, wide=True)


def test_picking_dimensions_changes_no_prompt(lm, tmp_path, asked):
    """Alone, effort would get the prompt of a task with one pair of anchors."""
    task = study(tmp_path, dimensions={"suddenness": {"low": "Slow", "high": "Quick"}, "effort": None})
    cogbench.predict(TEXTS[:1], lm, task=task)
    picked = cogbench.predict(TEXTS[:1], lm, task=task, dimensions=["Effort"])
    assert picked["dimension"].tolist() == ["effort"]
    assert asked[2].messages == asked[1].messages
    with pytest.raises(CogbenchError, match="Did you mean 'effort'"):
        cogbench.predict(TEXTS, lm, task=task, dimensions=["efort"])


def test_choices_get_shares_and_a_slider_its_own_units(tmp_path, encoder):
    dimensions = {
        "who": {"statement": "Who caused it?", "choices": ["me", "others"]},
        "effort": {"scale": {"min": 0, "max": 90, "bins": 3}},
    }
    task = study(tmp_path, "id,rater,text,who,effort\n1,a,Hm.,me,40\n2,a,Oh.,others,0\n", dimensions=dimensions)
    train(
        load_recipe("builtin", {"encoder": encoder, "data": {"task": str(task.path)}, "auxiliary": None}), Path("own")
    )
    wide, long = (cogbench.predict(TEXTS[:1], "own", wide=wide) for wide in (True, False))
    assert list(wide) == ["text", "who_me", "who_others", "effort_mean", "effort_sd"]
    assert wide[["who_me", "who_others"]].to_numpy()[0] == pytest.approx(long[["p1", "p2"]].to_numpy()[0])
    assert np.isnan(long["mean"][0])
    assert wide["effort_mean"][0] == pytest.approx(long[["p1", "p2", "p3"]].to_numpy()[1] @ [15, 45, 75])


def test_a_calibrator_is_applied_as_calibrate_applies_it(lm, tmp_path, asked):
    task = study(tmp_path, twelve_situations())
    calibrated = cogbench.calibrate(task, cogbench.predict(task, lm), save_calibrator="fit.json")
    frame = cogbench.predict(task.survey.situations, lm, task=task, calibrator="fit.json")
    np.testing.assert_allclose(frame.filter(regex=r"^p\d"), calibrated.values, atol=1e-6)
    assert task.score(frame)["calibrated"]
    same_text = [pd.DataFrame({"id": [name], "text": "New."}) for name in ("s1", "s2")]
    first, second = (cogbench.predict(one, lm, task=task, calibrator="fit.json")["mean"] for one in same_text)
    assert first.tolist() == second.tolist(), "an id from the study does not choose the weights"
    asked.clear()
    with pytest.raises(CogbenchError, match="The calibrator has no familiarity"):
        cogbench.predict(TEXTS, lm, calibrator="fit.json")
    assert not asked


@pytest.mark.parametrize("wide", [False, True])
def test_picking_dimensions_changes_no_calibrated_figure(lm, tmp_path, wide):
    task = study(tmp_path, twelve_situations())
    cogbench.calibrate(task, cogbench.predict(task, lm), save_calibrator="fit.json")
    stored = json.loads(Path("fit.json").read_text())
    stored["weights"] = np.random.default_rng(0).normal(0, 0.01, np.shape(stored["weights"])).tolist()
    Path("fit.json").write_text(json.dumps(stored))  # Now each dimension draws on the other.
    keys = {"task": task, "calibrator": "fit.json", "wide": wide}
    whole, picked = cogbench.predict(TEXTS, lm, **keys), cogbench.predict(TEXTS, lm, dimensions="effort", **keys)
    expected = whole.filter(regex="text|effort") if wide else whole[whole["dimension"] == "effort"]
    pd.testing.assert_frame_equal(picked, expected.reset_index(drop=True), atol=1e-4)


def test_a_stopped_command_goes_on(cli, tiny_folder, asked, monkeypatch, runs_folder):
    """It stops once within the run, and once when the table is written."""
    pd.DataFrame({"text": [f"Story {i}." for i in range(6)]}).to_csv("texts.csv", index=False)
    command = ["predict", tiny_folder, "texts.csv", "--dimensions", "effort, urgency", "--output", "rated.csv"]
    monkeypatch.setattr(Exact, "prompts_per_call", 4)
    predict = Exact.predict

    def stop(*_):
        raise SystemExit("stopped")

    for name, stopping in [
        ("cogbench.methods.exact.Exact.predict", lambda *call: stop() if len(asked) == 8 else predict(*call)),
        ("cogbench.own_texts.saving.write_table", stop),
    ]:
        with monkeypatch.context() as patch, pytest.raises(SystemExit, match="stopped"):
            patch.setattr(name, stopping)
            cli(*command)
    cli(*command)
    assert len(asked) == 12 == len(pd.read_csv("rated.csv").dropna())
    assert not any(runs_folder.rglob("*.log"))


def test_a_task_may_have_texts_and_no_ratings(cli, tiny_folder, lm):
    Path("diary.csv").write_text("key,entry,years,day\na,We won.,30,1\nb,Hm.,NA,2\n")
    Path("diary.yaml").write_text(
        f"task: diary\n{CLASS_LINE}texts: {{file: diary.csv}}\nscale: {{min: 1, max: 3}}\ndimensions: [effort]\n"
        "columns: {id: key, text: entry, profile: {age: years}}\nprofile: demo\n"
    )
    shown = cli("validate", "diary.yaml")
    assert "2 texts and no ratings" in shown and "30 years old" in shown
    wide = pd.read_csv(io.StringIO(cli("predict", tiny_folder, "diary.yaml", "--wide")))
    assert list(wide) == ["key", "entry", "years", "day", "effort_mean", "effort_sd"]
    run = cogbench.predict("diary.yaml", lm)
    assert wide["effort_mean"].to_numpy() == pytest.approx(run.values @ [1, 2, 3], abs=1e-5)
    with pytest.raises(CogbenchError, match="Nobody has rated"):
        cogbench.score("diary.yaml", run)
    Path("diary.yaml").write_text(Path("diary.yaml").read_text().replace("texts: {file: diary.csv}", ""))
    with pytest.raises(CogbenchError, match="`ratings` is missing"):
        load_task("diary.yaml")


def test_lm_eval_refuses_a_task_without_ratings_before_it_runs():
    from cogbench.harness import AppraisalTask

    keys = {key: value for key, value in KEYS.items() if key != "ratings"}
    with pytest.raises((SystemExit, CogbenchError), match=r"nothing to score.*cogbench predict"):
        AppraisalTask({"task": "diary", "class": None, "texts": {"file": "diary.csv"}, **keys})


def test_an_encoder_with_profiles_reads_each_rows_own(tmp_path, encoder):
    table = pd.DataFrame(
        {"id": range(6), "rater": "a", "text": "Hm.", "suddenness": 1, "effort": 2, "age": range(20, 26)}
    )
    table["text"] += table["id"].astype(str)
    task = study(tmp_path, table.to_csv(), columns=KEYS["columns"] | {"profile": ["age"]}, profile="demo")
    keys = {"encoder": encoder, "data": {"task": str(task.path)}, "auxiliary": None, "epochs": 1, "profile": "demo"}
    train(load_recipe("one_pass", keys), tmp_path / "model")
    expected = cogbench.predict(task, "model").values @ np.arange(1, 6)
    assert cogbench.predict(table, "model")["mean"].to_numpy() == pytest.approx(expected, abs=1e-5)
    means = cogbench.predict(pd.DataFrame({"text": "Hm.", "age": [20, 77, 20]}), "model", wide=True)["effort_mean"]
    assert means[0] == means[2] != means[1]
    with pytest.raises(CogbenchError, match="no column 'age'"):
        cogbench.predict(["Hm."], "model")


def test_what_happened_to_the_texts_is_said(capsys):
    cogbench.predict(["a b", "", "NA", "a b " * 400], EncoderLM(ENCODER))
    said = capsys.readouterr().err
    assert "Texts: 4. Empty, and left blank: 1. Such as NA or a full stop, and rated as they stand: 1." in said
    assert "read in windows: 1." in said and "not the model's error" in said


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("I missed the bus.", {}, "put it in a list"),
        ("diary.csv", {}, "diary.csv"),
        ("cogapp_envnt", {}, "Did you mean 'cogapp_envent'"),
        (["a", 3], {}, "Text 2 is of type int"),
        (["a", "b \ud83d"], {}, "row 2: 'text' has half of a character"),
        ([], {}, "no rows"),
        (["", None], {}, "no text in column 'text'"),
        (["a"], {"dimensions": []}, "`dimensions` is empty"),
        (["a"], {"limit": 0}, "at least 1"),
        (["a"], {"model_args": {"pretrained": "other"}}, "another `pretrained`"),
        (["a"], {"task": "cogapp_envent_sampled"}, "writes no replies"),
        (["a"], {"task": "cogapp_envent_emovis"}, "no column 'emotion', which cogapp_envent_emovis shows"),
        (np.array([["a"]]), {}, "Text 1 is of type ndarray"),
        ("cogapp_sample", {"wide": True}, "go with your own texts"),
        (None, {}, "a task, or the texts"),
    ],
)
def test_slips(source, keys, message):
    with pytest.raises(CogbenchError, match=message):
        cogbench.predict(source, ENCODER, **keys)


def test_a_folder_named_builtin_is_not_passed_over(cli):
    shutil.copytree(ENCODER, "builtin")
    Path("texts.csv").write_text("text\na b\n")
    with pytest.raises(SystemExit, match=r"Write \./builtin"):
        cli("predict", "builtin", "texts.csv")
    assert cli("predict", "./builtin", "texts.csv") == cli("predict", ENCODER, "texts.csv")
