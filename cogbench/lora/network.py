"""A language model with adapters, as the training loop sees it."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from cogbench.arrays import Floats
from cogbench.backends.hf import HuggingFace
from cogbench.engines.out_of_memory import ShrinkingPasses
from cogbench.engines.queries import Query, TokenPath, longer_answers
from cogbench.engines.token_engine import TokenEngine
from cogbench.errors import CogbenchError
from cogbench.finetune.network import Shape
from cogbench.finetune.objectives import RULED_OUT, per_rating, proper_losses
from cogbench.finetune.recipe import LoraRecipe
from cogbench.lora.examples import AskedExample
from cogbench.lora.readers import checked_reader
from cogbench.methods.exact import Exact
from cogbench.methods.method import as_prompts
from cogbench.spec.schema import Settings, TaskSpec

# Longer answers may seem to have all of a shorter one's probability. The loss must stay finite even then.
_LARGEST_SHARE = 1 - 1e-6


class LoraNetwork(ShrinkingPasses, nn.Module):
    """Its only parameters are the adapters', so checkpoints and other processes never get the frozen weights.

    The tokens that it trains on, and its predictions, come from the engine of `--model hf`.

    Args:
        lm: lm-eval's model, with the adapters in its layers.
        examples: all that it will read. Their prompts are checked now, and so is the prefix tree.
    """

    def __init__(
        self, lm: Any, recipe: LoraRecipe, spec: TaskSpec, shape: Shape, examples: Sequence[AskedExample]
    ) -> None:
        super().__init__()
        self.recipe, self.shape = recipe, shape
        self.adapters = nn.ParameterList(weight for weight in lm.model.parameters() if weight.requires_grad)
        self._engine = cast(TokenEngine, HuggingFace(lm, {}).engines()[0])
        if self._engine.thinks():
            raise CogbenchError(
                f"{recipe.language_model} thinks before it answers, and training reads the answers' probabilities at "
                "once. Use a model that can answer without thinking."
            )
        self._method = Exact(spec, Settings()).on(self._engine)
        for example in examples:
            self._method.check([*example.questions.values()])
        # Attention may change with a prompt's length, so the longest text is among the probes.
        longest = max(examples, key=lambda one: len(one.text) + len(one.profile))
        probes = [query.filled_to(shape.points) for query in self._queries([examples[0], longest])]
        self.reader = checked_reader(lm.model, probes, gradient_checkpointing=recipe.gradient_checkpointing)

    def passes(self, examples: Sequence[AskedExample]) -> list[dict[str, Any]]:
        """Each pass has queries, and their `counts` with the shape (queries, dimensions, points)."""
        queries = self._queries(examples)
        only = np.eye(len(self.shape.statements), dtype=np.float32)[..., None]
        counts = np.stack([one.counts * only[dimension] for one in examples for dimension in one.questions])
        # Every pass reads its text anew, so even a long text must leave room for its questions.
        tokens = max(self.recipe.tokens_per_pass, 2 * max(query.length for query in queries)) >> self.halvings
        return [
            {"queries": [queries[i] for i in part], "counts": torch.from_numpy(counts[part])}
            for part in self.reader.passes(queries, max(tokens, 1))
        ]

    def forward(self, queries: list[Query], counts: Tensor, share: Tensor | float = 1.0) -> dict[str, Tensor]:
        """The loss, times this pass's `share` of its batch. Call it while the `reader` is running."""
        losses = proper_losses(self.recipe.objective, *self.shape.options, self.logprobs(queries)[:, None])
        loss = per_rating(losses, counts.to(losses.device))
        if not loss.isfinite():
            raise CogbenchError("The loss has become NaN or infinite. Lower `learning_rate`, and give a new --output.")
        return {"loss": share * loss}

    def logprobs(self, queries: Sequence[Query]) -> Tensor:
        """Shape (queries, points): each answer's log-probability, as the exact method has it before normalising."""
        points = self.shape.points
        logprobs = self.reader.logprobs([query.filled_to(points) for query in queries])
        own = _without_longer_answers(logprobs, [query.paths for query in queries])
        lacking = torch.arange(points) >= torch.tensor([[len(query.paths)] for query in queries])
        return own.masked_fill(lacking.to(own.device), RULED_OUT)

    def distributions(self, examples: Sequence[AskedExample]) -> Floats:
        """The exact method's predictions. A dimension that an example was not asked about has zeros."""
        asked = [(i, *pair) for i, one in enumerate(examples) for pair in one.questions.items()]
        probabilities = np.zeros((len(examples), len(self.shape.statements), self.shape.points))
        for start in range(0, len(asked), size := self._method.prompts_per_call):
            some = asked[start : start + size]
            predictions = self._method.predict([question for *_, question in some])
            for (i, dimension, _), prediction in zip(some, predictions, strict=True):
                probabilities[i, dimension, : len(prediction.values)] = prediction.values
        return probabilities

    def _queries(self, examples: Sequence[AskedExample]) -> list[Query]:
        questions = [question for one in examples for question in one.questions.values()]
        return self._engine.queries(as_prompts(questions), self._method.opening)


def _without_longer_answers(logprobs: Tensor, paths: Sequence[tuple[TokenPath, ...]]) -> Tensor:
    """As `queries.without_longer_answers`, with gradients, and for rows that each have their own paths."""
    is_longer = torch.from_numpy(np.stack([longer_answers(own, logprobs.shape[1]) for own in paths]))
    ratios = (logprobs[:, None, :] - logprobs[:, :, None]).masked_fill(~is_longer.to(logprobs.device), -torch.inf)
    return logprobs + torch.log1p(-ratios.exp().sum(dim=-1).clamp(max=_LARGEST_SHARE))
