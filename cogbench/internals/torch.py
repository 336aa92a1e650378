"""The private parts of PyTorch that cogbench uses."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# By a processor's instructions: oneDNN beats MKL on fewer rows than this. MKL, which is PyTorch's default, leaves
# AVX-512 unused on AMD processors, and takes up to twice as long on the few rows of a decoding step.
_ONE_DNN_ROWS = {"AVX512": math.inf, "AVX2": 256}


def cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


class OneDnnLinear(TorchFunctionMode):
    """Sends linear layers to oneDNN, if their input has fewer than `rows` rows."""

    def __init__(self, rows: float = math.inf) -> None:
        super().__init__()
        self._rows = rows

    def __torch_function__(self, func: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_linear = func is torch.nn.functional.linear and not kwargs
        if is_linear and _suits(*args[:2]) and args[0].shape[:-1].numel() < self._rows:
            bias = args[2] if len(args) > 2 else None
            # The op that torch.compile uses. The public way copies the input and the output.
            return torch.ops.mkldnn._linear_pointwise(args[0], args[1], bias, "none", [], "")
        return func(*args, **kwargs or {})


def fast_linear(device: torch.device) -> AbstractContextManager[Any]:
    """Use oneDNN where it pays."""
    rows = device.type == "cpu" and _ONE_DNN_ROWS.get(torch.backends.cpu.get_cpu_capability())
    return OneDnnLinear(rows) if rows and torch.backends.mkldnn.is_available() else nullcontext()


def _suits(*tensors: torch.Tensor) -> bool:
    return not torch.is_autocast_enabled("cpu") and all(
        type(one) in (torch.Tensor, torch.nn.Parameter) and one.is_cpu and one.dtype == torch.float32 and one.numel()
        for one in tensors
    )
