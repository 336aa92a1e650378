"""The private parts of PyTorch that cogbench uses."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


class OneDnnLinear(TorchFunctionMode):
    """Sends linear layers to oneDNN. PyTorch's default, MKL, leaves AVX-512 unused on AMD processors."""

    def __torch_function__(self, func: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs and _suits(*args[:2]):
            bias = args[2] if len(args) > 2 else None
            # The op that torch.compile uses. The public way copies the input and the output.
            return torch.ops.mkldnn._linear_pointwise(args[0], args[1], bias, "none", [], "")
        return func(*args, **kwargs or {})


def fast_linear(device: torch.device) -> AbstractContextManager[Any]:
    """Use oneDNN where it pays. With AVX-512 it can be twice as fast as MKL, and with AVX2 it is a tenth slower."""
    has_avx512 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return OneDnnLinear() if has_avx512 and torch.backends.mkldnn.is_available() else nullcontext()


def _suits(*tensors: torch.Tensor) -> bool:
    return not torch.is_autocast_enabled("cpu") and all(
        type(one) in (torch.Tensor, torch.nn.Parameter) and one.is_cpu and one.dtype == torch.float32 and one.numel()
        for one in tensors
    )
