"""One pass for all dimensions against one pass per statement, with the same encoder, texts and training loop."""

import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cogbench.finetune.encoder_trainer import fit
from cogbench.finetune.inference import distributions_of
from cogbench.finetune.network import Network, Shape
from cogbench.finetune.recipe import load_recipe
from cogbench.finetune.splits import Splits, load_splits

TEXTS = 192


def seconds(architecture: str, encoder: str, splits: Splits, texts: int) -> tuple[float, float]:
    """An epoch, without loading or saving, and predictions for as many texts."""
    recipe = load_recipe("cade_lsm", {"architecture": architecture, "epochs": 1, "group_by_length": True})
    statements = tuple(dimension.statement for dimension in splits.survey.dimensions)
    network = Network.pretrained(encoder, recipe, Shape(statements, splits.survey.scale.size, 0))
    examples = [splits.train[i] for i in np.random.default_rng(0).permutation(len(splits.train))[:texts]]
    passes = []
    network.register_forward_pre_hook(lambda *_: passes.append(time.perf_counter()))
    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        fit(network, examples, [], Path(folder), seed=0)
    training = time.perf_counter() - passes[0]
    start = time.perf_counter()
    distributions_of(network.eval(), examples)
    return training, time.perf_counter() - start


def table(encoder: str) -> list[str]:
    splits = load_splits(load_recipe("cade_lsm"))
    seconds("one_pass", encoder, splits, 32)  # Warms the kernels up.
    slow, fast = (seconds(architecture, encoder, splits, TEXTS) for architecture in ("per_statement", "one_pass"))
    rows = zip(("training, one epoch", "inference"), slow, fast, strict=True)
    return [
        f"| {TEXTS} texts | a pass per statement, s | one pass, s | ratio |\n|---|--:|--:|--:|",
        *(f"| {name} | {before:.1f} | {after:.2f} | **{before / after:.1f}x** |" for name, before, after in rows),
    ]
