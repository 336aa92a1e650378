"""Training one encoder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from cogbench.arrays import Floats
from cogbench.finetune.inference import distributions_of
from cogbench.finetune.loop import RatingTrainer
from cogbench.finetune.network import Network, Window
from cogbench.finetune.splits import Example


class EncoderTrainer(RatingTrainer):
    """Trains on windows of the texts."""

    network: Network

    def __init__(
        self, network: Network, train: list[Example], validation: list[Example], folder: Path, seed: int
    ) -> None:
        self._examples = train
        windows = network.windows([one.text for one in train], [one.profile for one in train])
        rated = [window for window in windows if train[window.source].counts[window.dimensions].any()]
        super().__init__(network, rated, validation, folder, seed, mixed_precision=True)

    def passes(self, batch: list[Window]) -> list[dict[str, Any]]:
        passes = []
        for part in self.network.passes(batch):
            examples = [self._examples[window.source] for window in part]
            counts = np.stack([one.counts[window.dimensions] for one, window in zip(examples, part, strict=True)])
            labels = {"counts": torch.from_numpy(counts), "category": torch.tensor([one.category for one in examples])}
            passes.append(self.network.batch(part) | labels)
        return passes

    def distributions(self, examples: list[Example]) -> Floats:
        return distributions_of(self.network, examples)

    def learning_rate_of(self, weight_name: str) -> float:
        recipe = self.network.recipe
        return (not weight_name.startswith("encoder.") and recipe.head_learning_rate) or recipe.learning_rate

    def lengths(self) -> list[int] | None:
        lengths = [len(window.inputs["input_ids"]) for window in self.train_dataset]
        return lengths if self.network.recipe.group_by_length else None


def fit(
    network: Network, train: list[Example], validation: list[Example], folder: Path, seed: int
) -> list[dict[str, float]]:
    """Train the weights that the recipe names, as `RatingTrainer.fit` describes."""
    network.choose_trained_weights()
    return EncoderTrainer(network, train, validation, folder, seed).fit()
