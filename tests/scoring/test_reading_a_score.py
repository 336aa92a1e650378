"""`worth_raters`, `mean_correlation` and the two parts of `cramer`, against their literal definitions."""

import os
import runpy
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

import cogbench
from cogbench.analysis.comparison import paired_test
from cogbench.harness.closing_words import closing_words
from cogbench.rendering.result_table import ResultTable
from cogbench.scoring import reciprocals
from cogbench.scoring.baselines import baseline
from cogbench.scoring.isotonic import Isotonic
from cogbench.scoring.summary import Evaluation, score
from cogbench.scoring.uncertainty import margin

from helpers.studies import ROOT, mixed_study, noisy_run, predictions_for, survey_of

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/worth.py"))
Study, evaluated = BENCHMARK["Study"], BENCHMARK["evaluated"]
PARTS = ["cramer", "cramer_removable", "cramer_remaining"]


def parts(survey, run):
    return [one.value for one in evaluated(survey, run, PARTS).estimates().values()]


@pytest.mark.parametrize("people", [1, 3, 10])
def test_a_fresh_panel_is_worth_its_size(people):
    assert BENCHMARK["fresh_panel"](people, 2000, np.random.default_rng(0)).value == pytest.approx(people, rel=0.1)


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("corpus", "disagreement"), [("envent", 0.5242), ("fge", 0.4995), ("covidet", 0.4541), ("enisear", 0.1133)]
)
def test_reference_values_of_the_raters_disagreement(corpus, disagreement):
    task = cogbench.load_task(f"cogapp_{corpus}")
    cramer, worth = evaluated(task.survey, task.baseline("prior"), ["cramer", "worth_raters"]).estimates().values()
    assert worth.value * cramer.value == pytest.approx(disagreement, abs=1e-4)


@pytest.mark.corpora
def test_reference_values_of_systems():
    task = cogbench.load_task("cogapp_envent")
    small = task.score(ROOT / "results/cogapp_envent/SmolLM2-135M-Instruct.parquet")
    assert small["mean_correlation"] == pytest.approx(-0.007, abs=0.001)
    larger = cogbench.Predictions.load(ROOT / "results/cogapp_envent/SmolLM2-1.7B-Instruct.parquet")
    first = task.score(larger.about(task.survey.situations.index[:40]))
    assert [first["mean_correlation"], first["skill"]] == pytest.approx([0.25, -0.55], abs=0.02)
    if not (folder := os.environ.get("COGBENCH_REFERENCE_DIR")):
        pytest.skip("COGBENCH_REFERENCE_DIR does not name a folder with the paper's released predictions")
    released = task.score(Path(folder, "cade_lsm_envent.csv"))
    assert released["worth_raters"] == pytest.approx(6.83, abs=0.01)
    assert released["mean_correlation"] == pytest.approx(0.746, abs=0.001)
    ours = ROOT / "results/cogapp_envent/ensemble.parquet"
    assert cogbench.compare(task, ours, Path(folder, "cade_lsm_envent.csv"), "cramer").verdict.startswith("A is better")


@pytest.mark.parametrize("per_rater", [False, True])
def test_worth_and_correlation_pool_every_kind_of_question(tmp_path, per_rater):
    task = mixed_study(tmp_path)
    survey, run = task.survey, noisy_run(task, per_rater)
    scores, disagreement, distance, correlations = task.score(run), 0, 0, []
    for name, part in Evaluation(survey, run).parts.items():
        ordered, worst = part.survey.is_ordered, part.survey.scale.size - 1 if part.survey.is_ordered else 1
        panels = [np.arange(len(counts)).repeat(counts) for counts in part.aligned.human]
        for panel in (panel for panel in panels if len(panel) > 1):
            gaps = [abs(a - b) if ordered else a != b for a, b in permutations(panel, 2)]
            disagreement += np.mean(gaps) / 2 / worst
            distance += scores[f"cramer_{name}" if ordered else "brier"] / worst
        predicted = part.cells.pooled_probabilities() @ np.arange(part.survey.scale.size)
        means = pd.DataFrame({"system": predicted, "people": [*map(np.mean, panels)]})
        correlations += [own.corr().iloc[0, 1] for _, own in means.groupby(part.aligned.dimension) if ordered]
    assert scores["worth_raters"] == pytest.approx(disagreement / distance)
    assert (len(correlations), scores["mean_correlation"]) == (4, pytest.approx(np.mean(correlations)))
    for whole, end in [("brier", ""), ("cramer", "_1to7"), ("cramer", "_0to1")]:
        removable, remaining = (scores[f"{whole}_{part}{end}"] for part in ("removable", "remaining"))
        assert removable + remaining == pytest.approx(scores[whole + end])


def test_the_correlations_error_is_a_jackknife_and_constant_dimensions_are_left_out():
    survey, (run, _) = Study(9, 3).draw(np.random.default_rng(0))
    run.values[run.rows["dimension"] == "d1"] = 0.2
    means = run.values.reshape(9, 4, 5) @ range(5), survey.points.reshape(9, 3, 4).mean(axis=1)

    def literal(situations):
        return np.mean([np.corrcoef(*(one[situations, d] for one in means))[0, 1] for d in (0, 2, 3)])

    scores, without = score(survey, run), [literal(np.arange(9) != i) for i in range(9)]
    assert scores["mean_correlation"] == pytest.approx(literal(slice(None)))
    assert scores["mean_correlation_stderr"] == pytest.approx(np.sqrt(8 * np.var(without)))
    assert score(survey, baseline(survey, "prior"))["mean_correlation"] is None
    assert score(survey, run.about(["0", "1"]))["mean_correlation"] is None


def test_a_near_perfect_system_has_no_upper_end_and_a_perfect_one_no_worth():
    survey, (run, _) = Study(30, 5, 5, shift=0.3).draw(np.random.default_rng(1))
    scores = score(survey, run)
    worth, (low, high) = scores["worth_raters"], scores.interval("worth_raters")
    assert scores["cramer"] < margin(scores["cramer_stderr"], scores["cramer_df"])
    assert 1 < low < worth < high == np.inf
    assert f"worth about {worth:.1f} raters (95% interval: {low:.1f} or more)" in repr(scores)
    assert f"| {worth:.2f} ({low:.2f} or more) |" in ResultTable("t", "T", pd.DataFrame([scores])).markdown()
    perfect = score(survey, replace(run, values=survey.counts.reshape(-1, 5) / 5))
    assert perfect["worth_raters"] is None
    assert "worth_raters is undefined" in repr(perfect)


def test_raters_who_never_disagree_give_no_worth_in_words():
    survey = survey_of([[0, 0], [2, 2], [1, 1]], 3)
    said = repr(score(survey, baseline(survey, "uniform")))
    assert "never disagree" in said and "fresh panel" not in said


@pytest.mark.parametrize(("remaining", "said"), [(9, "no signal"), (0.3, "not expected to"), (0.1, "to about 0.1000")])
def test_a_run_promises_no_recalibration_that_would_make_it_worse(tmp_path, remaining, said):
    task = mixed_study(tmp_path, dimensions=["sudden"])
    scores = task.score(run := noisy_run(task))
    scores.update(cramer=0.2, cramer_remaining=remaining)
    assert said in closing_words(task, run, scores, tmp_path, [])


@settings(max_examples=12)
@given(st.integers(0, 9999), st.sampled_from([0.1, 0.4]))
def test_a_difference_in_worth_is_significant_just_when_its_interval_leaves_out_0(seed, shift):
    survey, runs = Study(20, 4, shift=shift).draw(np.random.default_rng(seed))
    test = paired_test(*(evaluated(survey, run, ["worth_raters"]) for run in runs), "worth_raters")
    if test["p"] is not None:
        low, high = test["low"] or -np.inf, test["high"] or np.inf
        assert low < test["difference"] < high
        assert (test["p"] < 0.05) == (low > 0 or high < 0)


def test_against_a_known_worth_a_difference_has_the_others_interval():
    low, high = reciprocals.interval(7, 2)
    assert reciprocals.difference_interval((2, 7), (0, 2), 2 / 7**2) == pytest.approx((low - 2, high - 2), abs=1e-4)


def test_the_intervals_cover():
    """Forty repeats give each share to about 4 points. benchmarks/worth.py has the precise figures."""
    study = Study(100, 5, 30)
    found = BENCHMARK["coverage"](study, 40, np.random.default_rng(0), study.truth(5000, BENCHMARK["CHECKED"]))
    assert found[list(BENCHMARK["CHECKED"])].min() >= 0.85


@settings(max_examples=25)
@given(st.integers(0, 9999), st.integers(2, 12))
def test_the_curves_are_scikit_learns(seed, rows):
    random = np.random.default_rng(seed)
    inputs, outputs, weights = random.integers(6, size=(rows, 3)) / 5, random.random((rows, 3)), random.random(rows)
    weights[1:] *= random.random(rows - 1) < 0.7
    for x, y, ours in zip(inputs.T, outputs.T, Isotonic(inputs, outputs).fit(weights).T, strict=True):
        seen = x[weights > 0]
        curve = IsotonicRegression().fit(seen, y[weights > 0], weights[weights > 0]).predict
        below = [seen[seen <= one].max(initial=seen.min()) for one in x]
        above = [seen[seen >= one].min(initial=seen.max()) for one in x]
        assert ours == pytest.approx((curve(below) + curve(above)) / 2)


def test_bias_is_removable_and_noise_has_no_signal():
    random = np.random.default_rng(0)
    survey, (true, _) = Study(600, 5, shift=0).draw(random)
    prior = parts(survey, baseline(survey, "prior"))
    assert prior == pytest.approx([prior[0], 0, prior[0]])
    assert parts(survey, baseline(survey, "majority"))[2] == pytest.approx(prior[0])
    # The same ranking of the situations, with all the ratings far too high.
    biased = replace(true, values=np.diff(true.values.cumsum(axis=1) ** 6, prepend=0))
    noise = replace(true, values=random.permutation(true.values))
    sampled = replace(true, values=random.multinomial(20, true.values).astype(float), kind="counts")
    for run, remaining in [(true, 0), (sampled, 0), (biased, 0), (noise, prior[0])]:
        whole, *two = parts(survey, run)
        assert sum(two) == pytest.approx(whole)
        assert two[1] == pytest.approx(remaining, abs=0.008)
    assert min(parts(survey, run)[0] for run in (biased, noise)) > 1.5 * prior[0]


def test_noise_has_no_signal_in_a_small_study():
    found = BENCHMARK["signal_of_noise"](Study(20, 5), 20, np.random.default_rng(0))
    assert -0.15 < found["signal"] / found["prior"] < 0


def test_knowing_each_rater_is_no_signal_about_the_situations():
    """The ratings do not depend on the situation, and the system copies each rater's."""
    survey = survey_of(np.random.default_rng(0).integers(3, size=(1000, 3)), 3)
    copies = predictions_for(survey, np.eye(3)[survey.points[:, 0]], per_rater=True, temperature=None)
    assert parts(survey, copies)[2] == pytest.approx(parts(survey, baseline(survey, "prior"))[0], abs=0.005)


def test_the_parts_need_five_situations():
    survey, (run, _) = Study(5, 3).draw(np.random.default_rng(0))
    assert None not in parts(survey, run)
    assert parts(survey, run.about(list("0123")))[1:] == [None, None]
