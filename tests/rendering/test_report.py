"""What a report says and holds. Figures are drawn only when they are read, so most of these tests draw none."""

import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import cogbench
from cogbench.analysis import breakdowns
from cogbench.rendering import figures
from cogbench.rendering.canvas import wrapped
from cogbench.rendering.look_up import shown_situations
from cogbench.rendering.report import Report
from cogbench.scoring.metrics import metric_of
from cogbench.scoring.summary import Evaluation

from helpers.studies import AGREEMENT, mixed_study, mixed_table, noisy_run, simulated, study, survey_of, yes_no_study


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """A task whose five raters follow the text, and runs that are good, as good, too high on one dimension and bad."""
    survey, (good, also_good) = simulated(60, 2, 0, systems=2)
    table = pd.DataFrame(survey.points + 1, columns=["suddenness", "effort"])
    table = table.assign(id=survey.responses["situation"], rater=table.index, text="Story.")
    task = study(tmp_path_factory.mktemp("graded"), table.to_csv(index=False))
    rows = good.rows.replace({"dimension": {"d0": "suddenness", "d1": "effort"}})
    high = np.where((rows["dimension"] == "effort").to_numpy()[:, None], np.eye(5)[4], good.values)
    values = {"good": good.values, "twin": also_good.values, "high": high, "bad": good.values[:, ::-1]}
    return task, {name: replace(good, rows=rows, values=own) for name, own in values.items()}


def sections_of(task, runs, **options):
    return {section.heading: section for section in Report(task, runs, **options).sections()}


def findings(task, runs):
    return " ".join(sections_of(task, runs)["Findings"].html.striptags().split())


def table(section, name):
    return next(one.frame for one in section.tables if one.name == name)


def test_only_a_paired_test_calls_a_system_better(graded):
    task, runs = graded
    best, second = sorted(["good", "twin"], key=lambda name: task.score(runs[name])["cramer"])
    assert not cogbench.compare(task, runs["good"], runs["twin"])["overall"]["cramer"]["significant"]
    said = findings(task, {name: runs[name] for name in ("bad", second, best)})
    assert f"{best} has the lowest cramer, {task.score(runs[best])['cramer']:.3f} ±" in said
    assert f"These ratings cannot tell it from {second}. It is better than bad." in said
    assert f"{best} and {second} are better than the baseline that ignores the text" in said
    assert "bad is worse than that baseline" in said
    said = findings(task, {"good": runs["good"], **dict.fromkeys("abc", runs["bad"])})
    assert "{0:.1f} to {0:.1f} for the other 3 systems".format(task.score(runs["bad"])["worth_raters"]) in said
    assert "It is better than the other 3 systems" in said
    assert "The other 3 systems are worse than that baseline" in said


def test_the_findings_name_the_largest_bias_and_the_worst_dimension(graded):
    task, runs = graded
    said, gap = findings(task, {"high": runs["high"]}), 4 - task.survey.points[:, 1].mean()
    assert f"biased on effort: {gap:.2f} points too high" in said
    assert "lowest cramer on suddenness, and its highest on effort" in said
    highest = replace(runs["high"], values=np.eye(5)[np.where(runs["high"].rows["dimension"] == "effort", 4, 3)])
    assert f"2 of 2 dimensions. Of these, the largest bias is on effort: {gap:.2f}" in findings(task, {"top": highest})
    said = findings(task, {"flat": task.baseline("prior")})
    assert "flat is not shown to differ from the baseline" in said
    assert "is not shown to rate too high or too low" in said


def test_the_findings_lead_with_worth_and_tell_signal_from_bias(graded):
    task, runs = graded
    good, high, prior = (task.score(run) for run in (runs["good"], runs["high"], "prior"))
    said = findings(task, {name: runs[name] for name in ("high", "good")})
    assert said.startswith(f"good is worth about {good['worth_raters']:.1f} raters (95% interval: ")
    assert f"{high['worth_raters']:.1f} for high and {prior['worth_raters']:.1f} for ignoring the text" in said
    assert f"high has a correlation of {high['mean_correlation']:.2f} with" in said
    assert f"recalibrated from a cramer of {high['cramer']:.3f} to about {high['cramer_remaining']:.3f}" in said


def test_a_negative_cramer_is_explained(graded):
    task, runs = graded
    copied = replace(runs["good"], values=task.survey.counts.reshape(-1, 5) / 5)
    assert task.score(copied)["cramer"] < 0
    said = findings(task, {"copy": copied, "good": runs["good"]})
    assert said.startswith("copy is perfect within the noise")
    assert "can fall below it because the noise" in said


@pytest.mark.parametrize("per_rater", [False, True])
def test_bias_is_the_gap_between_the_means_with_its_error(per_rater):
    survey, (run,) = simulated(30, 2, 1, per_rater=per_rater)
    predicted = (run.values @ np.arange(5)).reshape(30, -1, 2).mean(axis=1)
    gaps = predicted - survey.points.reshape(30, 5, 2).mean(axis=1)
    found = breakdowns.dimension_scores(Evaluation(survey, run))
    assert found["bias"].to_numpy() == pytest.approx(gaps.mean(axis=0))
    assert found["bias_stderr"].to_numpy() == pytest.approx(stats.sem(gaps))


def test_dimensions_are_ranked_by_cramer_and_every_metric_is_defined(graded):
    task, runs = graded
    sections = sections_of(task, {"high": runs["high"], "bad": runs["bad"]})
    assert table(sections["Dimensions"], "dimensions").groupby("system")["cramer"].is_monotonic_increasing.all()
    assert table(sections["Dimensions"], "best_and_worst")["rank 1"].tolist()[:2] == ["suddenness", "effort"]
    for section in sections.values():
        for one in section.tables:
            shown = {metric.name for metric in map(metric_of, one.header) if metric}
            assert shown <= {*section.terms, *section.terms_of(one)}
        assert all(figure.source == "study" for figure in section.figures)


def test_sections_that_mean_nothing_are_left_out(tmp_path):
    random = np.random.default_rng(0)
    three = yes_no_study(tmp_path, random.integers(2, size=(12, 2, 3)), "three")
    one = yes_no_study(tmp_path, random.integers(2, size=(12, 2, 1)), "one")
    choices = mixed_study(tmp_path, dimensions=["emotion"], scale=None)
    expected = {
        three: ["Dimensions", "Share of “Yes” and variance", "Where people agree and split", "Worst situations"],
        one: ["Dimensions", "Share of “Yes”", "Worst situations"],
        choices: ["Distributions", "Where people agree and split", "Worst situations", "Modality"],
    }
    for task, titles in expected.items():
        found = [*sections_of(task, {"guess": task.baseline("uniform")})]
        assert found[found.index("Look up a situation") + 1 : -1] == titles


def test_options_are_shown_by_their_words(tmp_path):
    task = mixed_study(tmp_path)
    sections = sections_of(task, {"noise": noisy_run(task)})
    agreement = table(sections["Distributions (scale from 1 to 7)"], "distributions_1to7")
    assert [*agreement][2:] == [f"{number}: {word}" for number, word in enumerate(AGREEMENT, 1)]
    slider = table(sections["Distributions (slider from 0 to 100 in 5 bins)"], "distributions_0to100_5bins")
    assert [*slider][2:4] == ["1: 0 to under 20 (Not at all)", "2: 20 to under 40"]
    assert table(sections["Worst situations (No or Yes)"], "worst_0to1")["people"].str.match("Yes|No").all()


def test_without_texts_no_file_holds_one(tmp_path, cli):
    ratings = mixed_table(3).assign(place="Zanzibar")
    columns = {"id": "id", "text": "text", "rater": "rater", "fields": ["place"]}
    task = mixed_study(tmp_path, ratings, ["sudden"], columns=columns)
    page, out = tmp_path / "report.html", tmp_path / "out"

    def quoted(*options):
        cli("report", task.path, "prior", "--output", page, "--export", out, *options)
        files = [path.read_bytes() for path in (page, *out.iterdir())]
        files += map(b64decode, re.findall(r'base64,([^"]*)"', page.read_text()))
        return {word for word in (b"Story", b"Zanzibar") for data in files if word in data}

    with_texts = sections_of(task, {"prior": task.baseline("prior")})
    assert "Zanzibar" in with_texts["Look up a situation"].html
    assert b"Story" in with_texts["Worst situations"].figures[0].files["svg"]
    assert not quoted("--no-texts")
    (out / "worst_2.pdf").write_text("Story")
    with pytest.raises(SystemExit, match=r"worst_2\.pdf, from an earlier report"):
        quoted("--no-texts")


@pytest.mark.parametrize(("name", "shown"), [("s7", "s7"), ("Thunder", "situation 1"), ("a storm", "situation 1")])
def test_an_id_that_gives_its_text_away_is_left_out_too(name, shown):
    survey = replace(survey_of([[0]], 5), situations=pd.DataFrame({"text": ["thunder"]}, [name]))
    assert shown_situations(survey, texts=False).to_dict("records") == [{"id": shown}]


def test_a_figure_says_whose_it_is_and_cuts_no_name():
    names = [f"{'AN-ORGANISATION/A-Long-Model_Name-' * 3}{end}" for end in ("first", "second")]
    values = pd.DataFrame(np.eye(2), ["a_dimension_with_a_long_name", "d"], names)
    figure = replace(figures.dots("name", names[0], values, "label"), source="my_task")
    written = "".join(re.findall(r">([^<>]*)</text>", figure.files["svg"].decode())).replace(" ", "")
    assert [written.count(name) for name in (*names, "my_task", values.index[0])] == [2, 1, 1, 1]
    canvas = figure._canvas()
    drawn = canvas.get_tightbbox()
    assert canvas.bbox_inches.padded(0.01).count_contains(drawn.corners()) == 4


@given(st.text("aW_ -\n語é"), st.integers(5, 60))
def test_wrapping_loses_no_letter(text, width):
    assert [*filter(str.isalnum, wrapped(text, width))] == [*filter(str.isalnum, text)]
