"""`calibrate`."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from cogbench import CogbenchError, Predictions, load_task
from cogbench.analysis import calibration, regression
from cogbench.analysis.calibration import Calibrator
from cogbench.scoring.summary import score

from helpers.studies import FROZEN, simulated


def released(corpus):
    if not (folder := os.environ.get("COGBENCH_REFERENCE_DIR")):
        pytest.skip("COGBENCH_REFERENCE_DIR does not name a folder with the paper's released predictions")
    return Path(folder, f"cade_lsm_{corpus}.csv")


def calibrated(survey, predictions):
    return Calibrator.fit(survey, predictions, "study").apply(survey, predictions)


def test_the_regression_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(regression, "INTERCEPT_PENALTY", 1e-9)
    random = np.random.default_rng(0)
    inputs, counts = random.normal(size=(3, 50)), random.integers(4, size=(4, 50)).astype(float)
    features = np.vstack([np.ones(50), inputs])[None]
    offered = np.ones((1, len(counts)), dtype=bool)
    weights = regression.fit_weights(features, counts[None], offered, 5.0)
    ours = np.exp(regression.log_probabilities(features, weights, offered))
    theirs = LogisticRegression(C=1 / 5, tol=1e-9).fit(
        np.tile(inputs.T, (4, 1)), np.arange(4).repeat(50), counts.ravel()
    )
    assert pytest.approx(theirs.predict_proba(inputs.T), abs=1e-4) == ours[0].T


@pytest.mark.parametrize("per_rater", [False, True])
def test_no_situations_ratings_reach_its_own_prediction(per_rater):
    """Nor that of a copy of its text. The penalty's choice and a saved calibrator are included."""
    survey, (run,) = simulated(20, 2, 1, per_rater=per_rater)
    survey.situations.iloc[19, 0] = survey.situations.iloc[3, 0].upper() + "!"
    before = calibrated(survey, run)
    for situation in range(0, 20, 3):
        points = survey.points.copy()
        points[survey.responses_to(situation)] = (points[survey.responses_to(situation)] + 2) % 5
        changed = replace(survey, points=points)
        moved = (Calibrator.fit(changed, run, "study").apply(survey, run).values != before.values).any(axis=1)
        own = before.rows["item_id"].isin([str(situation), *["19"] * (situation == 3)]).to_numpy()
        assert not moved[own].any()
        assert moved.mean() > 0.5


def test_a_calibrator_knows_a_copy_of_a_text_under_another_id():
    survey, (run,) = simulated(12, 2, 0)
    fitted = Calibrator.fit(survey, run, "study").model_copy(update={"fold_of_id": {}})
    copies = replace(survey, situations=survey.situations.assign(text=survey.situations["text"] + "!"))
    assert fitted.folds_of(copies).tolist() == [i % 5 for i in range(12)]
    stored = Calibrator.load(FROZEN / "calibrator_format_1.json").model_copy(update={"fold_of_id": {}})
    assert stored.folds_of(survey).tolist() == [i % 5 for i in range(12)]


def test_noise_calibrates_to_no_skill_and_overconfidence_to_honesty():
    survey, (run,) = simulated(300, 4, 2)
    noise = replace(run, values=np.random.default_rng(0).dirichlet(np.ones(5), len(run.values)))
    assert score(survey, calibrated(survey, noise))["skill"] == pytest.approx(0, abs=0.03)
    sure = replace(run, values=run.values**4 / (run.values**4).sum(axis=1, keepdims=True))
    assert score(survey, calibrated(survey, sure))["cramer"] < score(survey, sure)["cramer"] / 2


def test_what_cannot_be_calibrated(tmp_path):
    survey, (run,) = simulated(12, 2, 0)
    with pytest.raises(CogbenchError, match="calibrated already"):
        calibrated(survey, calibrated(survey, run))
    with pytest.raises(CogbenchError, match="needs 10 different situations, and there are 3"):
        calibrated(survey, run.about(["0", "1", "2"]))
    (tmp_path / "cut.json").write_text('{"format_version": 1')
    with pytest.raises(CogbenchError, match="cut, altered"):
        Calibrator.load(tmp_path / "cut.json")
    (tmp_path / "deep.json").write_text("[" * 100_000 + "]" * 100_000)
    with pytest.raises(CogbenchError, match="nested far deeper"):
        Calibrator.load(tmp_path / "deep.json")


@pytest.mark.parametrize("version", [1, 2])
def test_a_frozen_calibrator_applies_whatever_the_constants_are(monkeypatch, version):
    """The expected values are those of release 0.2.0."""
    for name, value in {"FOLDS": 3, "_SMALLEST_PROBABILITY": 0.1, "_OWN_SCALE": 7}.items():
        monkeypatch.setattr(calibration, name, value)
    survey, (run,) = simulated(12, 2, 0)
    stored = Calibrator.load(FROZEN / f"calibrator_format_{version}.json")
    values = stored.apply(survey, run).values
    assert values[0] == pytest.approx([0.0696861085, 0.2904542358, 0.2639774048, 0.181799122, 0.1940831289])
    assert values[-1] == pytest.approx([0.0204790533, 0.1108069226, 0.2910115982, 0.1727830181, 0.4049194078])
    assert [one.statement for one in stored.questions] == ["It was so."] * 2 * (version == 2)


def test_a_fit_today_is_the_frozen_one():
    survey, (run,) = simulated(12, 2, 0)
    stored = Calibrator.load(FROZEN / "calibrator_format_2.json")
    assert stored.apply(survey, run).values == pytest.approx(calibrated(survey, run).values, abs=1e-3)


@pytest.mark.corpora
def test_the_released_predictions_calibrate_and_the_calibrator_carries_over(tmp_path, cli):
    out, saved = tmp_path / "out.parquet", tmp_path / "calibrator.json"
    cli("calibrate", "cogapp_envent", released("envent"), "--output", out, "--save-calibrator", saved)
    scores = load_task("cogapp_envent").score(out)
    assert scores["wasserstein"] <= 0.72
    assert scores["cramer"] <= 0.056
    assert Predictions.load(out).provenance["calibration"]["fitted_on"]["task"] == "cogapp_envent"
    cli("calibrate", "cogapp_fge", released("fge"), "--output", tmp_path / "fge.csv", "--calibrator", saved)
    assert load_task("cogapp_fge").score(tmp_path / "fge.csv")["cramer"] < 0.17
