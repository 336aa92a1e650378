"""`--by`: what it estimates, that it is fair, and what the commands show."""

import json
import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cogbench
from cogbench import CogbenchError
from cogbench.analysis.subgroup_gaps import compare_by, score_by
from cogbench.analysis.subgroups import Subgroups
from cogbench.scoring.summary import Evaluation

from helpers.studies import KINDS, ROOT, mixed_study, mixed_table, noisy_run, predictions_for, survey_of

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "benchmarks")
    BENCHMARK = runpy.run_path(str(ROOT / "benchmarks/subgroups.py"))
Study, Groups, simulate = (BENCHMARK[name] for name in ("Study", "Groups", "simulate"))
COLUMNS = {"id": "id", "text": "text", "rater": "rater", "profile": ["age", "side"], "fields": ["topic"]}


def by_raters(survey, run, labels):
    survey = replace(survey, profiles=pd.DataFrame({"group": labels}))
    return score_by(Evaluation(survey, run), Subgroups.of(survey, "group"))


def groups_of(values, column="x"):
    survey = survey_of([[0]] * len(values), 2)
    found = Subgroups.of(replace(survey, profiles=pd.DataFrame({column: [*map(str, values)]})), column)
    return list(zip(found.names, np.bincount(found.group), strict=True))


@settings(max_examples=10)
@given(st.integers(0, 9999), st.booleans())
def test_a_groups_score_is_its_definition(seed, per_rater):
    random = np.random.default_rng(seed)
    survey = replace(survey_of([random.integers(4, size=size) for size in (4, 4, 4, 3, 2, 1)], 4), named_raters=True)
    run = predictions_for(survey, random.dirichlet([1] * 4, 18 if per_rater else 6), per_rater)
    table = survey.responses.assign(group=survey.responses["rater"].map(dict(zip("0123", "abab", strict=True))))
    predicted = run.values if per_rater else run.values[table["situation"]]
    gaps = (predicted - np.eye(4)[survey.points[:, 0]]).cumsum(axis=1)
    rows = list(table.itertuples())

    def beside(row, same):
        others = [one for one in rows if one.situation == row.situation and one != row]
        own = [one.Index for one in others if (one.group == row.group) == same]
        return gaps[own].mean(axis=0) if own else None

    def product(row):
        if beside(row, True) is not None:
            return gaps[row.Index] @ beside(row, True)
        witnesses = [one for one in rows if one.group == row.group and one.rater != row.rater]
        lean = np.mean([gaps[one.Index] - beside(one, False) for one in witnesses if beside(one, False) is not None], 0)
        return np.nan if beside(row, False) is None else gaps[row.Index] @ (beside(row, False) + lean)

    literal = table.assign(value=[*map(product, rows)]).groupby(["group", "situation"])["value"].mean()
    found = by_raters(survey, run, table["group"])
    assert {name: own["value"] for name, own in found["groups"].items()} == pytest.approx(
        literal.groupby("group").mean().to_dict()
    )
    assert [(own["ratings"], own["alone"]) for own in found["groups"].values()] == [(9, 1), (8, 2)]
    assert found["caveats"] == ["For want of another to be paired with, the scores leave out 1 rating."]


@pytest.mark.parametrize("dimensions", [["sudden", "fair"], ["emotion"], list(KINDS)])
def test_whole_panels_give_the_score_of_the_group_alone(tmp_path, dimensions):
    table = mixed_table(12, 10).assign(side=lambda own: own["rater"] % 2, topic=lambda own: own["id"] // 6)
    task = mixed_study(tmp_path, table, dimensions, columns=COLUMNS)
    run = noisy_run(task)
    run = replace(run, values=np.random.default_rng(0).multinomial(9, run.values) * 1.0, kind="counts")
    found = {column: cogbench.score(task, run, by=column)["by"] for column in ("side", "topic")}
    for column, own in found.items():
        alone = mixed_study(tmp_path, table[table[column] == 1], dimensions, columns=COLUMNS)
        system = Evaluation(alone.survey, run.about(alone.survey.situations.index))
        cells = [
            part.per_cell["cramer"] / (part.survey.scale.size - 1 if len(system.parts) > 1 else 1)
            if part.survey.is_ordered
            else part.per_cell["brier"]
            for part in system.parts.values()
        ]
        assert own["groups"]["1"]["value"] == pytest.approx(np.concatenate(cells).mean())
        if own["metric"] != "pooled_distance":
            error = system.scores[f"{own['metric']}_stderr_fixed_raters"]
            assert own["groups"]["1"]["stderr_fixed_raters"] == pytest.approx(error)


def test_shuffled_groups_have_a_gap_one_time_in_twenty():
    """These repeats give the share to about 2 points. benchmarks/subgroups.py has the precise figures."""
    found = simulate(Groups(Study(60, 5, 60), (0.6, 0.25, 0.15)), repeats=100, seed=0)
    assert 0.01 < found["a gap is found"] < 0.1
    assert found["last group"] == pytest.approx(found["first group"], abs=0.01)


def test_a_lone_rater_is_not_marked_down_for_disagreeing_and_a_planted_gap_is_found():
    noisier, higher = (simulate(Groups(Study(400, 5, shift=0), last=last), 10, 0) for last in ("noisier", "higher"))
    assert noisier["a gap is found"] <= 0.2
    assert [noisier["first group"], noisier["last group"]] == pytest.approx([0, 0], abs=0.005)
    assert higher["a gap is found"] == 1
    assert abs(higher["first group"]) < 0.005 < 0.02 < higher["last group"]


def test_compare_gives_the_difference_of_the_two_scores():
    survey, runs, subgroups = Groups(Study(200, 5), last="higher").draw(np.random.default_rng(0))
    a, b = (Evaluation(survey, run) for run in runs)
    found, first, second = compare_by(a, b, subgroups)["groups"], score_by(a, subgroups), score_by(b, subgroups)
    for name, own in found.items():
        assert [own["a"], own["b"]] == [first["groups"][name]["value"], second["groups"][name]["value"]]
        assert own["value"] == pytest.approx(own["b"] - own["a"])
    # A rates too high for everybody but the last group, which does so too.
    assert [own["significant"] for own in found.values()] == [False, True]
    assert found["1"]["gap"]["significant"]
    assert {own["gap"]["p"] for own in compare_by(a, a, subgroups)["groups"].values()} == {1}


def test_numbers_come_in_bands_and_words_by_their_count():
    assert groups_of([*range(18, 26), 0, "", "Prefer not to say", "revoked"], "age") == [
        *((f"{age} to {age + 1}", 2) for age in (18, 20, 22, 24)),
        ("revoked", 1),
        ("(not stated)", 3),
    ]
    assert groups_of([10, 0, "2,5", 2.5, "b", "A", "a "]) == [("0", 1), ("2.5", 2), ("10", 1), ("A", 2), ("b", 1)]
    assert groups_of(["a"] * 200 + ["b"] * 3 + ["c", "d"]) == [("a", 200), ("b", 3), ("(2 other values)", 2)]
    assert groups_of([1] * 30 + [*range(2, 12)])[0] == ("1", 30)
    assert groups_of(["many"] * 2 + [f"word {i}" for i in range(30)])[::19] == [("many", 2), ("(12 other values)", 12)]


def test_what_cannot_be_grouped_is_refused(tmp_path):
    table = mixed_table(4, 2).assign(side="left", topic="x")
    task = mixed_study(tmp_path, table, ["sudden"], columns=COLUMNS)
    for column, message in {
        "Age": "Did you mean 'age'",
        "text": "in neither",
        "side": "only the group",
        "age": "no group",
    }.items():
        with pytest.raises(CogbenchError, match=message):
            cogbench.score(task, "uniform", by=column)


def test_the_commands_and_functions_show_the_same_groups(cli):
    scores = cogbench.score("cogapp_sample", "uniform", by="gender")
    assert scores == json.loads(cli("score", "cogapp_sample", "uniform", "--by", "gender", "--json"))
    assert list(scores["by"].to_frame().index) == ["Female", "Male"]
    assert "No score for (not stated)" in repr(scores)
    assert repr(scores["by"]) in cli("score", "cogapp_sample", "--baseline", "uniform", "--by", "gender")
    compared = cogbench.compare("cogapp_sample", "uniform", "prior", by="gender")
    assert repr(compared) + "\n" == cli("compare", "cogapp_sample", "uniform", "prior", "--by", "gender")
    assert compared["by"]["groups"]["Male"]["a"] == scores["by"]["groups"]["Male"]["value"]


def test_the_report_shows_a_fields_groups_as_text_and_one_of_a_single_situation_untested(cli, tmp_path):
    table = mixed_table(5, 4).assign(side="left", topic=lambda own: np.take(["<b>", "work", "once"], own["id"] // 2))
    task = mixed_study(tmp_path, table, ["emotion"], columns=COLUMNS)
    found, page, out = cogbench.score(task, "uniform", by="topic")["by"], tmp_path / "report.html", tmp_path / "out"
    assert found["groups"]["once"]["low"] is found["groups"]["once"]["gap"]["p"] is None
    assert found["groups"]["work"]["gap"]["p_adjusted"] == found["groups"]["<b>"]["gap"]["p"]
    cli("report", task.path, "uniform", "--by", "topic", "--output", page, "--export", out)
    assert f"<li><b>uniform (1)</b>: {found.verdict}</li>" in page.read_text()
    assert "By topic" in page.read_text() and "&lt;b&gt;" in page.read_text()
    assert pd.read_csv(out / "by_group.csv")["brier"].tolist() == pytest.approx([*found.to_frame()["value"]], abs=1e-5)
    with pytest.raises(CogbenchError, match="--no-texts hides"):
        cogbench.report(task, "uniform", page, by="topic", texts=False)
    with pytest.raises(CogbenchError, match="takes one task"):
        cogbench.report([task, "cogapp_sample"], "uniform", page, by="topic")


def test_groups_are_scored_at_the_given_temperature_and_on_a_partial_run():
    task = cogbench.load_task("cogapp_sample")
    run = noisy_run(task).about(task.survey.situations.index[:5])
    cold = cogbench.score(task, run, 0.5, by="gender")["by"]
    assert cold == cogbench.score(task, replace(run, temperature=0.5), by="gender")["by"]
    assert cold != cogbench.score(task, run, by="gender")["by"]
    assert cold["groups"]["Male"]["situations"] == 5
