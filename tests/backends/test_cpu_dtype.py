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
