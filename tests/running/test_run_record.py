"""What a run records, against what may be published."""

from cogbench import predict
from cogbench.finetune.recipe import LoraRecipe, Recipe
from cogbench.provenance import Provenance, TrainedRecipe

from helpers.models import tiny_lm


def test_only_free_text_is_left_out_of_the_public_record():
    stored = predict("cogapp_sample_avgconf", tiny_lm(), limit=1, samples=2).provenance
    recorded = {name for name, value in stored.items() if value is not None}
    assert recorded - Provenance.model_validate(stored).to_dict().keys() <= {"description", "chat_template"}
    keys = Recipe.model_fields.keys() | LoraRecipe.model_fields.keys()
    assert keys - TrainedRecipe.model_fields.keys() == {"description", "extends", "include"}


def test_versions_hold_any_package_and_nothing_else():
    packages = {"mlx-lm": "0.28.1", "torch": "2.13.0+cpu", "vllm": "0.33.0rc1.dev4+g1a2b3c"}
    others = {"/home/ada": "1.0", "token": "sk-live-abc123", "user": "1.ada@example.org", "nested": {"a": "1.0"}}
    assert Provenance.model_validate({"versions": packages | others}).versions == packages
