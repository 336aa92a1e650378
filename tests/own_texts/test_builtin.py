"""The model that ships in the package, against its recipe, its bundles and its card."""

import json

import numpy as np
import pandas as pd
import pytest

import cogbench
from cogbench import Predictions, load_task
from cogbench.finetune.checkpoint import read_config
from cogbench.finetune.locations import BUILTIN_FOLDER
from cogbench.finetune.recipe import load_recipe
from cogbench.own_texts.trust import CORPORA, ERRORS_FILE
from cogbench.tables.values import text_key

from helpers.models import require
from helpers.studies import ROOT

CONFIG = read_config(BUILTIN_FOLDER)


def bundle(task):
    return ROOT / "results" / task / "builtin.parquet"


def test_it_is_small_and_was_made_by_its_recipe():
    assert sum(path.stat().st_size for path in BUILTIN_FOLDER.rglob("*") if path.is_file()) < 5_000_000
    without_paths = {"include": True, "data": {"task", "validation"}}
    assert CONFIG.recipe.model_dump(exclude=without_paths) == load_recipe("builtin").model_dump(exclude=without_paths)
    assert CONFIG.data["task"] == "envent_writers"
    assert len(CONFIG.recipe.encoder[0].name.partition("@")[2]) == 40


def test_it_rates_texts_and_says_how_far_to_trust_it(capsys):
    require(CONFIG.base_models[0])
    rated = cogbench.predict(["I won the lottery!", "My dog died in my arms."], wide=True)
    assert rated["pleasantness_mean"].round().tolist() == [5, 1]
    said = capsys.readouterr().err
    errors = pd.read_csv(ERRORS_FILE).query("dimension == 'effort'")["mae"]
    assert ["effort", *(f"{one:.2f}" for one in errors)] in [line.split() for line in said.splitlines()]
    assert "only English" in said and "not the model's error" in said


@pytest.mark.corpora
def test_envents_texts_get_the_predictions_of_the_lm_eval_run():
    require(CONFIG.base_models[0])
    texts, published = load_task("cogapp_envent").survey.situations, Predictions.load(bundle("cogapp_envent"))
    rated = cogbench.predict(texts, "builtin", limit=5)
    assert rated[["item_id", "dimension"]].to_numpy().tolist() == published.rows.iloc[:105, :2].to_numpy().tolist()
    np.testing.assert_allclose(rated.filter(regex=r"^p\d"), published.values[:105], atol=1e-4)
    assert not set(CONFIG.seen_texts) & set(texts["text"].map(text_key))


@pytest.mark.corpora
@pytest.mark.parametrize(("corpus", "name"), CORPORA.items())
def test_its_errors_and_its_card_are_those_of_the_published_run(corpus, name):
    survey, run = load_task(name).survey, Predictions.load(bundle(name))
    situation, dimension = np.nonzero(survey.rated)
    counts, ratings = survey.counts[situation, dimension], np.arange(1, 6)
    gaps = pd.Series(abs(run.values @ ratings - counts @ ratings / counts.sum(axis=1)))
    expected = gaps.groupby(np.array(survey.dimension_names)[dimension]).mean()
    stored = pd.read_csv(ERRORS_FILE, index_col=["corpus", "dimension"])["mae"][corpus]
    assert stored.to_dict() == pytest.approx(expected.to_dict(), abs=1e-4)
    card = (BUILTIN_FOLDER / "README.md").read_text(encoding="utf-8")
    cramer = json.loads(bundle(name).with_suffix(".json").read_text())["scores"]["cramer"]
    assert f"| {corpus} | {len(survey.situations):,} | {cramer:.3f} |" in card
    assert all(f"{error:.2f} (" in card for error in stored)
