"""Training an adapter on the prefix tree against training it on whole prompts: the time, and the gradients."""

import time
from typing import Any

import torch

from cogbench.finetune.loop import has_bfloat16, with_shares
from cogbench.finetune.network import Shape
from cogbench.finetune.recipe import load_recipe
from cogbench.finetune.splits import load_splits
from cogbench.lora.adapters import add_adapters, load_language_model
from cogbench.lora.examples import AskedExample, asked_examples, exact_spec
from cogbench.lora.network import LoraNetwork
from cogbench.lora.readers import PromptReader

RECIPE = "lora_135m"


def prepared(dtype: str) -> tuple[LoraNetwork, PromptReader, list[AskedExample]]:
    """The recipe's network with adapters that have left zero, its other reader, and a random batch."""
    recipe = load_recipe(RECIPE, {"dtype": dtype, "train_texts": load_recipe(RECIPE).batch_size, "validation_texts": 1})
    splits = load_splits(recipe)
    spec = exact_spec(splits, recipe.profile)
    batch, _ = asked_examples(splits, spec)
    lm = load_language_model(recipe, "cpu")
    torch.manual_seed(0)
    add_adapters(lm.model, recipe)
    for name, weight in lm.model.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(std=0.01)
    return LoraNetwork(lm, recipe, spec, Shape.of(splits.survey), batch[:1]), PromptReader(lm.model), batch


def step(network: LoraNetwork, reader: Any, batch: list[AskedExample]) -> tuple[float, torch.Tensor]:
    """The seconds for each text, from its prompts to the gradient, and that gradient."""
    network.zero_grad()
    network.reader, start = reader, time.perf_counter()
    with reader.running():
        for one in with_shares(network.passes(batch)):
            network(**one)["loss"].backward()
    seconds = (time.perf_counter() - start) / len(batch)
    return seconds, torch.cat([weight.grad.flatten() for weight in network.parameters()])


def gap(found: torch.Tensor, expected: torch.Tensor) -> float:
    return ((found - expected).norm() / expected.norm()).item()


def table() -> list[str]:
    network, plain, batch = prepared("float32")
    tree = network.reader
    expected = step(network, plain, batch[:1])[1]
    gaps = f"The gradients of one text differ by {gap(step(network, tree, batch[:1])[1], expected):.0e} in float32."
    dtype = "bfloat16" if has_bfloat16() else "float32"
    if dtype == "bfloat16":
        network, plain, batch = prepared(dtype)
        tree = network.reader
        by_tree, by_prompts = (gap(step(network, reader, batch[:1])[1], expected) for reader in (tree, plain))
        gaps += f" In bfloat16 the tree's is {by_tree:.3f} from that of float32, and whole prompts' {by_prompts:.3f}."
    slow, fast = (step(network, reader, batch)[0] for reader in (plain, tree))
    return [
        "| a training step | whole prompts, s a text | prefix tree, s a text | ratio |\n|---|--:|--:|--:|",
        f"| {len(batch)} texts, {dtype} | {slow:.2f} | {fast:.2f} | **{slow / fast:.1f}x** |",
        f"\n{gaps}",
    ]
