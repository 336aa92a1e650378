import doctest
import json
import pydoc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogbench
from cogbench import CogbenchError, Survey

from helpers.models import SMOL, require, tiny_lm

FUNCTIONS = [name for name in cogbench.__all__ if name.islower()]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def task():
    return cogbench.load_task("cogapp_sample")


@pytest.fixture
def run(task):
    prior = task.baseline("prior")
    values = np.random.default_rng(0).dirichlet(np.ones(5), len(prior.rows))
    return replace(prior, values=values, temperature=1.0, provenance={"task": task.name, "model": "noise"})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_has_an_example_that_runs(name):
    function = getattr(cogbench, name)
    if name == "predict":
        require(SMOL)
    assert "Returns:" in function.__doc__ and ("Args:" in function.__doc__ or name == "list_tasks")
    (example,) = doctest.DocTestFinder().find(function)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 1 and not failed


def test_dir_and_help_show_every_name():
    assert set(cogbench.__all__) <= set(dir(cogbench))
    manual = pydoc.render_doc(cogbench, renderer=pydoc.plaintext)
    assert all(f"\n    {name}(" in manual for name in FUNCTIONS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cogbench.score(3, "prior"), "`task` is of type int. Give Task or str or Path"),
        (lambda: cogbench.score("cogapp_sample", np.ones((84, 5))), "`run` is of type ndarray"),
        (lambda: cogbench.score("cogapp_sample", "prior", "hot"), "`temperature` is of type str"),
        (lambda: cogbench.compare("cogapp_sample", "prior", None), "`b` is of type NoneType"),
        (lambda: cogbench.calibrate("cogapp_sample", {}), "`run` is of type dict"),
        (lambda: cogbench.report("cogapp_sample", ["prior", 1]), "`runs` holds an item that is of type int"),
        (lambda: cogbench.report("cogapp_sample", "prior", names="mine"), "`names` is of type str"),
        (lambda: cogbench.load_task(None), "`name_or_path` is of type NoneType"),
        (lambda: cogbench.load_task("cogapp_sample").score([]), "`predictions` is of type list"),
        (lambda: cogbench.predict("cogapp_sample", "model", limit=0.5), "`limit` is of type float"),
        (lambda: cogbench.predict("cogapp_sample", object()), "must be a name, or one of lm-eval's"),
        (lambda: cogbench.predict("cogapp_sample", "./nowhere"), "Cannot load ./nowhere"),
        (lambda: cogbench.predict("cogapp_sample", "model", backend="hff"), "Cannot load model with backend='hff'"),
        (lambda: cogbench.predict("cogapp_sample", "model", temprature=1), "temperature"),
    ],
)
def test_a_wrong_argument_is_a_cogbench_error(call, message):
    with pytest.raises(CogbenchError, match=message):
        call()


def test_a_model_by_name_equals_the_loaded_model(tmp_path):
    lm = tiny_lm()
    lm.model.save_pretrained(tmp_path / "model")
    lm.tokenizer.save_pretrained(tmp_path / "model")
    named = cogbench.predict("cogapp_sample", tmp_path / "model", np.int64(2))
    np.testing.assert_allclose(named.values, cogbench.predict("cogapp_sample", lm, 2).values, atol=1e-5)


def test_a_dataframe_scores_like_its_run_however_it_is_laid_out(task, run):
    frame, expected = run.to_frame(), pytest.approx(cogbench.score(task, run))
    assert cogbench.score(task, frame) == expected
    assert cogbench.score(task, frame.sample(frac=1).set_index(["item_id", "dimension"])) == expected
    assert cogbench.score(task, frame.rename(columns=str.upper).convert_dtypes()) == expected
    with pytest.raises(CogbenchError, match="the DataFrame, row 3: p2 is ''"):
        cogbench.score(task, frame.assign(p2=frame["p2"].mask(frame.index == 2)))
    with pytest.raises(CogbenchError, match="item_id"):
        cogbench.score(task, pd.DataFrame({"text": ["I fell."]}))


def test_a_frame_keeps_what_its_scores_depend_on(task, run):
    seen = replace(run, provenance={"texts_seen_in_training": 3})
    for one in (replace(run, temperature=0.5), replace(run, temperature=0), cogbench.calibrate(task, seen), seen):
        assert cogbench.score(task, one.to_frame()) == pytest.approx(cogbench.score(task, one))
    with pytest.raises(CogbenchError, match="holds counts"):
        cogbench.score(task, replace(run, values=(30 * run.values).round(), kind="counts").to_frame())


def test_saving_destroys_nothing_and_knows_the_home_folder(task, run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("mine.csv", "mine.parquet"):
        (tmp_path / name).write_text("Mine.")
        with pytest.raises(CogbenchError, match=name):
            run.save(name)
        assert (tmp_path / name).read_text() == "Mine."
    for _ in range(2):
        run.save("~/run.parquet")
    assert cogbench.score(task, "~/run.parquet") == cogbench.score(task, tmp_path / "home/run.parquet")
    with pytest.raises(CogbenchError, match="is a folder"):
        cogbench.Predictions.load("~")


def test_functions_and_commands_agree(task, run, cli):
    run.save("run.parquet")
    assert cogbench.score(task, run) == json.loads(cli("score", task.name, "run.parquet", "--json"))
    compared = cogbench.compare(task, "prior", "run.parquet")
    assert compared == json.loads(cli("compare", task.name, "prior", "run.parquet", "--json"))
    assert repr(compared) + "\n" == cli("compare", task.name, "prior", "run.parquet")
    cli("calibrate", task.name, "run.parquet", "--output", "calibrated.parquet")
    assert (cogbench.calibrate(task, run).values == cogbench.Predictions.load("calibrated.parquet").values).all()


def test_results_print_as_tables_and_become_frames(task, run):
    scores, compared = cogbench.score(task, run), cogbench.compare(task, "prior", run)
    assert f"{scores['cramer']:.4f}" in repr(scores) and "skill is negative" in repr(scores)
    row = scores.to_frame().loc["cramer"]
    assert row["low"] < row["value"] == scores["cramer"] < row["high"] and row["stderr"] == scores["cramer_stderr"]
    assert compared.to_frame().loc[("overall", "cramer"), "b"] == pytest.approx(scores["cramer"])
    assert repr(run) == "<Predictions of noise on cogapp_sample: 12 situations, 7 dimensions>"
    assert repr(task) == "<Task cogapp_sample: 7 dimensions, method exact>"


def test_every_command_takes_an_output_folder(task, run, cli, tmp_path):
    folder = tmp_path / "out" / "model"
    folder.mkdir(parents=True)
    run.save(folder / "predictions_1.parquet")
    other_task = replace(run, values=run.values[::-1], provenance={"task": "cogapp_sample_sampled"})
    other_task.save(folder / "predictions_2.parquet")
    assert json.loads(cli("score", task.name, "out", "--json")) == cogbench.score(task, run)
    assert "predictions_1" in cli("compare", task.name, "prior", "out")
    cli("calibrate", task.name, "out", "--output", "calibrated.parquet")
    with pytest.raises(SystemExit, match="which this command reads"):
        cli("calibrate", task.name, "out", "--output", folder / "predictions_1.parquet", "--replace")

    replace(run, provenance={"task": task.name, "model": "second"}).save(folder / "predictions_3.parquet")
    with pytest.raises(SystemExit, match=r"several runs.*\n.*predictions_1.*\n.*predictions_3"):
        cli("score", task.name, "out")
    cli("report", task.name, "out")
    assert all(name in (tmp_path / "report.html").read_text() for name in ("noise", "second"))


def test_a_survey_without_ratings_is_predicted_but_not_scored(task):
    rated, lm = task.survey, tiny_lm()
    expected = cogbench.predict(task, lm, 2)
    unrated = cogbench.load_task("cogapp_sample")
    unrated.survey = Survey.unrated(rated.scale, rated.dimensions, rated.situations)
    found = cogbench.predict(unrated, lm, 2)
    np.testing.assert_allclose(found.values, expected.values)
    for run in (found, "prior"):
        with pytest.raises(CogbenchError, match="Nobody has rated"):
            cogbench.score(unrated, run)
