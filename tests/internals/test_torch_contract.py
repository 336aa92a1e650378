"""The private parts of PyTorch that cogbench relies on."""

import pytest
import torch

from cogbench.internals.torch import OneDnnLinear, cpu_has_bfloat16, fast_linear

from helpers.contracts import relies_on


@relies_on("torch", "torch.cpu._is_avx512_bf16_supported or _is_amx_tile_supported")
def test_the_processor_is_asked_about_bfloat16():
    answers = [torch.cpu._is_avx512_bf16_supported(), torch.cpu._is_amx_tile_supported()]
    assert cpu_has_bfloat16() is any(answers)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize("bias", [True, False])
@relies_on("torch", "torch.ops.mkldnn._linear_pointwise")
def test_onednn_computes_a_linear_layer(bias):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(24, 40, bias=bias), torch.randn(2, 5, 24)
    with torch.inference_mode(), torch.autograd.profiler.profile() as profile, OneDnnLinear():
        outputs = layer(inputs)
    assert "mkldnn::_linear_pointwise" in {event.name for event in profile.function_events}
    torch.testing.assert_close(outputs, layer(inputs))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize(
    ("capability", "device", "rows", "pays"),
    [
        ("AVX512", "cpu", 500, True),
        ("AVX2", "cpu", 500, False),
        ("AVX2", "cpu", 5, True),
        ("DEFAULT", "cpu", 5, False),
        ("AVX512", "cuda", 5, False),
    ],
)
def test_onednn_is_used_only_where_it_pays(monkeypatch, capability, device, rows, pays):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    with torch.inference_mode(), torch.autograd.profiler.profile() as profile, fast_linear(torch.device(device)):
        torch.nn.Linear(8, 8)(torch.ones(1, rows, 8))
    assert ("mkldnn::_linear_pointwise" in {event.name for event in profile.function_events}) == pays


def test_a_broken_contract_names_the_part(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    with pytest.raises(pytest.fail.Exception, match=r"torch \S+ has changed torch.cpu._is_avx512_bf16_supported"):
        test_the_processor_is_asked_about_bfloat16()
