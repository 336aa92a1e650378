import importlib.util
import json
import os
import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest
from hypothesis import settings

from cogbench import CogbenchError, load_task
from cogbench.tables.download import locate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

if os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def runs_folder(tmp_path_factory, monkeypatch):
    """Runs without an output folder keep their work here, and not in the user's cache."""
    folder = tmp_path_factory.mktemp("runs")
    monkeypatch.setenv("COGBENCH_RUNS_DIR", str(folder))
    return folder


def pytest_runtest_setup(item):
    if item.get_closest_marker("vllm") and not importlib.util.find_spec("vllm"):
        pytest.skip("vLLM is not installed")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no CUDA device")
    if item.get_closest_marker("corpora"):
        try:
            for name in (
                "cogapp_envent",
                "cogapp_fge_native",
                "cogapp_covidet_native",
                "cogapp_enisear",
                "cogapp_xenvent",
            ):
                for table in load_task(name).spec.tables:
                    locate(table, offline=True)
        except CogbenchError:
            pytest.skip("the corpora are not in the data folder: run `cogbench fetch`")


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """A tiny random chat model, saved for commands that load one by name."""
    from helpers.models import tiny_lm

    folder, lm = tmp_path_factory.mktemp("tiny"), tiny_lm()
    lm.model.save_pretrained(folder)
    lm.tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from helpers.models import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("deberta"))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `cogbench ARGS` in this process. Returns its output, or raises SystemExit with its error."""
    from cogbench.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["cogbench", *map(str, arguments)])
        monkeypatch.setenv("HF_HUB_OFFLINE", os.environ.get("HF_HUB_OFFLINE", "0"))
        capsys.readouterr()
        try:
            main()
        except SystemExit as exit_:
            if exit_.code:
                raise
        return capsys.readouterr().out

    return run


@pytest.fixture
def kill_points():
    """Run `work()`, which `code` defines, once for each point, and SIGKILL it when `progress` gets there.

    The attempts are forks of one process, since its imports take longer than the work.
    """

    def run(code, progress, points):
        driver = f"""
import json, multiprocessing, time
from pathlib import Path
{code}
reached = []
for point in {points}:
    attempt = multiprocessing.get_context("fork").Process(target=work)
    attempt.start()
    while ({progress}) < point and attempt.is_alive():
        time.sleep(0.002)
    attempt.kill()
    attempt.join()
    assert attempt.exitcode == -9
    reached.append({progress})
print("\\n", json.dumps(reached))
"""
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(
            [sys.executable, "-c", driver], env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


@pytest.fixture
def disk_limit():
    """The kernel refuses to let a file grow past this size, in the middle of a write, as on a full disk."""

    @contextmanager
    def limited(size):
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))

    return limited
