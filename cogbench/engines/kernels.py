"""Faster kernels than those that PyTorch and transformers choose, for a while."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class OneDnnLinear(TorchFunctionMode):
    """Sends linear layers to oneDNN. PyTorch's default, MKL, runs at half that speed on AMD processors."""

    def __torch_function__(self, func: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs and _suits(*args[:2]):
            bias = args[2] if len(args) > 2 else None
            # The op that torch.compile uses. The public way copies the input and the output.
            return torch.ops.mkldnn._linear_pointwise(args[0], args[1], bias, "none", [], "")
        return func(*args, **kwargs or {})


def fast_linear(device: torch.device) -> AbstractContextManager[Any]:
    return OneDnnLinear() if device.type == "cpu" and torch.backends.mkldnn.is_available() else nullcontext()


def plain_norms(model: torch.nn.Module) -> list[Any]:
    """The RMS norms on a GPU that take six kernels where one would do, and that it gives the same result for."""

    def is_plain(norm: Any) -> bool:
        # A norm with a `forward` of its own has a fused kernel already, or a hook that moves it between devices.
        if (
            "forward" in vars(norm)
            or not hasattr(norm, "variance_epsilon")
            or not type(norm).__name__.endswith("RMSNorm")
        ):
            return False
        weight = getattr(norm, "weight", None)
        if weight is None or not weight.is_cuda or weight.ndim != 1 or norm.forward.__code__.co_argcount != 2:
            return False
        probe = torch.linspace(-1, 2, len(weight)).to(weight)[None, None]
        return torch.allclose(norm(probe), _fused_norm(norm, probe), rtol=2**-6)

    with torch.inference_mode():
        return [*filter(is_plain, model.modules())]


@contextmanager
def fused(norms: list[Any]) -> Iterator[None]:
    for norm in norms:
        norm.forward = partial(_fused_norm, norm)
    try:
        yield
    finally:
        for norm in norms:
            del norm.forward


def _fused_norm(norm: Any, states: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(states, norm.weight.shape, norm.weight, norm.variance_epsilon)


def _suits(*tensors: torch.Tensor) -> bool:
    return not torch.is_autocast_enabled("cpu") and all(
        type(one) in (torch.Tensor, torch.nn.Parameter) and one.is_cpu and one.dtype == torch.float32 and one.numel()
        for one in tensors
    )
