"""`cogbench crossval`, on a tiny random encoder."""

import json

import numpy as np
import pytest
import yaml
from filelock import FileLock
from sklearn.metrics import f1_score

from cogbench import Predictions
from cogbench.annotation.crossval_recipe import RECIPES, load_crossval_recipe
from cogbench.annotation.experiment import Experiment
from cogbench.finetune.recipe import builtin_recipes

from helpers.studies import yes_no_study


@pytest.fixture
def recipe(tmp_path, encoder):
    """Joy is pleasant and fear is not, and the text tells. a3 always says the opposite."""
    pleasant = np.resize([1, 0], 24)[:, None, None]
    yes_no_study(tmp_path, np.broadcast_to(pleasant ^ [0, 0, 1], (24, 2, 3)))
    keys = {"corpus": "study.yaml", "encoder": encoder, "folds": 2, "repeats": 1, "learning_rate": 3e-3}
    keys |= {"labels": {"all": {"task": "study.yaml"}, "contrary": {"task": "study.yaml", "rater": "a3"}}}
    keys |= {"train_on": "all", "epochs": 6, "head_learning_rate": 0.02}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(keys))
    return tmp_path / "recipe.yaml"


def test_it_learns_and_is_tested_on_every_source(recipe, tmp_path, cli):
    tables = json.loads(cli("crossval", recipe, "--output", tmp_path / "out", "--set", "emotion=true", "--json"))
    assert {name: scores["f1_micro"] for name, scores in tables["appraisal"].items()} == {
        "all": 1,
        "contrary": 0,
        "rules": 1,
    }
    assert [scores["f1_macro"] for scores in tables["emotion"].values()] == [1, 1, 1]
    assert (
        json.loads(cli("score", tmp_path / "study.yaml", tmp_path / "out/repeat-1.parquet", "--json"))["f1_micro"] == 1
    )
    assert "through the appraisals" in cli("crossval", recipe, "--output", tmp_path / "out", "--set", "emotion=true")


def test_a_majoritys_errors_count_its_raters_as_score_does(recipe, tmp_path, cli):
    answers = np.random.default_rng(0).random((24, 2, 3)) < [0.1, 0.5, 0.9]
    answers[..., 0] = np.resize([1, 0], 24)[:, None]
    task = yes_no_study(tmp_path, answers.astype(int))
    tables = json.loads(cli("crossval", recipe, "--output", tmp_path / "out", "--json"))["appraisal"]
    scores, keys = task.score(tmp_path / "out/repeat-1.parquet"), ["f1_micro_stderr", "f1_micro_df"]
    assert [tables["all"][key] for key in keys] == pytest.approx([scores[key] for key in keys])
    assert tables["all"]["f1_micro_df"] < tables["contrary"]["f1_micro_df"] == 23


def test_it_goes_on_by_fold_and_shares_the_work(recipe, tmp_path, cli):
    def run(folder, *more):
        return json.loads(cli("crossval", recipe, "--output", tmp_path / folder, "--set", "epochs=1", "--json", *more))

    whole, first = run("whole"), tmp_path / "parts/folds/1-1-appraisal.parquet"
    assert run("parts", "--max-folds", 1)["folds_done"] == 1
    with FileLock(first.with_name(".1-2-appraisal.lock")):
        assert run("parts")["folds_done"] == 1
    written = first.stat().st_mtime_ns
    assert run("parts") == whole
    assert first.stat().st_mtime_ns == written
    frame = Predictions.load(tmp_path / "whole/repeat-1.parquet").to_frame()
    expected = f1_score(frame["item_id"].astype(int) % 2 == 0, frame["p2"] > 0.5)
    assert whole["appraisal"]["all"]["f1_micro"] == pytest.approx(expected)
    with pytest.raises(SystemExit, match="holds a run with other seed"):
        run("parts", "--set", "seed=1")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train_on=al", "Did you mean 'all'"),
        ("folds=13", "no emotion has more than 12 texts"),
        ("labels={all: {task: cogapp_sample}}", "Yes/no labels are needed"),
        ("corpus=iseer", "Did you mean 'isear'"),
    ],
)
def test_faults_are_found_before_training(recipe, tmp_path, cli, setting, message):
    with pytest.raises(SystemExit, match=message):
        cli("crossval", recipe, "--output", tmp_path / "out", "--set", setting)
    assert not (tmp_path / "out").exists()


@pytest.mark.corpora
@pytest.mark.parametrize("name", builtin_recipes(RECIPES))
def test_the_papers_folds_are_stratified_and_share_no_text(name):
    experiment = Experiment(load_crossval_recipe(name))
    texts, folds = experiment.texts, experiment.folds
    assert len(folds) == 30
    assert sorted(np.concatenate([fold.test for fold in folds[:10]])) == list(range(len(texts)))
    for fold in folds:
        assert not set(texts["text"].iloc[fold.train]) & set(texts["text"].iloc[fold.test])
        assert np.ptp(texts.iloc[fold.test].drop_duplicates("text")["emotion"].value_counts()) <= 4
