from types import SimpleNamespace

import pytest
import torch

from cogbench import predict

from helpers.models import tiny_lm


@pytest.fixture(scope="module")
def half_model(tmp_path_factory):
    folder, lm = tmp_path_factory.mktemp("half"), tiny_lm(dtype=torch.bfloat16)
    lm.model.save_pretrained(folder)
    lm.tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("has_bfloat16", "free_bytes", "given", "dtype"),
    [
        (False, 10**9, {}, "float32"),
        (True, 10**9, {}, "bfloat16"),
        (False, 10**5, {}, "bfloat16"),
        (False, 10**9, {"dtype": "auto"}, "bfloat16"),
    ],
)
def test_float32_is_the_default_where_it_is_faster_and_fits(
    monkeypatch, half_model, has_bfloat16, free_bytes, given, dtype
):
    monkeypatch.setattr("cogbench.internals.torch.cpu_has_bfloat16", lambda: has_bfloat16)
    memory = SimpleNamespace(virtual_memory=lambda: SimpleNamespace(available=free_bytes))
    monkeypatch.setattr("cogbench.backends.cpu_dtype.psutil", memory)
    assert predict("cogapp_sample", half_model, 1, model_args={"device": "cpu"} | given).provenance["dtype"] == dtype


@pytest.mark.parametrize(
    ("groups", "file", "limit", "processes", "dtype"),
    [
        ("0::/job/step", "job/memory.max", "100000", 1, "bfloat16"),
        ("0::/job/step", "job/memory.max", "max", 1, "float32"),
        ("0::/", "memory.max", "10000000", 1, "float32"),
        ("0::/", "memory.max", "10000000", 100, "bfloat16"),
        ("5:cpu:/\n4:memory:/job", "memory/job/memory.limit_in_bytes", "100000", 1, "bfloat16"),
    ],
)
def test_float32_must_fit_the_limit_of_a_container_or_a_job(
    monkeypatch, tmp_path, half_model, groups, file, limit, processes, dtype
):
    for path, text in ((tmp_path / "own", groups), (tmp_path / file, limit)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    monkeypatch.setattr("cogbench.internals.torch.cpu_has_bfloat16", lambda: False)
    monkeypatch.setattr("cogbench.backends.cpu_dtype._OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("cogbench.backends.cpu_dtype._GROUPS", tmp_path)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    assert predict("cogapp_sample", half_model, 1, model_args={"device": "cpu"}).provenance["dtype"] == dtype
