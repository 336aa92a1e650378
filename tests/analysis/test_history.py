"""`calibrate --history`."""

from dataclasses import replace

import numpy as np
import pytest

import cogbench
from cogbench import CogbenchError, Predictions
from cogbench.analysis.history import _Responses, personalised
from cogbench.publishing.systems import track_of
from cogbench.scoring.summary import score

from helpers.studies import mixed_study, mixed_table, noisy_run, simulated, study, twelve_situations


def with_leaning_raters(situations, dimensions, **options):
    """Rater 0 rates one point lower than the others, and rater 4 one higher."""
    survey, (run,) = simulated(situations, dimensions, 1, **options)
    lean = np.resize([-1, 0, 0, 0, 1], len(survey.points))[:, None]
    return replace(survey, points=(survey.points + lean).clip(0, 4).astype(np.int8), named_raters=True), run


@pytest.mark.parametrize("per_rater", [False, True])
def test_no_situations_ratings_reach_its_own_prediction(per_rater):
    """Not through a copy of its text, the weights, the penalty or the other situations' histories either."""
    survey, run = with_leaning_raters(20, 2, per_rater=per_rater)
    survey.situations.iloc[19, 0] = survey.situations.iloc[3, 0].upper() + "!"
    before = personalised(survey, run, "study")
    for situation in (3, 10):
        points = survey.points.copy()
        points[survey.responses_to(situation)] = (points[survey.responses_to(situation)] + 2) % 5
        moved = abs(personalised(replace(survey, points=points), run, "study").values - before.values).max(axis=1)
        own = before.rows["item_id"].isin([str(situation), *["19"] * (situation == 3)]).to_numpy()
        assert moved[own].max() < 1e-12
        assert moved[~own].min() > 1e-7


def test_a_history_is_the_literal_sum_over_the_raters_other_texts():
    survey, _ = simulated(2, 3, 0)
    random = np.random.default_rng(0)
    chosen = np.eye(6)[random.integers(6, size=(3, 40))][..., :5].mT  # A sixth of the ratings are missing.
    expected, known = random.dirichlet(np.ones(5), (3, 40)).mT, random.random(40) < 0.8
    rater, text = random.integers(5, size=(2, 40))
    features = _Responses(survey, chosen, rater, text).features(expected, known)
    for response in range(40):
        rated = chosen.any(axis=1, keepdims=True) & known & (rater == rater[response]) & (text != text[response])
        sums, counts = ((chosen - expected) * rated).sum(axis=2), rated.sum(axis=2)
        assert features[:, 6:11, response] == pytest.approx(sums / (counts + 2))
        assert features[0, 11:, response] == pytest.approx(sums.mean(axis=0) / (counts.mean() + 2))


def test_a_raters_own_history_gains_and_a_shuffled_one_does_not():
    survey, run = with_leaning_raters(150, 3)
    assert score(survey, personalised(survey, run, "study"))["profile_gain"] > 0.1
    names = np.random.default_rng(0).permuted(survey.responses["rater"].to_numpy().reshape(-1, 5), axis=1)
    shuffled = replace(survey, responses=survey.responses.assign(rater=names.ravel()))
    assert score(shuffled, personalised(shuffled, run, "study"))["profile_gain"] == pytest.approx(0, abs=0.01)


def test_every_kind_of_question_a_partial_run_and_a_failed_cell(tmp_path):
    task = mixed_study(tmp_path, mixed_table(14))
    run = noisy_run(task).about(task.survey.situations.index[:11])
    run.values[0] = 0
    run = replace(run, rows=run.rows.assign(valid=run.values.sum(axis=1).round(), asked=1))
    personal = cogbench.calibrate(task, run, history=True)
    scores = task.score(personal)
    assert len(personal.rows) == task.survey.counts[:11].sum()
    assert (scores["situations"], scores["failed_cells"], scores["history"]) == (11, 1, True)
    assert scores["profile_gain_emotion"] is not None


def test_the_command_reports_the_gain_and_both_files_keep_the_track(tmp_path, cli):
    task = study(tmp_path, twelve_situations())
    noisy_run(task).save(tmp_path / "run.parquet")
    for name in ("out.parquet", "out.csv", "out.csv"):
        said = cli("calibrate", task.path, tmp_path / "run.parquet", "--history", "--output", tmp_path / name)
        assert "profile_gain" in said and "how each rater answered other situations" in said
        assert track_of(task.read_predictions(tmp_path / name).provenance) == "history"
    stored, table = (task.score(tmp_path / name) for name in ("out.parquet", "out.csv"))
    assert table["calibrated"] and table["profile_gain"] == pytest.approx(stored["profile_gain"], abs=1e-5)
    assert Predictions.load(tmp_path / "out.parquet").provenance["calibration"]["history"]


def test_what_cannot_be_personalised(tmp_path):
    survey, run = with_leaning_raters(12, 1)
    with pytest.raises(CogbenchError, match="names no raters"):
        personalised(replace(survey, named_raters=False), run, "study")
    with pytest.raises(CogbenchError, match="each rated only one"):
        personalised(replace(survey, responses=survey.responses.assign(rater=range(60))), run, "study")
    with pytest.raises(CogbenchError, match="Leave out --calibrator and --save-calibrator"):
        cogbench.calibrate("cogapp_sample", "uniform", history=True, save_calibrator=tmp_path / "saved.json")


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("source", ["task", "rater"])
def test_a_run_whose_prompts_held_the_tasks_ratings_is_not_fitted_on(source, history):
    task = cogbench.load_task("cogapp_sample")
    with pytest.raises(CogbenchError, match="show other situations' ratings"):
        cogbench.calibrate(task, replace(noisy_run(task), provenance={"examples": {"source": source}}), history=history)
