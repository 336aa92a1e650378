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


@pytest.mark.parametrize(("capability", "device"), [("AVX512", "cpu"), ("AVX2", "cpu"), ("AVX512", "cuda")])
def test_onednn_is_used_only_where_it_pays(monkeypatch, capability, device):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    pays = (capability, device) == ("AVX512", "cpu") and torch.backends.mkldnn.is_available()
    assert isinstance(fast_linear(torch.device(device)), OneDnnLinear) == pays


def test_a_broken_contract_names_the_part(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    with pytest.raises(pytest.fail.Exception, match=r"torch \S+ has changed torch.cpu._is_avx512_bf16_supported"):
        test_the_processor_is_asked_about_bfloat16()
