"""The heads that turn an encoding into each dimension's distribution, and the losses that train them.

`counts` has shape (examples, dimensions, points). A loss is the mean over the ratings in it. `sizes` and `ordered` have
shape (dimensions, 1), and say how many options each dimension has, and whether they have an order.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from cogbench.errors import CogbenchError
from cogbench.finetune.recipe import Recipe, Vae
from cogbench.scoring.ranked_probability import proper_scores

# The logit of a point that a dimension lacks. Its probability is exactly 0, and its loss is finite.
RULED_OUT = -1e4


def gaussian_targets(points: int, sigma: float) -> Tensor:
    """Row k is the target for rating k: the normal density, with what falls off the scale added to k's own."""
    distance = torch.arange(points) - torch.arange(points)[:, None]
    density = torch.distributions.Normal(0.0, sigma).log_prob(distance).exp()
    return density + torch.diag(1 - density.sum(dim=1))


def bimodal_targets(points: int) -> Tensor:
    """Put half of the mass at the rating, and the other half two points away, towards the scale's far end."""
    if points < 4:
        raise CogbenchError("`objective: lsm_bimodal` needs a scale of four points or more.")
    half = gaussian_targets(points, 0.5) / 2
    return half + half[[k + 2 if k < (points - 1) / 2 else k - 2 for k in range(points)]]


def squared_errors(means: Tensor, points: int) -> Tensor:
    return (means[..., None] - torch.arange(points, device=means.device)).square()


def per_rating(losses: Tensor, counts: Tensor) -> Tensor:
    return (losses * counts).sum() / counts.sum()


class Classifier(nn.Module):
    """A softmax over each dimension's points. `losses` turns log-probabilities into each possible rating's loss."""

    lacking: Tensor

    def __init__(self, width: int, sizes: Tensor, losses: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.register_buffer("lacking", torch.arange(int(sizes.max())) >= sizes, persistent=False)
        self.output = nn.Linear(width, self.lacking.numel())
        self._losses = losses

    def forward(self, encoding: Tensor) -> Tensor:
        return self._logprobs(encoding).exp()

    def loss(self, encoding: Tensor, counts: Tensor) -> Tensor:
        return per_rating(self._losses(self._logprobs(encoding)), counts)

    def _logprobs(self, encoding: Tensor) -> Tensor:
        return (
            self.output(encoding).unflatten(1, self.lacking.shape).masked_fill(self.lacking, RULED_OUT).log_softmax(-1)
        )


class VariationalHead(nn.Module):
    """CADE-VAE (Zhou et al. 2025, Appendix H). Its distribution is the histogram of rounded regression outputs."""

    noise: Tensor
    top: Tensor

    def __init__(self, width: int, sizes: Tensor, settings: Vae) -> None:
        super().__init__()
        latent = settings.latent_size
        self.posterior = nn.Linear(width, 2 * latent)
        self.decoder = nn.Sequential(nn.Linear(latent, width), nn.GELU(), nn.Linear(width, width))
        self.regression = nn.Linear(latent, len(sizes))
        self.register_buffer("top", sizes[:, 0] - 1.0, persistent=False)
        self.regression.bias.data.copy_(self.top / 2)
        # The same draws for every text, so that a prediction does not depend on its batch.
        self.register_buffer("noise", torch.randn(settings.draws, latent))
        self._points, self._weight = int(sizes.max()), settings.regression_weight

    def forward(self, encoding: Tensor) -> Tensor:
        mean, log_variance = self.posterior(encoding)[:, None].chunk(2, dim=-1)
        ratings = self.regression(mean + (log_variance / 2).exp() * self.noise).round().clamp(min=0).minimum(self.top)
        return torch.stack([(ratings == k).float().mean(dim=1) for k in range(self._points)], dim=-1)

    def loss(self, encoding: Tensor, counts: Tensor) -> Tensor:
        mean, log_variance = self.posterior(encoding).chunk(2, dim=-1)
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        # Detached, or the encoder could make its encodings easy to reconstruct by making them all alike.
        reconstruction = (self.decoder(latent) - encoding.detach()).square().sum(-1).mean() / 2
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(-1).mean() / 2
        regression = per_rating(squared_errors(self.regression(latent), self._points), counts)
        return reconstruction + divergence + self._weight * regression


def build_head(recipe: Recipe, width: int, sizes: Tensor, ordered: Tensor) -> Classifier | VariationalHead:
    if recipe.objective == "vae":
        return VariationalHead(width, sizes, recipe.vae)
    if recipe.objective in ("log", "proper"):
        return Classifier(width, sizes, partial(proper_losses, recipe.objective, sizes, ordered))
    targets = torch.zeros(len(sizes), int(sizes.max()), int(sizes.max()))
    for own, size in zip(targets, sizes[:, 0].tolist(), strict=True):
        own[:size, :size] = gaussian_targets(size, 1.0) if recipe.objective == "lsm" else bimodal_targets(size)
    return Classifier(width, sizes, lambda logp: -torch.einsum("edp,dkp->edk", logp, targets.to(logp)))


def proper_losses(objective: str, sizes: Tensor, ordered: Tensor, logp: Tensor) -> Tensor:
    """The ranked score knows that 4 is near 5. The log score keeps gradients alive where the model is sure.

    A language model's answers may have less than all of the probability. The log score then teaches it to answer.
    """
    if objective == "log":
        return -logp
    return proper_scores(logp.softmax(-1), sizes.to(logp.device), ordered.to(logp.device)) - logp / 4
