"""The registry is the only list of metrics."""

import json
import shutil
import subprocess
import sys

import pytest

from cogbench import Predictions, load_task
from cogbench.scoring.metrics import METRICS

from helpers.studies import ROOT

TOP_SHARE = """
from cogbench.scoring.metrics.metric import Metric

METRICS = [Metric("top_share", "The chance of the highest rating.", lambda panels: panels.predicted[:, -1], True)]
"""


def test_a_new_metric_is_one_file_and_one_line(tmp_path, tiny_folder, monkeypatch):
    for folder in ("cogbench", "task_configs", "prompts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "cogbench/scoring/metrics/top_share.py").write_text(TOP_SHARE)
    registry = tmp_path / "cogbench/scoring/metrics/__init__.py"
    registry.write_text(registry.read_text().replace('"valid_rate"', '"valid_rate", "top_share"'))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def run(*command):
        done = subprocess.run(
            [sys.executable, "-m", *command], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    model = ["--model_args", f"pretrained={tiny_folder}", "--device", "cpu"]
    table = run("lm_eval", "--tasks", "cogapp_sample", *model, "--limit", "3", "--output_path", "out")
    (stored,) = (tmp_path / "out").rglob("*.parquet")
    expected = Predictions.load(stored).values[:, -1].mean()
    (line,) = (line for line in table.splitlines() if "|top_share" in line)
    direction, value = [cell.strip() for cell in line.partition("|top_share")[2].split("|")][1:3]
    assert (direction, float(value)) == ("↑", pytest.approx(expected, abs=1e-4))

    compared = json.loads(run("cogbench", "compare", "cogapp_sample", stored, "uniform", "--json"))["overall"]
    uniform = 1 / load_task("cogapp_sample").survey.scale.size
    assert [compared["top_share"]["a"], compared["top_share"]["b"]] == pytest.approx([expected, uniform])

    run("cogbench", "report", "cogapp_sample", stored, "--output", "report.html", "--export", "tables")
    assert "The chance of the highest rating." in (tmp_path / "report.html").read_text()
    for name in ("scores", "dimensions", "temperature", "correlations"):
        assert "top_share" in (tmp_path / f"tables/{name}.csv").read_text()


def test_the_manual_lists_the_registry():
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    rows = page.partition("<!-- metrics -->")[2].partition("<!-- /metrics -->")[0].strip().splitlines()[2:]
    assert rows == [f"| `{name}` | {metric.meaning} | {metric.better} |" for name, metric in METRICS.items()]
