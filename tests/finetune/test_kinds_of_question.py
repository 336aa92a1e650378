"""Encoders on tasks whose dimensions have different options."""

import numpy as np
import pytest
import torch

from cogbench import CogbenchError, predict
from cogbench.backends.encoder import EncoderLM
from cogbench.finetune.objectives import build_head
from cogbench.finetune.recipe import load_recipe
from cogbench.finetune.splits import load_splits
from cogbench.finetune.training import train

from helpers.studies import KINDS, mixed_study, mixed_table


def recipe_for(task, encoder="unused", **keys):
    return load_recipe("one_pass", {"encoder": encoder, "data": {"task": str(task.path)}, "auxiliary": None} | keys)


def test_an_encoder_learns_every_kind(tmp_path, encoder):
    table = mixed_table(24, 2)
    good = table["id"] % 2 == 0
    table["text"] = [f"{'Yes good' if one else 'No bad'} {i}" for one, i in zip(good, table["id"], strict=True)]
    answers = [("Agree", "Disagree"), ("joy", "sad"), ("90", "10"), ("Neither", "Agree"), ("No", "Yes")]
    table = table.assign(**{name: np.where(good, *pair) for name, pair in zip(KINDS, answers, strict=True)})
    task = mixed_study(tmp_path, table)
    quick = {"epochs": 6, "batch_size": 4, "learning_rate": 5e-3, "head_learning_rate": 3e-2}
    train(recipe_for(task, encoder, **quick), folder := tmp_path / "model")
    scores, prior = task.score(predict(task, EncoderLM(str(folder)))), task.score("prior")
    for key in ("brier", "cramer_1to7", "cramer_0to1", "cramer_0to100_5bins"):
        assert scores[key] < prior[key] / 2
    fewer = mixed_study(tmp_path, table, ["emotion"])
    assert fewer.score(predict(fewer, EncoderLM(str(folder))))["brier"] == pytest.approx(scores["brier"])
    ordered = {"statement": "Which emotion?", "scale": {"min": 1, "max": 4, "labels": KINDS["emotion"]["choices"]}}
    with pytest.raises(CogbenchError, match="other options of 'emotion'"):
        predict(mixed_study(tmp_path, table, {"emotion": ordered}), EncoderLM(str(folder)))


@pytest.mark.parametrize("objective", ["proper", "log", "lsm", "lsm_bimodal", "vae"])
def test_a_head_gives_nothing_to_points_that_a_dimension_lacks(tmp_path, objective):
    torch.manual_seed(0)
    recipe, sizes = recipe_for(mixed_study(tmp_path), objective=objective), torch.tensor([[7], [4]])
    head, encoding = build_head(recipe, 8, sizes, sizes > 0), 5 * torch.randn(3, 8)
    probabilities = head(encoding).detach()
    assert probabilities[:, 1, 4:].sum() == 0
    assert probabilities.sum(-1).numpy() == pytest.approx(1, abs=1e-6)
    assert head.loss(encoding / 5, (torch.arange(7) < sizes).float().expand(3, 2, 7)) < 1000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objective": "lsm"}, "`objective: lsm` needs an order, and the options of emotion have none"),
        ({"architecture": "per_statement"}, "per_statement` has one head for all the dimensions"),
    ],
)
def test_a_recipe_that_does_not_suit_the_options_is_refused(tmp_path, keys, message):
    with pytest.raises(CogbenchError, match=message):
        load_splits(recipe_for(mixed_study(tmp_path), **keys))
