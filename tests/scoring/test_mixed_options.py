"""Unordered options, and tasks whose dimensions have different options."""

import json
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogbench
from cogbench import CogbenchError, Predictions
from cogbench.scoring.summary import Evaluation, score
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.survey import Dimension, Option, Scale

from helpers.studies import EMOTIONS, FROZEN, KINDS, mixed_study, mixed_table, noisy_run, predictions_for, survey_of


def unordered(panels, points):
    options = tuple(Option(point + 1, f"option {point}") for point in range(points))
    return replace(survey_of(panels, points), dimensions=(Dimension("d", "Which?", "", "", None, options, False),))


def over_pairs(predicted, panel):
    """The definition: the mean, over pairs of raters, of half the product of their gaps."""
    gaps = predicted - np.eye(predicted.shape[-1])[list(panel)]
    return np.mean([first @ second / 2 for first, second in permutations(gaps, 2)])


@given(st.integers(2, 30), st.integers(0, 1000), st.booleans())
def test_brier_is_its_definition(points, seed, per_rater):
    random = np.random.default_rng(seed)
    panels = [random.integers(0, points, size) for size in (2, 3, 7, 1)]
    own = [random.dirichlet(np.ones(points), len(panel) if per_rater else 1) for panel in panels]
    survey = unordered(panels, points)
    scores = score(survey, predictions_for(survey, np.concatenate(own), per_rater))
    expected = np.mean([*map(over_pairs, own[:3], panels)])
    assert scores["brier"] == pytest.approx(expected)
    assert set(scores.metrics) - {"skill", "worth_raters", "profile_gain"} == {"brier"}
    assert scores["wasserstein_direct"] is scores["var_correlation"] is scores["tuned_temperature"] is None
    prior = np.bincount(np.concatenate(panels), minlength=points) / 13
    ignoring = np.mean([over_pairs(prior, panel) for panel in panels[:3]])
    assert scores["skill"] == (pytest.approx(1 - expected / ignoring) if ignoring > 1e-9 else None)


@pytest.mark.parametrize("raters", [2, 3, 5])
@pytest.mark.parametrize("samples", [None, 2, 3])
def test_brier_is_unbiased_for_any_panel_and_any_number_of_samples(raters, samples):
    """The exact expectation, over every panel and every set of samples."""
    people, model = np.array([0.5, 0.2, 0.3]), np.array([0.1, 0.7, 0.2])
    cases = list(product(product(range(3), repeat=raters), product(range(3), repeat=samples or 0)))
    survey = unordered([np.array(panel) for panel, _ in cases], 3)
    values = [np.bincount(drawn, minlength=3) if samples else model for _, drawn in cases]
    run = predictions_for(survey, values, kind="counts" if samples else "probabilities")
    chances = [people[list(panel)].prod() * model[list(drawn)].prod() for panel, drawn in cases]
    assert Evaluation(survey, run).per_cell["brier"] @ chances == pytest.approx(((people - model) ** 2).sum() / 2)


@pytest.mark.parametrize("per_rater", [False, True])
def test_on_two_options_brier_is_cramer(per_rater):
    random = np.random.default_rng(0)
    panels = random.integers(0, 2, (9, 4))
    values = random.dirichlet([1, 1], 36 if per_rater else 9)
    surveys = survey_of(panels, 2), unordered(panels, 2)
    scale, choices = (score(survey, predictions_for(survey, values, per_rater)) for survey in surveys)
    for ours, theirs in {"brier": "cramer", "brier_stderr": "cramer_stderr", "profile_gain": "profile_gain"}.items():
        assert choices[ours] == pytest.approx(scale[theirs])


def test_the_order_of_choices_moves_no_baseline_and_no_calibration(tmp_path):
    table = mixed_table().assign(emotion=np.resize(["joy", "joy", "shame", "sad", "shame", "shame", "joy", "sad"], 48))
    found = []
    for order in (EMOTIONS, np.roll(EMOTIONS, 1).tolist()):
        task = mixed_study(tmp_path, table, KINDS | {"emotion": KINDS["emotion"] | {"choices": order}})
        found.append([task.score(name) for name in ("uniform", "majority", "prior")])
        run = noisy_run(task)
        rows = (run.rows["dimension"] == "emotion").to_numpy()
        run.values[rows, :4] = run.values[rows][:, [EMOTIONS.index(option) for option in order]]
        found[-1].append({"brier": task.score(cogbench.calibrate(task, run))["brier"]})
    assert found[1][:3] == [pytest.approx(scores) for scores in found[0][:3]]
    assert found[1][3] == pytest.approx(found[0][3], abs=1e-4)


@pytest.mark.parametrize("per_rater", [False, True])
def test_each_scale_scores_as_a_task_of_its_own_and_skill_pools_them(tmp_path, per_rater):
    task = mixed_study(tmp_path)
    run = noisy_run(task, per_rater)
    scores, ours, priors = task.score(run), 0, 0
    for name, part in task.survey.parts.items():
        alone = mixed_study(tmp_path, dimensions=part.dimension_names)
        # Without the other questions, a rater who skipped this one is no rater of the situation.
        known = alone.survey.responses.assign(
            item_id=alone.survey.situations.index[alone.survey.responses["situation"]]
        )
        pairs = run.rows.merge(known, how="left")["situation"].notna() if per_rater else np.ones(len(run.rows))
        own = alone.score(run.take(np.flatnonzero(pairs)))
        for key in set(own.metrics) - {"skill", "worth_raters", "mean_correlation"}:
            in_task = key if key.startswith("brier") else f"{key}_{name}"
            assert [scores[in_task + end] for end in SUFFIXES] == pytest.approx([own[key + end] for end in SUFFIXES])
        main, worst = ("cramer", part.scale.size - 1) if part.is_ordered else ("brier", 1)
        cells = (part.counts.sum(axis=2) > 1).sum()
        ours, priors = ours + cells * own[main] / worst, priors + cells * alone.score("prior")[main] / worst
    assert scores["skill"] == pytest.approx(1 - ours / priors)
    assert scores["cramer"] is scores["wasserstein"] is None
    assert scores["f1_blame"] == own["f1_blame"]
    assert "undefined" not in repr(scores)


def test_a_question_without_any_valid_reply_is_uniform_over_its_own_options(tmp_path):
    task = mixed_study(tmp_path)
    run = task.baseline("prior")
    failed = (run.rows["dimension"] == "emotion").to_numpy()
    scores = task.score(
        replace(run, rows=run.rows.assign(valid=1 - failed, asked=1), values=run.values * ~failed[:, None])
    )
    assert (scores["brier"], scores["failed_cells"]) == (pytest.approx(task.score("uniform")["brier"]), 12)


def test_a_table_leaves_the_columns_after_a_dimensions_last_option_empty(tmp_path):
    task = mixed_study(tmp_path)
    run = noisy_run(task)
    frame = run.to_frame()
    frame.replace(0.0, np.nan).to_csv(tmp_path / "run.csv", index=False)
    assert task.score(tmp_path / "run.csv") == pytest.approx(task.score(run))
    with pytest.raises(CogbenchError, match="'emotion' has 4 options, so p5 must be 0 or empty"):
        task.score(frame.assign(**{f"p{point}": 1 / 7 for point in range(1, 8)}))
    with pytest.raises(CogbenchError, match="a dimension has up to 7 options"):
        task.score(frame.drop(columns="p7"))


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("emotion", {"choices": EMOTIONS[::-1]}),
        ("emotion", {"choices": [*EMOTIONS, "fear"]}),
        ("emotion", {"choices": None, "scale": {"min": 1, "max": 4, "labels": EMOTIONS}}),
        ("intensity", {"scale": {"min": 0, "max": 200, "bins": 5}}),
        ("intensity", {"scale": {"min": 0, "max": 100, "bins": 4}}),
    ],
)
def test_a_run_or_a_calibrator_for_other_options_is_refused(tmp_path, name, keys):
    task = mixed_study(tmp_path)
    cogbench.calibrate(task, "uniform", save_calibrator=tmp_path / "saved.json")
    other = mixed_study(tmp_path, dimensions=KINDS | {name: KINDS[name] | keys})
    with pytest.raises(CogbenchError, match=name):
        other.score(noisy_run(task), reworded=True)
    with pytest.raises(CogbenchError, match=name):
        cogbench.calibrate(other, "uniform", calibrator=tmp_path / "saved.json", reworded=True)


def test_a_calibrated_table_is_tied_to_the_order_of_the_choices(tmp_path, cli):
    task, table = mixed_study(tmp_path, dimensions=["emotion", "blame"]), tmp_path / "calibrated.csv"
    for _ in range(2):  # It is the command's own output, which it may write over.
        cli("calibrate", task.path, "uniform", "--output", table)
    assert task.score(table)["calibrated"]
    reordered = {"emotion": KINDS["emotion"] | {"choices": EMOTIONS[::-1]}, "blame": KINDS["blame"]}
    with pytest.raises(CogbenchError, match="row 2: this is for other options of 'emotion'"):
        mixed_study(tmp_path, dimensions=reordered).score(table)


def test_calibration_learns_every_kind_and_carries_over_to_some_of_them(tmp_path):
    task = mixed_study(tmp_path, table := mixed_table(80, 6))
    survey, prior = task.survey, task.baseline("prior")
    # It knows the answers, but is too sure, and has each dimension's first two options the wrong way round.
    sure = (survey.counts[survey.rated][:, [1, 0, 2, 3, 4, 5, 6]] + 0.01 * (prior.values > 0)) ** 2
    run = replace(prior, values=sure / sure.sum(axis=1, keepdims=True), provenance={})
    calibrated = cogbench.calibrate(task, run, save_calibrator=tmp_path / "saved.json")
    before, after = task.score(run), task.score(calibrated)
    for key in ("brier", "cramer_0to1", "cramer_1to7", "cramer_0to100_5bins"):
        assert after[key] < min(before[key], task.score(prior)[key] / 3)
    fewer = mixed_study(tmp_path, table, ["emotion", "blame"])
    carried = cogbench.calibrate(fewer, run, calibrator=tmp_path / "saved.json")
    assert fewer.score(carried)["brier"] == pytest.approx(after["brier"], abs=0.02)


def test_compare_decides_by_the_metric_that_suits_the_task(tmp_path):
    task = mixed_study(tmp_path)
    found = cogbench.compare(task, "majority", "prior")
    assert found.verdict.startswith("B is better in skill")
    assert (list(found["dimensions"]), set(found["paper_t_test"])) == (list(KINDS), set(KINDS) - {"emotion"})
    assert found["overall"]["cramer_1to7"]["a"] == task.score("majority")["cramer_1to7"]
    assert "B is better in cramer_1to7" in repr(cogbench.compare(task, "majority", "prior", "cramer_1to7"))
    choices = repr(cogbench.compare(mixed_study(tmp_path, dimensions=["emotion"]), "majority", "prior"))
    assert "in brier" in choices
    assert "wasserstein" not in choices
    lone = mixed_study(tmp_path, mixed_table(raters=1), ["emotion"])
    with_replies = replace(run := noisy_run(lone), rows=run.rows.assign(valid=1, asked=1))
    for pair in ("majority", "prior"), (with_replies, with_replies):
        with pytest.raises(CogbenchError, match="No cell has two raters"):
            cogbench.compare(lone, *pair)


def test_the_report_has_each_scales_analyses(tmp_path):
    task = mixed_study(tmp_path, dimensions=["emotion", "blame"])
    page = cogbench.report(task, noisy_run(task), tmp_path / "report.html", export=tmp_path / "out").read_text()
    assert "Share of “Yes” and variance (No or Yes)" in page
    assert "variance (emotion)" not in page
    assert {"skill", "brier", "cramer_0to1"} <= set(pd.read_csv(tmp_path / "out/scores.csv"))
    people = pd.read_csv(tmp_path / "out/distributions_emotion.csv").query("system == 'people'")
    counts = task.survey.counts[:, 0]
    assert people["option"].tolist() == EMOTIONS
    assert people["share"].tolist() == pytest.approx((counts.T / counts.sum(axis=1)).mean(axis=1), abs=1e-5)
    assert pd.read_csv(tmp_path / "out/worst_emotion.csv")["brier"].is_monotonic_decreasing


def test_a_file_with_mixed_options_opens_whole():
    """The file is frozen: every later release must read it."""
    stored = Predictions.load(FROZEN / "format_2_mixed.parquet")
    assert stored.rows["dimension"].tolist() == ["emotion", "intensity", "blame"]
    assert stored.values.tolist() == [[0.25] * 4 + [0], [0.2] * 5, [0.5, 0.5, 0, 0, 0]]
    emotion, intensity, blame = stored.dimensions
    assert (emotion.ordered, [option.label for option in emotion.options]) == (False, EMOTIONS)
    assert (intensity.slider, intensity.scale, blame.scale) == (Scale(0, 100), Scale(1, 5), Scale(0, 1))


def test_agreement_takes_each_dimension_by_its_kind(tmp_path, cli):
    table = mixed_table().rename(columns={"emotion": "felt"}).assign(emotion="joy")
    columns, found = {"id": "id", "text": "text", "rater": "rater", "fields": ["emotion"]}, []
    for order in (EMOTIONS, np.roll(EMOTIONS, 1).tolist()):
        dimensions = {"felt": {"statement": "Which?", "choices": order}, "blame": KINDS["blame"]}
        task = mixed_study(tmp_path, table, dimensions, columns=columns)
        only = json.loads(cli("agreement", task.path, "--json"))
        found.append(only["alpha"]["felt"])
        assert only["mean_by_emotion"] == {
            "joy": {"blame": pytest.approx(table["blame"].map({"No": 0, "Yes": 1}).mean())}
        }
    assert found[0] == pytest.approx(found[1])
