"""A report on several tasks: systems by corpora, and robustness."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogbench
from cogbench import CogbenchError, load_task
from cogbench.analysis.robustness import AVERAGE, average, robustness, variant_groups
from cogbench.publishing.lineup import line_up
from cogbench.rendering.overview import Overview
from cogbench.scoring.summary import Evaluation

from helpers.studies import ROOT, mixed_study, mixed_table, noisy_run, simulated, study, twelve_situations

pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    """Two variants of one study, and another study."""
    monkeypatch.chdir(tmp_path)
    (other := tmp_path / "other").mkdir()
    return (
        study(tmp_path, twelve_situations(), name="plain"),
        study(tmp_path, None, name="turned", option_order="reversed"),
        mixed_study(other, mixed_table(6), ["emotion"], name="choices"),
    )


def run_of(task, model, seed=0, /, **more):
    provenance = {"task": task.name, "model": model, "method": task.spec.method} | more
    return replace(noisy_run(task, seed=seed), provenance=provenance)


def exported(name):
    return pd.read_csv(f"out/{name}.csv").set_index("system")


def test_a_group_and_a_folder_give_systems_by_corpora(tasks, tmp_path, cli):
    plain, turned, choices = tasks
    runs = {
        "a1": run_of(plain, "org/a", 1),
        "a2": run_of(turned, "org/a", 2),
        "a3": run_of(choices, "org/a", 3),
        "b1": run_of(plain, "b", 4),
        "b2": run_of(plain, "b", 5, task="plain_sampled", method="sampled"),
        "b3": run_of(plain, "b", 6).about(["s1"]),
        "c": run_of(plain, "c", task="elsewhere"),
    }
    for name, run in runs.items():
        run.save(f"runs/{name}.parquet")
    (tmp_path / "all.yaml").write_text("group: all\ntask: [plain, {task: turned}, choices, cogapp_sample]\n")
    cli("report", "all.yaml", "runs", "--export", "out")

    table = exported("scores")
    assert list(table.index) == ["a", "b", "b (sampled)", "uniform", "majority", "prior"]
    for task, run, metric in (plain, "a1", "cramer"), (turned, "a2", "cramer"), (choices, "a3", "brier"):
        for end in ("", "_stderr"):
            expected = task.score(runs[run])[metric + end]
            assert table.loc["a", f"{task.name}: {metric}{end}"] == pytest.approx(expected, abs=1e-6)
        assert table.loc["prior", f"{task.name}: {metric}"] == pytest.approx(task.score("prior")[metric], abs=1e-6)
    assert table.loc["b", ["turned: cramer", "choices: brier"]].isna().all()
    page = (tmp_path / "report.html").read_text()
    assert "other tasks are left out: elsewhere" in page and "There is no run of cogapp_sample" in page
    assert "Partial runs of b are left out" in page

    first, second = runs["a1"], runs["a2"]
    scores = [plain.score(run)["cramer"] for run in (first, second)]
    expected = {
        "runs": 2,
        "lowest": min(scores),
        "highest": max(scores),
        "sd": np.std(scores, ddof=1),
        "moved": abs(first.values - second.values).sum(axis=1).mean() / 2,
        "average": plain.score(replace(first, values=(first.values + second.values) / 2))["cramer"],
    }
    assert exported("robustness_plain")[list(expected)].to_dict("index") == {"a": pytest.approx(expected, abs=1e-6)}
    each = exported("robustness_plain_runs").set_index("run")
    test = cogbench.compare(plain, first, second)["overall"]["cramer"]
    assert each.loc["turned", ["change", "change_stderr"]].tolist() == pytest.approx(
        [test["difference"], test["stderr"]], abs=1e-6
    )


def test_tables_without_a_record_find_their_task_and_are_joined_by_name(tasks, tmp_path, cli):
    plain, turned, choices = tasks
    for task in (plain, choices):
        noisy_run(task).to_frame().to_csv(f"{task.name}.csv", index=False)
    cli(
        "report",
        f"{plain.path}, {choices.path}",
        "choices.csv",
        "plain.csv",
        *["--name", "ours"] * 2,
        "--export",
        "out",
    )
    assert exported("scores").loc["ours", ["plain: cramer", "choices: brier"]].notna().all()
    for given, message in [([plain, turned], "does not say which of these"), ([choices, "cogapp_sample"], "fits none")]:
        with pytest.raises(CogbenchError, match=message):
            cogbench.report(given, "plain.csv")


def test_what_cannot_stand_in_one_table_is_refused(tasks, tmp_path):
    plain, _, choices = tasks
    whole = run_of(plain, "a")
    (tmp_path / "loop.yaml").write_text("group: loop\ntask: [plain, loop]\n")
    (tmp_path / "typo.yaml").write_text("group: typo\ntask: [plain, plane]\n")
    for given, runs, keys, message in [
        ([plain, choices], [whole, whole], {}, "2 runs of a on plain"),
        ([plain, choices], [whole, run_of(plain, "b").about(["s1", "s2"])], {}, "cover different situations"),
        ([plain, choices], [whole], {"names": ["x", "y"]}, "The systems are a"),
        ([plain, choices], [], {}, "at least one run"),
        ([], [whole], {}, "at least one task"),
        ("loop.yaml", [whole], {}, "lists itself"),
        ("typo.yaml", [whole], {}, "lists 'plane'"),
    ]:
        with pytest.raises(CogbenchError, match=message):
            cogbench.report(given, runs, **keys)


def test_two_checkpoints_of_one_name_stay_apart_and_a_partial_variant_is_named(tasks):
    plain, turned, _ = tasks
    runs = [run_of(plain, "a", revision="1"), run_of(plain, "a", revision="2")]
    runs.append(run_of(turned, "a", 1, revision="2").about(["s1", "s2", "s3"]))
    cogbench.report([plain, turned], runs, export="out")
    assert list(exported("scores").index[:2]) == ["a (1)", "a (2)"]
    first = exported("robustness_plain_runs").loc["a (2)", "cramer"].iloc[0]
    assert first == pytest.approx(plain.score(runs[1].about(["s1", "s2", "s3"]))["cramer"], abs=1e-6)
    for name in ("scores", "robustness_plain"):
        assert "Only 3 of 12 situations" in (plain.path.parent / f"out/{name}.tex").read_text()
    lineup = line_up([plain, turned], runs, [], reworded=False, encoding="utf-8")
    (figure,) = Overview(lineup, reported=False).sections()[1].figures
    assert figure.source == "plain. Only 3 of 12 situations."


def test_each_warning_comes_once_and_a_task_without_one_score_has_no_column(tasks, tmp_path):
    (folder := tmp_path / "lone").mkdir()
    lone, plain = mixed_study(folder, mixed_table(6, raters=1), ["sudden", "emotion"], name="lone"), tasks[0]
    runs = [run_of(task, model, texts_seen_in_training=2) for task, model in [(plain, "a"), (plain, "b")]]
    page = cogbench.report([plain, lone], [*runs, run_of(lone, "a"), run_of(lone, "c")], export="out").read_text()
    starts = [
        "No one score covers the ratings of lone.",
        "a, on plain; b: It was trained on 2",
        "lone: There is one rater",
        "lone: brier, cramer and skill are undefined",
    ]
    warnings = re.findall(r'class="warning">(.*)', page)
    assert all(warning.startswith(start) for warning, start in zip(warnings, starts, strict=True))
    assert not exported("scores").filter(like="lone").size


def test_only_other_wordings_and_orders_are_variants(tmp_path):
    columns = {"id": "id", "text": "text", "rater": "rater", "fields": {"emotion": "id"}, "profile": ["rater"]}
    changes = {
        "plain": {},
        "template": {"template": "reworded2.j2"},
        "statement": {"dimensions": {"suddenness": {"statement": "It came fast."}, "effort": None}},
        "method": {"method": "sampled"},
        "told_more": {"template": "zhou2025_emovis.j2"},
        "profile": {"profile": "rater"},
        "gold": {"dimensions": {"suddenness": {"reverse": True}, "effort": None}},
    }
    groups = variant_groups([study(tmp_path, name=name, columns=columns, **keys) for name, keys in changes.items()])
    assert [len(group) for group in groups] == [3, 1, 1, 1, 1]


def test_a_model_that_ignores_a_reversal_correlates_at_minus_one_and_one_that_follows_it_does_not_move():
    survey, (run,) = simulated(20, 2, seed=0, per_rater=True)
    runs = {"first": run, "same": run, "mirrored": replace(run, values=run.values[:, ::-1])}
    found = robustness({name: Evaluation(survey, one) for name, one in runs.items()}, "cramer").variants
    assert [found["same"][key] for key in ("change", "moved", "mean_moved", "correlation")] == pytest.approx(
        [0, 0, 0, 1]
    )
    assert found["mirrored"]["correlation"] == pytest.approx(-1)
    assert found[AVERAGE]["moved"] == pytest.approx(found["mirrored"]["moved"] / 3)


def test_the_average_of_sampled_runs_scores_as_the_average_of_their_distributions():
    survey, exact = simulated(600, 4, seed=0, systems=2)
    random = np.random.default_rng(0)
    sampled = [replace(run, values=random.multinomial(3, run.values), kind="counts", temperature=None) for run in exact]
    truth, found = (Evaluation(survey, average([Evaluation(survey, run) for run in own])) for own in (exact, sampled))
    # Six samples alone would add about 0.08.
    assert found.scores["cramer"] == pytest.approx(truth.scores["cramer"], abs=0.015)


@pytest.mark.corpora
@pytest.mark.parametrize("reported", [False, True])
def test_the_papers_figures_come_on_request(tmp_path, monkeypatch, reported):
    monkeypatch.chdir(tmp_path)
    run = ROOT / "results/cogapp_covidet/one_pass.parquet"
    cogbench.report([load_task("cogapp_covidet"), "cogapp_sample"], run, export="out", reported=reported)
    table = exported("paper")
    assert ("CADE-LSM (reported)" in (tmp_path / "out/paper.tex").read_text()) == reported
    assert table["CovidET: wasserstein"].get("CADE-LSM (reported)") == (1.112 if reported else None)


def test_a_report_on_one_task_tells_two_runs_of_a_model_apart_by_their_settings(tasks, tmp_path):
    plain, *_ = tasks
    runs = [run_of(plain, "a"), replace(run_of(plain, "a", 1), temperature=2.0)]
    cogbench.report(plain, runs, output="page.html", export="out")
    assert {"a", "a (temperature=2)"} <= set(exported("scores").index)
    assert "a (2)" not in (tmp_path / "page.html").read_text()
