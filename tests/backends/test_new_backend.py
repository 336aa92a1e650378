"""A new back end is one new file, and one line that imports it."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from cogbench import Predictions, load_task
from cogbench.provenance import Provenance

from helpers.studies import lm_eval

SHARES = [0.1, 0.2, 0.4, 0.25, 0.05]
NEW_FILE = f'''
"""Serves lm-eval's `--model dummy`, with the same shares for every prompt."""

import numpy as np

from cogbench.backends.backend import Backend
from cogbench.backends.model_record import record_of
from cogbench.backends.plain import PlainSampler
from cogbench.engines.interface import Engine
from cogbench.engines.layout import Layout


class FixedEngine(Engine):
    def score(self, prompts, opening):
        return np.log([{SHARES}] * len(prompts))


class Fixed(Backend):
    lm_classes = ("DummyLM",)

    def engines(self):
        return [FixedEngine(layout=Layout(), sampler=PlainSampler(self.lm))]

    @property
    def record(self):
        return record_of(self.lm, self.arguments, "fixed", packages=["scipy"], dtype="float64")
'''


def test_a_new_back_end_runs_through_the_stock_command(tmp_path):
    """`python -m lm_eval` imports the copy of the package that lies in its working directory."""
    for name in ("cogbench", "task_configs", "prompts"):
        shutil.copytree(Path(__file__).parents[2] / name, tmp_path / name)
    (tmp_path / "cogbench/backends/fixed.py").write_text(NEW_FILE)
    with (tmp_path / "cogbench/backends/__init__.py").open("a") as file:
        file.write("from cogbench.backends import fixed\n")

    done = lm_eval("--model", "dummy", "--tasks", "cogapp_sample", "--output_path", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (path,), (results,) = (tmp_path.glob(f"out/**/{kind}_*") for kind in ("predictions", "results"))
    predictions = Predictions.load(path)
    assert predictions.values == pytest.approx(np.tile(SHARES, (len(predictions.rows), 1)))
    cramer = json.loads(results.read_text())["results"]["cogapp_sample"]["cramer,none"]
    assert cramer == pytest.approx(load_task("cogapp_sample").score(predictions)["cramer"])
    published = Provenance.model_validate(predictions.provenance)
    assert (published.backend, published.model, published.dtype) == ("DummyLM", "fixed", "float64")
    assert published.versions["scipy"] == version("scipy")
