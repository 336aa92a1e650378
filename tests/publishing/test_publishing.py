"""Bundles, the leaderboard, and both pages in a real browser."""

import csv
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cogbench import CogbenchError, Predictions, load_task, predict
from cogbench.publishing.bundles import Bundle, builtin_task, verify
from cogbench.rendering.result_table import ResultTable
from cogbench.scoring.metrics import METRICS

from helpers.browser import WIDTHS, clipped, page_in_chromium
from helpers.models import tiny_lm
from helpers.studies import FROZEN, ROOT, study, yes_no_study

HOSTILE = "=1+1 <img src=x onerror=alert(1)></script> $a_b$ | {{ 7*7 }} \\input"


@pytest.fixture(scope="module")
def run():
    return predict("cogapp_covidet", tiny_lm(config={"num_hidden_layers": 1}))


@pytest.fixture
def publish(tmp_path, cli, run):
    def published(*options, partial=False, **provenance):
        made = run.provenance | {"model": "/home/someone/my-model"} | provenance
        replace(run, partial=partial, provenance=made).save(tmp_path / "runs/model/predictions.parquet")
        cli("publish", tmp_path / "runs", "--results", tmp_path / "results", "--trained-on", "no-ratings", *options)
        return tmp_path / "results/cogapp_covidet"

    return published


@pytest.mark.corpora
def test_a_bundle_has_its_record_and_no_text_key_or_path(publish, run):
    folder = publish(description="sk-secret", adapter="checkpoints/lora")
    assert sorted(path.stem for path in folder.glob("*.json")) == ["majority", "my-model+lora", "prior", "uniform"]
    bundle, stored = Bundle.read(folder / "my-model+lora.json"), Predictions.load(folder / "my-model+lora.parquet")
    assert stored.provenance == bundle.provenance
    assert bundle.scores["cramer"] == pytest.approx(load_task("cogapp_covidet").score(run)["cramer"])
    assert {
        "local",
        "backend",
        "dtype",
        "task_version",
        "chat_template_sha256",
        "versions",
    } <= stored.provenance.keys()
    assert list(stored.rows) == ["item_id", "dimension", "valid", "asked"]
    assert not any(word in bundle.model_dump_json() for word in ("sk-secret", "someone", "checkpoints"))
    with pytest.raises(SystemExit, match="exists"):
        publish(adapter="checkpoints/lora")


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"partial": True}, "partial run"),
        ({"task": "cogapp_sample_sampled"}, "embedded sample"),
        ({"task": "mine"}, "built-in task"),
        ({"prompts_sha256": "another"}, "in prompts_sha256"),
        ({"texts_seen_in_training": 2}, "no test"),
    ],
)
def test_what_is_refused(publish, tmp_path, keys, message):
    with pytest.raises(SystemExit, match=message):
        publish(**keys)
    assert not (tmp_path / "results").exists()


@pytest.mark.corpora
def test_the_check_recomputes_and_never_skips(publish, tmp_path, cli, monkeypatch):
    record, options = publish() / "my-model.json", ["--results", tmp_path / "results"]
    (tmp_path / "README.md").write_text("Hello\n<!-- leaderboard -->\nold\n<!-- /leaderboard -->\n")
    with pytest.raises(SystemExit, match="does not show the bundles"):
        cli("leaderboard", "--check", *options)
    cli("leaderboard", *options)
    tables = (tmp_path / "results/leaderboard.md").read_text()
    assert re.search(r"my-model \(only \S+ valid answers\) \| prompted", tables)
    assert "4 bundles, all recomputed" in cli("leaderboard", "--check", *options)
    stored = json.loads(record.read_text())
    record.write_text(json.dumps(stored | {"track": "baseline", "scores": stored["scores"] | {"cramer": 0.01}}))
    with pytest.raises(SystemExit, match="from its predictions: track, cramer"):
        cli("leaderboard", "--check", *options)
    builtin_task.cache_clear()
    damaged = tmp_path / "data/covidet/CovidET-Appraisals.csv"
    damaged.parent.mkdir(parents=True)
    damaged.touch()
    monkeypatch.setenv("COGBENCH_DATA_DIR", str(tmp_path / "data"))
    with pytest.raises(SystemExit, match="cut or altered"):
        cli("leaderboard", "--check", *options)


def test_the_kept_results_rank_by_cramer_within_tracks(cli):
    rows = pd.DataFrame(json.loads(cli("leaderboard", "--json", "--results", ROOT / "results")))
    measured, envent = rows[rows["measured"]], rows[rows["task"] == "cogapp_envent"].set_index("system")
    ranked = measured.assign(score=measured["cramer"].fillna(measured["brier"]))
    assert ranked.groupby(["task", "track"])["score"].is_monotonic_increasing.all()
    assert set(measured["track"]) == {"baseline", "prompted", "few-shot", "fine-tuned", "calibrated", "history"}
    assert envent.loc["Qwen2.5-72B", ["measured", "wasserstein_tuned"]].tolist() == [False, 0.945]
    assert rows[rows["task"] == "cogapp_fge"]["measured"].all()


def test_the_readme_gets_the_best_row_of_each_track_and_a_stranger_file_is_kept(tmp_path, cli):
    results = shutil.copytree(ROOT / "results", tmp_path / "results")
    (readme := tmp_path / "README.md").write_text("Hello\n<!-- leaderboard -->\nold\n<!-- /leaderboard -->\nBye\n")
    (results / "leaderboard.md").write_text("My notes.\n")
    with pytest.raises(SystemExit, match=r"leaderboard\.md exists"):
        cli("leaderboard", "--results", results)
    cli("leaderboard", "--results", results, "--replace")
    rows = pd.DataFrame(json.loads(cli("leaderboard", "--json", "--results", results)))
    best = rows[rows["task"] == "cogapp_envent"].groupby("track")["cramer"].min()
    lines = readme.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("Hello", "Bye")
    measured = [line.split(" | ")[1:3] for line in lines if line.startswith("|") and "±" in line]
    assert {track: float(cramer.split()[0]) for track, cramer in measured} == best.round(3).to_dict()
    assert all(label in (results / "leaderboard.md").read_text() for label in rows["label"])


def test_bundle_format_1_still_opens():
    bundle = Bundle.read(FROZEN / "bundle_format_1.json")
    assert (bundle.system, bundle.track, bundle.scores["cells"]) == ("prior", "baseline", 592)


def test_the_report_works_offline_and_a_text_stays_text(tmp_path, cli):
    ratings = pd.DataFrame(
        np.random.default_rng(0).integers(1, 6, (50, 4)), columns=["suddenness", "effort", "calm", "anxious"]
    )
    ratings = ratings.assign(id=np.arange(50) % 5, rater=range(50), text=HOSTILE, ethnicity=HOSTILE)
    columns = {"id": "id", "text": "text", "rater": "rater", "profile": ["ethnicity", "calm", "anxious"]}
    task = study(tmp_path, ratings.to_csv(), columns=columns)
    replace(task.baseline("prior"), temperature=1, provenance={"model": HOSTILE}).save(tmp_path / "run")
    cli("report", task.path, tmp_path / "run", "--output", tmp_path / "report.html", "--export", tmp_path / "out")
    with page_in_chromium(tmp_path / "report.html") as page:
        assert page.locator(".findings b").first.text_content() == HOSTILE
        assert page.locator("td").first.text_content() == HOSTILE
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        with page.expect_download() as download:
            page.get_by_role("link", name="PDF").first.click()
        assert Path(download.value.path()).read_bytes() == (tmp_path / "out/dimensions_cramer.pdf").read_bytes()
        assert not any(clipped(page, width) for width in WIDTHS)
    cells = [
        cell for path in tmp_path.glob("out/*.csv") for row in csv.reader(io.StringIO(path.read_text())) for cell in row
    ]
    assert f"'{HOSTILE}" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_report_on_one_rater_of_yes_and_no_and_part_of_a_run(tmp_path, cli):
    task = yes_no_study(tmp_path, np.random.default_rng(0).integers(2, size=(6, 2, 1)))
    task.baseline("uniform").about(["1", "2"]).save(tmp_path / "part")
    task.baseline("uniform").save(tmp_path / "whole")
    cli("report", task.path, tmp_path / "part", tmp_path / "part", "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("2 of 6 situations", "No cell has two raters", "f1_micro", "uniform (2)"))
    with pytest.raises(SystemExit, match="cover different situations"):
        cli("report", task.path, tmp_path / "part", tmp_path / "whole")


def test_markdown_and_latex_keep_a_name_as_text():
    table = ResultTable(
        "t", "T", pd.DataFrame({"system": ["<b>|a_b *c*\n&"], "x": [0.5], "x_stderr": [0.1], "x_df": [9999]})
    )
    assert table.markdown().splitlines()[2] == r"| \<b\>\|a_b \*c\* \& | 0.500 ± 0.196 |"
    assert r"$<$b$>$$|$a\_b {*}c{*} \& & 0.500\,$\pm$\,0.196 \\" in table.latex()


@pytest.fixture
def kept_bundle(tmp_path):
    for suffix in (".json", ".parquet"):
        shutil.copy(ROOT / f"results/cogapp_covidet/one_pass{suffix}", tmp_path)
    return tmp_path / "one_pass.json"


@pytest.mark.corpora
def test_a_bundle_stays_checkable_when_a_metric_is_added(kept_bundle, monkeypatch):
    monkeypatch.setitem(METRICS, "later", replace(METRICS["cramer"], name="later"))
    verify(kept_bundle)
    stored = json.loads(kept_bundle.read_text())
    del stored["scores"]["wasserstein"]
    kept_bundle.write_text(json.dumps(stored))
    with pytest.raises(CogbenchError, match=r"predictions: wasserstein\."):
        verify(kept_bundle)


@pytest.mark.corpora
def test_only_seeded_metrics_may_differ_a_little(kept_bundle):
    stored = json.loads(kept_bundle.read_text())

    def check(metric, shift, factor):
        scores = stored["scores"]
        moved = {metric + end: scores[metric + end] + shift for end in ("", "_stderr", "_stderr_fixed_raters")}
        moved[f"{metric}_df"] = scores[f"{metric}_df"] * factor
        kept_bundle.write_text(json.dumps(stored | {"scores": scores | moved}))
        verify(kept_bundle)

    for metric in ("mean_mae", "var_mae_tuned"):
        check(metric, 5e-4, 1.04)
    for metric, shift, factor in [("var_mae", 2e-3, 1), ("var_mae", 0, 1.1), ("cramer", 5e-4, 1), ("cramer", 0, 1.04)]:
        with pytest.raises(CogbenchError, match=f"predictions: {metric}"):
            check(metric, shift, factor)


@pytest.mark.parametrize("text", ["[" * 100_000, '{"configs": []}', "{"], ids=["deep", "no mapping", "cut"])
def test_another_json_file_is_not_taken_for_lm_evals_results(tmp_path, cli, text):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(SystemExit, match=r"results\.json holds no run's Predictions"):
        cli("publish", tmp_path / "results.json")
