"""The heads that turn an encoding into each dimension's distribution, and the losses that train them.

`counts` has shape (examples, dimensions, points). A loss is the mean over the ratings in it.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from cogbench.errors import CogbenchError
from cogbench.finetune.recipe import Recipe, Vae
from cogbench.scoring.ranked_probability import ranked_probability_scores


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

    def __init__(self, width: int, dimensions: int, points: int, losses: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.output = nn.Linear(width, dimensions * points)
        self._points, self._losses = points, losses

    def forward(self, encoding: Tensor) -> Tensor:
        return self._logprobs(encoding).exp()

    def loss(self, encoding: Tensor, counts: Tensor) -> Tensor:
        return per_rating(self._losses(self._logprobs(encoding)), counts)

    def _logprobs(self, encoding: Tensor) -> Tensor:
        return self.output(encoding).unflatten(1, (-1, self._points)).log_softmax(-1)


class VariationalHead(nn.Module):
    """CADE-VAE (Zhou et al. 2025, Appendix H). Its distribution is the histogram of rounded regression outputs."""

    noise: Tensor

    def __init__(self, width: int, dimensions: int, points: int, settings: Vae) -> None:
        super().__init__()
        latent = settings.latent_size
        self.posterior = nn.Linear(width, 2 * latent)
        self.decoder = nn.Sequential(nn.Linear(latent, width), nn.GELU(), nn.Linear(width, width))
        self.regression = nn.Linear(latent, dimensions)
        nn.init.constant_(self.regression.bias, (points - 1) / 2)
        # The same draws for every text, so that a prediction does not depend on its batch.
        self.register_buffer("noise", torch.randn(settings.draws, latent))
        self._points, self._weight = points, settings.regression_weight

    def forward(self, encoding: Tensor) -> Tensor:
        mean, log_variance = self.posterior(encoding)[:, None].chunk(2, dim=-1)
        ratings = self.regression(mean + (log_variance / 2).exp() * self.noise).round().clamp(0, self._points - 1)
        return torch.stack([(ratings == k).float().mean(dim=1) for k in range(self._points)], dim=-1)

    def loss(self, encoding: Tensor, counts: Tensor) -> Tensor:
        mean, log_variance = self.posterior(encoding).chunk(2, dim=-1)
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        # Detached, or the encoder could make its encodings easy to reconstruct by making them all alike.
        reconstruction = (self.decoder(latent) - encoding.detach()).square().sum(-1).mean() / 2
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(-1).mean() / 2
        regression = per_rating(squared_errors(self.regression(latent), self._points), counts)
        return reconstruction + divergence + self._weight * regression


def build_head(recipe: Recipe, width: int, dimensions: int, points: int) -> Classifier | VariationalHead:
    if recipe.objective == "vae":
        return VariationalHead(width, dimensions, points, recipe.vae)
    if recipe.objective == "log":
        return Classifier(width, dimensions, points, torch.neg)
    if recipe.objective == "proper":
        # The ranked score knows that 4 is near 5. The log score keeps gradients alive where the model is sure.
        return Classifier(width, dimensions, points, lambda logp: ranked_probability_scores(logp.exp()) - logp / 4)
    targets = gaussian_targets(points, 1.0) if recipe.objective == "lsm" else bimodal_targets(points)
    return Classifier(width, dimensions, points, lambda logp: -logp @ targets.to(logp).T)
