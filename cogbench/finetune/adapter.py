"""Low-rank adapters (LoRA, Hu et al. 2022): a small change to each linear layer of an encoder that stays as it is."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

# The change is scaled by this over the rank, so that one learning rate suits every rank.
_ALPHA = 32


class AdaptedLinear(nn.Module):
    """A frozen linear layer, plus the trained product `up @ down`, which starts at zero."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        bound = frozen.in_features**-0.5
        self.down = nn.Parameter(torch.empty(rank, frozen.in_features).uniform_(-bound, bound))
        self.up = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        narrow = nn.functional.linear(inputs, self.down) * (_ALPHA / len(self.down))
        return self.frozen(inputs) + nn.functional.linear(narrow, self.up)


def add_adapters(encoder: nn.Module, layers: nn.Module, rank: int) -> None:
    """Freeze `encoder`, and give an adapter to each linear layer in `layers`, which are a part of it."""
    encoder.requires_grad_(False)
    for name, module in list(layers.named_modules()):
        if isinstance(module, nn.Linear):
            layers.set_submodule(name, AdaptedLinear(module, rank))


def remove_adapters(network: nn.Module) -> dict[str, Tensor]:
    """Put the frozen layers back, and return all the trained weights in half precision."""
    trained = {
        name: weight.detach().half().cpu() for name, weight in network.named_parameters() if weight.requires_grad
    }
    # A head may also store values that are not trained, such as the VAE's draws.
    of_head = {name: value.cpu() for name, value in network.state_dict().items() if not name.startswith("encoder.")}
    for name, module in list(network.named_modules()):
        if isinstance(module, AdaptedLinear):
            network.set_submodule(name, module.frozen)
    return of_head | trained


@torch.no_grad()
def merge(network: nn.Module, trained: Mapping[str, Tensor]) -> None:
    """Add the adapters to their layers' own weights, so that they cost nothing in use. Other weights are copied."""
    own = network.state_dict()
    for name, weight in trained.items():
        layer, _, part = name.rpartition(".")
        if part == "down":
            frozen, up = own[f"{layer}.weight"], trained[f"{layer}.up"]
            frozen.addmm_(up.to(frozen), weight.to(frozen), alpha=_ALPHA / len(weight))
        elif part != "up":
            own[name].copy_(weight)
