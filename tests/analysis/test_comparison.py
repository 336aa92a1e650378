"""`compare` and the paper's analyses."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cogbench import load_task
from cogbench.analysis import breakdowns
from cogbench.analysis.comparison import compare, holm
from cogbench.analysis.group_variances import group_sizes, group_variances, rater_groups
from cogbench.errors import CogbenchError
from cogbench.scoring.baselines import baseline
from cogbench.scoring.summary import Evaluation

from helpers.studies import ROOT, predictions_for, simulated, survey_of

# Zhou et al. 2025, Table A3: the unimodal and the flat situations of each dimension. The rest of 1,200 are bimodal.
UNIMODAL = "716 701 695 905 856 725 813 798 793 686 786 734 700 734 784 675 843 941 662 819 712"
FLAT = "16 15 12 2 5 13 15 8 11 17 16 20 11 13 11 19 12 8 25 7 12"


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
def test_with_unnamed_raters_the_paired_test_is_a_t_test_of_the_situations_means(situations, seed):
    survey, runs = simulated(situations, 3, seed, systems=2)
    a, b = (Evaluation(survey, run).per_cell["cramer"].reshape(-1, 3).mean(axis=1) for run in runs)
    test, expected = compare(survey, *runs)["overall"]["cramer"], stats.ttest_rel(b, a)
    assert [test["p"], test["low"], test["high"]] == pytest.approx([expected.pvalue, *expected.confidence_interval()])


def test_every_metric_that_both_runs_have_is_compared_in_its_own_direction(cli):
    survey, (a, b) = simulated(10, 2, 0, systems=2, per_rater=True)
    assert {"profile_gain", "var_mae_tuned"} <= compare(survey, a, b)["overall"].keys()
    assert not {"profile_gain", "var_mae_tuned"} & compare(survey, a, baseline(survey, "prior"))["overall"].keys()
    assert "B is better in skill" in cli("compare", "cogapp_sample", "majority", "prior", "--metric", "skill")


def test_holm():
    adjusted = holm({name: {"p": p} for name, p in zip("abcd", [0.04, 0.01, None, 0.03], strict=True)})
    assert [one["p_adjusted"] for one in adjusted.values()] == pytest.approx([0.06, 0.03, None, 0.06])


def test_the_compare_command(cli):
    found = json.loads(cli("compare", "cogapp_sample", "majority", "prior", "--json"))
    task = load_task("cogapp_sample")
    a, b = (Evaluation(task.survey, task.baseline(name)).per_cell["wasserstein"][::7] for name in ("majority", "prior"))
    assert found["paper_t_test"]["suddenness"] == pytest.approx(stats.ttest_ind(b, a, alternative="less").pvalue)
    assert "B is better in cramer" in cli("compare", "cogapp_sample", "majority", "prior")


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
    members = rater_groups(system)["ethnicity"]
    assert group_sizes(survey, members)["responses"].to_dict() == {"A": 90, "B": 30, "2 small groups": 30}
    for people in (True, False):
        variances = group_variances(system, members, people=people)
        assert variances.loc["B"].to_numpy() == pytest.approx(survey.points[ethnicity == "B"].var(axis=0))
        moments = breakdowns.moments_by_dimension(system, people=people)
        assert moments["variance"].to_numpy() == pytest.approx(survey.points.reshape(30, 5, 2).var(axis=1).mean(axis=0))


def test_cells_where_people_agree_and_split():
    survey = survey_of([[0, 1, 1], [1, 2, 3], [0, 3, 2], [4]], 5)
    system = Evaluation(survey, predictions_for(survey, np.eye(5)[[1, 1, 4, 4]]))
    assert breakdowns.consensus(system).codes.tolist() == [0, 1, 2, -1]
    assert breakdowns.worst_situations(system, 1, 3)[0][0] == pytest.approx(4 / 3)


def test_without_skill_one_dimension_does_not_decide_for_a_mixed_task(tmp_path, monkeypatch, cli):
    """These answers do not depend on the situation, so the prior leaves nothing to remove."""
    monkeypatch.chdir(tmp_path)
    studies = ROOT / "tests/inputs/studies"
    cli("new-task", "own", "--data", studies / "qualtrics_wide.csv", "--texts", studies / "vignettes.csv")
    survey = load_task("own.yaml").survey
    systems = baseline(survey, "uniform"), baseline(survey, "prior")
    with pytest.raises(CogbenchError, match=r"skill has no value.* --metric: brier, .*cramer_1to7"):
        compare(survey, *systems)
    assert compare(survey, *systems, "brier")["metric"] == "brier"
