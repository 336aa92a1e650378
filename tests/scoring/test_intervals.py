"""Errors that count raters: against literal leave-one-out, in simulated studies, and in what the commands show."""

import json
import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cogbench import Predictions, load_task
from cogbench.analysis import breakdowns
from cogbench.analysis.comparison import compare
from cogbench.rendering.result_table import ResultTable
from cogbench.scoring import model_panels
from cogbench.scoring.baselines import baseline
from cogbench.scoring.metrics import METRICS, Metric
from cogbench.scoring.summary import Evaluation, score
from cogbench.scoring.uncertainty import margin
from cogbench.survey import MISSING

from helpers.studies import ROOT, predictions_for, survey_of, yes_no_study

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/intervals.py"))
Study, simulate = BENCHMARK["Study"], BENCHMARK["simulate"]


def named(survey):
    return replace(survey, named_raters=True)


def left_out(survey, predictions, metric):
    """The fast path's value of each rating's cell without that rating."""
    return Evaluation(survey, predictions).measured[metric][0][3 * len(survey.situations) :]


def of_kind(survey, run, kind):
    """The run as it is, sampled, or with profiles that lean."""
    random = np.random.default_rng(0)
    if kind == "counts":
        return replace(run, values=random.multinomial(30, run.values).astype(float), kind=kind, temperature=None)
    if kind == "profiles":
        responses = survey.responses.assign(item_id=survey.responses["situation"].astype(str))
        rows = run.rows.reset_index().merge(responses)
        lean = random.normal(0, 0.3, len(responses))[rows["rater"].astype(int)]
        weights = run.values[rows["index"]] * np.exp(np.outer(lean, range(5)))
        run = Predictions(survey.scale, rows[["item_id", "dimension", "rater"]], weights / weights.sum(1)[:, None])
    return replace(run, temperature=1.0)


@settings(max_examples=20)
@given(st.integers(0, 9999), st.sampled_from(["probabilities", "counts", "profiles"]))
def test_leaving_a_rating_out_equals_scoring_without_it(seed, kind):
    random = np.random.default_rng(seed)
    panels = [random.integers(4, size=size) for size in random.integers(3, 6, 2)]
    profiles, survey = kind == "profiles", named(survey_of(panels, 4))
    values = [random.dirichlet([1] * 4, len(panel) if profiles else 1) for panel in panels]
    values = [random.multinomial(9, own) for own in values] if kind == "counts" else values
    fields = {"per_rater": profiles, "kind": "counts" if kind == "counts" else "probabilities"}
    literal = []
    for panel, own in zip(panels, values, strict=True):
        for rater in range(len(panel)):
            rest, kept = survey_of([np.delete(panel, rater)], 4), np.delete(own, rater, 0) if profiles else own
            literal.append(score(rest, predictions_for(rest, kept, **fields)))
    for metric in ["cramer", *["profile_gain"] * profiles]:
        fast = left_out(survey, predictions_for(survey, np.concatenate(values), **fields), metric)
        assert fast == pytest.approx([scores[metric] for scores in literal])


def test_the_model_panel_keeps_its_size_when_a_rating_leaves(monkeypatch):
    panel, chances = np.array([0, 2, 2, 1]), np.array([0.2, 0.5, 0.3])
    survey = named(survey_of([panel], 3))
    distances = {
        "wasserstein": stats.wasserstein_distance,
        "mean_mae": lambda model, human: abs(np.mean(model) - np.mean(human)),
        "var_mae": lambda model, human: abs(np.var(model) - np.var(human)),
    }
    for outcomes, tolerance in [(model_panels.MAX_OUTCOMES, 1e-10), (0, 0.04)]:
        monkeypatch.setattr(model_panels, "MAX_OUTCOMES", outcomes)
        for metric, distance in distances.items():
            literal = [
                sum(chances[[*one]].prod() * distance(one, np.delete(panel, i)) for one in product(range(3), repeat=4))
                for i in range(4)
            ]
            assert left_out(survey, predictions_for(survey, [chances]), metric) == pytest.approx(literal, abs=tolerance)


def without_rater(survey, run, rater):
    kept = (survey.responses["rater"] != rater).to_numpy()
    responses = survey.responses[kept].reset_index(drop=True)
    rest = replace(survey, responses=responses, profiles=responses[[]], points=survey.points[kept], named_raters=False)
    return rest, run.take(np.flatnonzero(run.rows["rater"] != rater)) if run.per_rater else run


@pytest.mark.parametrize("kind", ["probabilities", "counts", "profiles", "partial"])
def test_the_raters_part_is_near_a_jackknife_that_scores_everything_again(kind, monkeypatch):
    """That one fits the prior again, chooses the temperatures again, and draws a smaller model panel."""
    monkeypatch.setattr("cogbench.scoring.uncertainty.Design._curvature", lambda *_: 0)
    survey, (run, _) = Study(150, 8, 8, shift=0.7).draw(np.random.default_rng(1))
    run = of_kind(survey, run, kind).about(survey.situations.index[: 75 if kind == "partial" else None])
    scores = score(survey, run)
    again = pd.DataFrame(score(*without_rater(survey, run, str(rater))) for rater in range(8))
    for metric in ["cramer", "skill", "wasserstein", "mean_mae", *["wasserstein_tuned"] * (kind != "counts")]:
        added = (scores[f"{metric}_stderr"] ** 2 - scores[f"{metric}_stderr_fixed_raters"] ** 2) ** 0.5
        assert added == pytest.approx((7 * again[metric].var(ddof=0)) ** 0.5, rel=0.15), metric


@pytest.mark.parametrize(
    "study", [Study(60, 10, 10), Study(100, 2, 2), Study(100, 1, 8), Study(60, 5, 12, 0.3)], ids=str
)
def test_intervals_cover_and_equal_systems_seldom_differ(study):
    """Eighty repeats give each share to about 3 points. benchmarks/intervals.py has the precise figures."""
    found = simulate(study, repeats=80, seed=0, truth_situations=4000)
    assert found.filter(["cramer", "wasserstein", "skill"]).min() >= 0.85
    assert found["false verdicts"] <= 0.125 < 0.2 < found["by situation: false verdicts"]


def test_fresh_or_unnamed_raters_leave_the_error_by_situation():
    survey, (run, _) = Study(30, 4).draw(np.random.default_rng(0))
    run = of_kind(survey, run, "profiles")
    fresh, unnamed = score(survey, run), score(replace(survey, named_raters=False), run)
    assert fresh == pytest.approx(unnamed | {"raters": 120})
    means = Evaluation(survey, run).per_cell["cramer"].reshape(30, -1).mean(axis=1)
    assert [unnamed["cramer_stderr"], unnamed["cramer_df"]] == pytest.approx([stats.sem(means), 29])


@settings(max_examples=30)
@given(st.integers(0, 9999), st.integers(1, 4), st.sampled_from([0, 0.5]), st.sampled_from(["counts", "profiles"]))
@pytest.mark.filterwarnings("error")
def test_raters_never_move_a_score_or_narrow_an_error(seed, panel, missing, kind):
    survey, (run, _) = Study(12, panel, 4, missing).draw(np.random.default_rng(seed))
    run = of_kind(survey, run, kind)
    counted, plain = score(survey, run), score(replace(survey, named_raters=False), run)
    for metric in METRICS:
        assert counted[metric] == pytest.approx(plain[metric])
        error = plain[f"{metric}_stderr"]
        assert counted[f"{metric}_stderr_fixed_raters"] == pytest.approx(error)
        if error is not None:
            assert counted[f"{metric}_stderr"] >= error - 1e-12
            assert 1 - 1e-6 <= counted[f"{metric}_df"] <= plain[f"{metric}_df"] + 1e-6


def test_a_dimension_has_the_errors_of_a_study_of_it_alone():
    survey, runs = Study(20, 3, 5, missing=0.2).draw(np.random.default_rng(0))
    system, points = Evaluation(survey, runs[0]), survey.points[:, 2:3]
    alone = replace(survey, dimensions=survey.dimensions[2:3], points=points)
    own = [run.take(np.flatnonzero(run.rows["dimension"] == "d2")) for run in runs]
    row, scores = breakdowns.scores_by(system, breakdowns.dimensions(system)).loc["d2"].dropna(), score(alone, own[0])
    assert row.to_dict() == pytest.approx({key: scores[key] for key in row.index})
    test, expected = compare(survey, *runs)["dimensions"]["d2"], compare(alone, *own)["overall"]["cramer"]
    assert [test["stderr"], test["p"]] == pytest.approx([expected["stderr"], expected["p"]])
    assert (points == MISSING).any()


def test_the_priors_skill_and_valid_rate_do_not_depend_on_raters():
    survey, (run, _) = Study(20, 3, 3, missing=0.2).draw(np.random.default_rng(0))
    assert score(survey, baseline(survey, "prior"))["skill_stderr"] == pytest.approx(0)
    scores = score(survey, replace(run, rows=run.rows.assign(valid=np.linspace(0.5, 1, 80), asked=1)))
    assert (scores["valid_rate_stderr"], scores["valid_rate_df"]) == (scores["valid_rate_stderr_fixed_raters"], 19)


def test_f1_against_a_majority_covers_what_other_annotators_would_give():
    def scored(*design):
        survey, (run, _) = Study(*design, cuts=BENCHMARK["YES_OR_NO"]).draw(random)
        return score(survey, run)

    random = np.random.default_rng(0)
    truth, found = scored(5000, 3), pd.DataFrame(scored(200, 3, 3) for _ in range(60))
    for name in ("precision_micro", "recall_macro", "f1_micro"):
        errors = abs(found[name] - truth[name])
        assert np.mean(errors <= [*map(margin, found[f"{name}_stderr"], found[f"{name}_df"])]) >= 0.85
        assert np.mean(errors <= 2 * found[f"{name}_stderr_fixed_raters"]) < 0.75


def test_a_kappa_counts_raters_only_against_a_majority(tmp_path, cli):
    answers = (np.random.default_rng(0).random((60, 2, 3)) < [0.2, 0.5, 0.8]).astype(int)
    answers[:, 0, 0] = np.resize([1, 0], 60)
    found = json.loads(cli("agreement", yes_no_study(tmp_path, answers).path, "--json"))
    majority = found["kappa_with_rules"]["(majority)"]
    assert majority["macro_stderr"] > 2 * majority["macro_stderr_fixed_raters"]
    for own in (found["kappa_with_rules"]["a1"], found["kappa"]["a1, a2"]):
        assert (own["macro_stderr"], own["macro_df"]) == (own["macro_stderr_fixed_raters"], 59)


def test_every_form_of_a_table_says_what_plus_or_minus_is():
    table = ResultTable("t", "T", pd.DataFrame({"x": [0.5], "x_stderr": [0.1], "x_df": [2.0]}))
    assert table.markdown().endswith("| 0.500 ± 0.430 |\n\n± gives a 95% interval.\n")
    assert r"$\pm$ gives a 95\% confidence interval." in table.latex()
    assert table.exports()["csv"].decode().split() == ["x,x_stderr,x_df", "0.500000,0.100000,2.000000"]


def shown_by_commands(cli, folder, **provenance):
    replace(load_task("cogapp_sample").baseline("uniform"), provenance=provenance).save(run := folder / "run.parquet")
    cli("report", "cogapp_sample", run, "--output", folder / "report.html")
    page = (folder / "report.html").read_text()
    return cli("score", "cogapp_sample", run), cli("compare", "cogapp_sample", run, "prior"), page


def test_what_a_system_has_seen_is_said_by_every_command(cli, tmp_path):
    for text in shown_by_commands(cli, tmp_path, texts_seen_in_training=7, calibration={}):
        assert "trained on 7 of the task" in text
        assert "It is calibrated" in text
    scores = json.loads(cli("score", "cogapp_sample", tmp_path / "run.parquet", "--json"))
    assert (scores["texts_seen_in_training"], scores["calibrated"]) == (7, True)


def test_a_new_metrics_error_counts_raters(monkeypatch):
    def top_gap(panels):
        return abs(panels.predicted[:, -1] - panels.human[:, -1] / panels.size)

    monkeypatch.setitem(METRICS, "top_gap", Metric("top_gap", "The gap on the highest rating.", top_gap))
    survey, (run, _) = Study(200, 8, 8, shift=1).draw(np.random.default_rng(0))
    scores = score(survey, run)
    assert scores["top_gap_stderr"] > 1.5 * scores["top_gap_stderr_fixed_raters"]
