"""Low-rank adapters, and checkpoints on a hub that runs on this machine."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from cogbench.finetune import adapter
from cogbench.finetune.network import Network, Shape
from cogbench.finetune.recipe import load_recipe

from helpers.hub import commit_of, hub_server
from helpers.studies import FROZEN, loopback

FORMAT_2 = FROZEN / "checkpoint_format_2"
# The hub's client reads its address once, so this runs in a process of its own.
SESSION = """
import json, shutil, sys
from pathlib import Path
from huggingface_hub import create_repo, upload_folder
from cogbench import predict
from cogbench.cli import app
from cogbench.finetune.checkpoint import Checkpoint

def push(name, folder):
    upload_folder(repo_id=create_repo(name, exist_ok=True).repo_id, folder_path=folder)

def cogbench(command):
    app(command.split(), standalone_mode=False)

frozen, other_encoder = map(Path, sys.argv[1:])
push("lab/tiny", frozen / "base")
quick = ["--task", "cogapp_sample", "--set", "epochs=1", "--set", "data={task: none}"]
for name, encoder in (("adapted", "lab/tiny"), ("whole", frozen / "base")):
    app(["train", "builtin", *quick, "--set", f"encoder={encoder}", "--output", name], standalone_mode=False)
    push(f"lab/{name}", name)
    cogbench(f"predict {name} texts.csv --output {name}.csv")
push("lab/tiny", other_encoder)
for name in ("adapted", "whole"):
    cogbench(f"predict lab/{name} texts.csv --output {name}_by_name.csv")
found = {"revision": predict("cogapp_sample", "lab/adapted").provenance["revision"]}
found["frozen"] = Checkpoint(frozen / "model").predict(["a b a"])[0].tolist()
Path("found.json").write_text(json.dumps(found))
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory, encoder):
    """Two models are trained and pushed. Then their encoder changes on the hub, and they are loaded by name."""
    folder, hub = tmp_path_factory.mktemp("hub"), hub_server()
    (folder / "texts.csv").write_text("text\na b a\nb b\n")
    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own |= {"HF_HOME": str(folder / "home"), "HF_TOKEN": "made-up", "HF_HUB_DISABLE_XET": "1"}
    own |= {"COGBENCH_RUNS_DIR": str(folder / "runs"), "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
    with loopback(hub) as address:
        command, own["HF_ENDPOINT"] = [sys.executable, "-c", SESSION, FORMAT_2, encoder], address
        done = subprocess.run(command, cwd=folder, env=own, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return folder, hub.repos, json.loads((folder / "found.json").read_text())


@pytest.mark.parametrize("name", ["adapted", "whole"])
def test_a_pushed_model_loads_by_name_and_predicts_the_same(session, name):
    local, by_name = (pd.read_csv(session[0] / f"{name}{ending}.csv") for ending in ("", "_by_name"))
    assert len(local) == 14
    pd.testing.assert_frame_equal(local, by_name)


def test_an_adapter_is_stored_alone_and_pins_its_encoder(session):
    folder, repos, found = session
    assert set(repos["lab/adapted"]["main"]) == {"README.md", "cogbench.json", "encoder-1/adapter.safetensors"}
    assert {one.dtype for one in load_file(folder / "adapted/encoder-1/adapter.safetensors").values()} == {torch.half}
    first_commit = commit_of({path.name: path.read_bytes() for path in (FORMAT_2 / "base").iterdir()})
    assert first_commit != commit_of(repos["lab/tiny"]["main"])
    assert json.loads((folder / "adapted/cogbench.json").read_text())["recipe"]["encoder"] == [
        f"lab/tiny@{first_commit}"
    ]
    assert found["revision"] == commit_of(repos["lab/adapted"]["main"])


def test_format_2_still_predicts_the_same(session):
    """The folder is frozen: every later release must read it."""
    expected = json.loads((FORMAT_2 / "expected.json").read_text())
    assert np.array(session[2]["frozen"]) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("objective", ["proper", "vae"])
def test_a_merged_adapter_equals_the_one_that_was_trained(encoder, objective):
    recipe = load_recipe("builtin", {"trained_layers": 1, "adapter_rank": 3, "objective": objective})
    trained, fresh = (Network.pretrained(encoder, recipe, Shape(("It was so.",), 5, 0)).eval() for _ in range(2))
    trained.choose_trained_weights()
    names = [name for name, weight in trained.encoder.named_parameters() if weight.requires_grad]
    top = f"layer.{trained.encoder.config.num_hidden_layers - 1}."
    assert names and all(top in name and name.endswith((".down", ".up")) for name in names)
    batch = trained.batch(trained.windows(["The situation was perceived."], [""]))
    with torch.no_grad():
        for weight in (weight for weight in trained.parameters() if weight.requires_grad):
            weight.copy_((weight + 0.1 * torch.randn_like(weight)).half())
        expected = trained(**batch)["probabilities"]
        assert not torch.allclose(trained._encode(batch["text"]), fresh._encode(batch["text"]), atol=0.01)
        adapter.merge(fresh, adapter.remove_adapters(trained))
        assert fresh(**batch)["probabilities"] == pytest.approx(expected, abs=2e-3 if objective == "vae" else 1e-5)
