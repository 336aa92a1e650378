"""Distributions from trained networks, and their scores on a validation split."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from cogbench.arrays import Floats
from cogbench.engines import progress
from cogbench.engines.out_of_memory import with_less_memory
from cogbench.errors import CogbenchError, excerpt
from cogbench.finetune.network import Network, Shape
from cogbench.finetune.objectives import per_rating, squared_errors
from cogbench.finetune.splits import Example
from cogbench.internals.torch import fast_linear
from cogbench.scoring.cell_scores import at_temperature
from cogbench.scoring.ranked_probability import brier_scores, proper_scores


def distributions(network: Network, texts: Sequence[str], profiles: Sequence[str]) -> tuple[Floats, NDArray[np.bool_]]:
    """Return probabilities of shape (texts, dimensions, points), and which texts needed several windows.

    A long text gets the mean over its windows, each weighted by its length.
    """
    return with_less_memory(lambda: _distributions(network, texts, profiles), network.use_less_memory)


@torch.no_grad()
def _distributions(network: Network, texts: Sequence[str], profiles: Sequence[str]) -> tuple[Floats, NDArray[np.bool_]]:
    totals = np.zeros((len(texts), len(network.shape.statements), network.shape.points))
    passes = np.zeros(totals.shape[:2], dtype=int)
    every_window = network.windows(texts, profiles)
    tokens = sum(len(window.inputs["input_ids"]) for window in every_window)
    with fast_linear(network.encoder.device):
        for windows in network.passes(every_window):
            for window, row in zip(
                windows, network(**network.batch(windows))["probabilities"].cpu().numpy(), strict=True
            ):
                totals[window.source, window.dimensions] += len(window.inputs["input_ids"]) * row
                passes[window.source, window.dimensions] += 1
            progress.advance(sum(len(window.inputs["input_ids"]) for window in windows) / tokens)
    if (broken := ~(totals.sum(axis=2).min(axis=1) > 0)).any():
        raise CogbenchError(f"The encoder gives NaN for {excerpt(texts[int(broken.argmax())])}. Lower `learning_rate`.")
    return totals / totals.sum(axis=2, keepdims=True), passes.max(axis=1) > 1


def distributions_of(network: Network, examples: Sequence[Example]) -> Floats:
    return distributions(network, [one.text for one in examples], [one.profile for one in examples])[0]


def validation_scores(probabilities: Floats, examples: Sequence[Example], shape: Shape) -> dict[str, float]:
    """Average two scores over the ratings: the ranked probability score, and the predicted mean's squared error.

    Unordered options have half the Brier score in place of each.
    """
    predicted, counts = torch.from_numpy(probabilities), torch.from_numpy(np.stack([one.counts for one in examples]))
    means = torch.from_numpy(probabilities @ np.arange(counts.shape[2]))
    sizes, ordered = shape.options
    errors = torch.where(ordered, squared_errors(means, counts.shape[2]), brier_scores(predicted))
    return {
        "rps": per_rating(proper_scores(predicted, sizes, ordered), counts).item(),
        "mse": per_rating(errors, counts).item(),
    }


def fit_temperature(probabilities: Floats, examples: Sequence[Example], shape: Shape) -> float:
    def score(temperature: float) -> float:
        return validation_scores(at_temperature(probabilities, temperature), examples, shape)["rps"]

    return float(minimize_scalar(score, bounds=(0.25, 4), method="bounded").x)
