"""Faster float32 linear layers on a CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class OneDnnLinear(TorchFunctionMode):
    """Sends linear layers to oneDNN. PyTorch's default, MKL, runs at half that speed on AMD processors."""

    def __torch_function__(self, func: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs and _suits(*args[:2]):
            return func(args[0].to_mkldnn(), *args[1:]).to_dense()
        return func(*args, **kwargs or {})


def fast_linear(device: torch.device) -> AbstractContextManager[Any]:
    return OneDnnLinear() if device.type == "cpu" and torch.backends.mkldnn.is_available() else nullcontext()


def _suits(*tensors: torch.Tensor) -> bool:
    return not torch.is_autocast_enabled("cpu") and all(
        type(one) in (torch.Tensor, torch.nn.Parameter) and one.is_cpu and one.dtype == torch.float32 and one.numel()
        for one in tensors
    )
