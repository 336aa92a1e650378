"""`compare`, `calibrate` and the paper's analyses."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from studies import predictions_for, simulated, survey_of

from cogbench import CogbenchError, Predictions, load_task
from cogbench.analysis import breakdowns, groups, regression
from cogbench.analysis.calibration import Calibrator
from cogbench.analysis.comparison import compare, holm, paired_test
from cogbench.scoring.summary import Evaluation, score

# Zhou et al. 2025, Table A3: the unimodal and the flat situations of each dimension. The rest of 1,200 are bimodal.
UNIMODAL = "716 701 695 905 856 725 813 798 793 686 786 734 700 734 784 675 843 941 662 819 712"
FLAT = "16 15 12 2 5 13 15 8 11 17 16 20 11 13 11 19 12 8 25 7 12"


def released(corpus):
    if not (folder := os.environ.get("COGBENCH_REFERENCE_DIR")):
        pytest.skip("COGBENCH_REFERENCE_DIR does not name a folder with the paper's released predictions")
    return Path(folder, f"cade_lsm_{corpus}.csv")


def calibrated(survey, predictions):
    return Calibrator.fit(survey, predictions, "study").apply(survey, predictions)


def test_equal_systems_differ_one_time_in_twenty():
    """Their errors are shared within a situation, so a test that ignored the clusters would find far more."""
    found = []
    for seed in range(200):
        survey, (a, b) = simulated(40, 4, seed, systems=2)
        result = compare(survey, a, b)
        found.append(
            [
                result["overall"]["cramer"]["significant"],
                any(one["significant"] for one in result["dimensions"].values()),
            ]
        )
    assert np.mean(found, axis=0) == pytest.approx([0.05, 0.05], abs=0.035)


def test_a_better_system_is_found_on_the_shared_situations():
    survey, (good,) = simulated(60, 3, 0)
    sure = replace(good, temperature=0.1).about(survey.situations.index[:50])
    result = compare(survey, sure, good)
    assert result["situations"] == 50
    assert result["overall"]["cramer"]["high"] < 0
    assert compare(survey, good, good)["overall"]["cramer"]["p"] == 1


@given(st.integers(2, 30), st.integers(0, 99))
def test_the_paired_test_is_a_t_test_of_the_situations_means(situations, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, situations, 3))
    test, expected = (
        paired_test(a.ravel(), b.ravel(), np.arange(situations).repeat(3)),
        stats.ttest_rel(b.mean(1), a.mean(1)),
    )
    assert [test["p"], test["low"], test["high"]] == pytest.approx([expected.pvalue, *expected.confidence_interval()])


def test_holm():
    adjusted = holm({name: {"p": p} for name, p in zip("abcd", [0.04, 0.01, None, 0.03], strict=True)})
    assert [one["p_adjusted"] for one in adjusted.values()] == pytest.approx([0.06, 0.03, None, 0.06])


def test_the_compare_command(cli):
    found = json.loads(cli("compare", "cogapp_sample", "majority", "prior", "--json"))
    task = load_task("cogapp_sample")
    a, b = (Evaluation(task.survey, task.baseline(name)).per_cell["wasserstein"][::7] for name in ("majority", "prior"))
    assert found["paper_t_test"]["suddenness"] == pytest.approx(stats.ttest_ind(b, a, alternative="less").pvalue)
    assert "B is better in cramer" in cli("compare", "cogapp_sample", "majority", "prior")


def test_the_regression_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(regression, "INTERCEPT_PENALTY", 1e-9)
    random = np.random.default_rng(0)
    inputs, counts = random.normal(size=(3, 50)), random.integers(4, size=(4, 50)).astype(float)
    features = np.vstack([np.ones(50), inputs])[None]
    ours = np.exp(regression.log_probabilities(features, regression.fit_weights(features, counts[None], 5.0)))
    theirs = LogisticRegression(C=1 / 5, tol=1e-9).fit(
        np.tile(inputs.T, (4, 1)), np.arange(4).repeat(50), counts.ravel()
    )
    assert pytest.approx(theirs.predict_proba(inputs.T), abs=1e-4) == ours[0].T


@pytest.mark.parametrize("per_rater", [False, True])
def test_no_situations_ratings_reach_its_own_prediction(per_rater):
    """Nor that of a copy of its text. The penalty's choice and a saved calibrator are included."""
    survey, (run,) = simulated(20, 2, 1, per_rater=per_rater)
    survey.situations.iloc[19, 0] = survey.situations.iloc[3, 0].upper()
    before = calibrated(survey, run)
    for situation in range(0, 20, 3):
        points = survey.points.copy()
        points[survey.responses_to(situation)] = (points[survey.responses_to(situation)] + 2) % 5
        changed = replace(survey, points=points)
        moved = (Calibrator.fit(changed, run, "study").apply(survey, run).values != before.values).any(axis=1)
        own = before.rows["item_id"].isin([str(situation), *["19"] * (situation == 3)]).to_numpy()
        assert not moved[own].any()
        assert moved.mean() > 0.5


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


def test_calibrator_format_1_still_applies():
    survey, (run,) = simulated(12, 2, 0)
    stored = Calibrator.load(Path(__file__).with_name("calibrator_format_1.json"))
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


@pytest.mark.corpora
def test_table_a3():
    table = breakdowns.modality(load_task("cogapp_envent").survey)
    assert list(table) == ["1 mode", "2 modes", "flat"]
    assert [" ".join(map(str, table[name])) for name in ("1 mode", "flat")] == [UNIMODAL, FLAT]
    assert (table.sum(axis=1) == 1200).all()


def test_a_system_that_is_each_rater_has_the_peoples_moments_and_variances():
    survey, (run,) = simulated(30, 2, 0, per_rater=True)
    ethnicity = np.resize(["A", "a", "B", "C", "A", "Prefer not to answer", "A", "A", "B", "A"], len(survey.points))
    survey = replace(survey, profiles=pd.DataFrame({"ethnicity": ethnicity}))
    system = Evaluation(survey, replace(run, values=np.eye(5)[survey.points.ravel()]))
    members = groups.rater_groups(system)["ethnicity"]
    assert groups.group_sizes(survey, members)["responses"].to_dict() == {"A": 90, "B": 30, "2 small groups": 30}
    for people in (True, False):
        variances = groups.group_variances(system, members, people=people)
        assert variances.loc["B"].to_numpy() == pytest.approx(survey.points[ethnicity == "B"].var(axis=0))
        moments = breakdowns.moments_by_dimension(system, people=people)
        assert moments["variance"].to_numpy() == pytest.approx(survey.points.reshape(30, 5, 2).var(axis=1).mean(axis=0))


def test_cells_where_people_agree_and_split():
    survey = survey_of([[0, 1, 1], [1, 2, 3], [0, 3, 2], [4]], 5)
    system = Evaluation(survey, predictions_for(survey, np.eye(5)[[1, 1, 4, 4]]))
    assert breakdowns.consensus(system).codes.tolist() == [0, 1, 2, -1]
    assert breakdowns.worst_situations(system, 1, 3)[0][0] == pytest.approx(7 / 3)
