"""Ensembles whose members have keys of their own, and encoders without their top layers."""

import json
import shutil
from typing import get_args

import numpy as np
import pytest
import torch
import transformers

from cogbench.errors import CogbenchError
from cogbench.finetune.checkpoint import Checkpoint
from cogbench.finetune.network import Network, Shape
from cogbench.finetune.recipe import Member, load_recipe
from cogbench.finetune.training import train
from cogbench.provenance import MemberKey, TrainedRecipe

from helpers.studies import FROZEN

SAMPLE = {"data": {"task": "cogapp_sample"}, "auxiliary": None, "epochs": 1, "calibrate": False}
TEXTS = ["The situation was perceived.", "a b"]
KINDS = ["bert", "albert", "distilbert", "mpnet", "deberta-v2", "modernbert", "longformer", "xlm", "nomic_bert"]
SIZES = {"num_hidden_layers": 3, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}


def test_a_member_is_what_its_own_recipe_would_train(tmp_path, encoder):
    own = {"dropped_layers": 1, "adapter_rank": 2, "epochs": 2, "learning_rate": 0.01}
    train(load_recipe("one_pass", SAMPLE | {"encoder": [encoder, {"name": encoder, **own}]}), tmp_path / "both")
    train(load_recipe("one_pass", SAMPLE | {"encoder": encoder}), tmp_path / "first")
    train(load_recipe("one_pass", SAMPLE | {"encoder": encoder, "seed": 1, **own}), tmp_path / "second")
    both, first, second = (Checkpoint(tmp_path / name).predict(TEXTS)[0] for name in ("both", "first", "second"))
    assert not np.allclose(first, second, atol=0.01)
    assert both == pytest.approx((first + second) / 2, abs=1e-6)
    stored = (tmp_path / "both/cogbench.json").read_text()
    assert [len(epochs) for epochs in json.loads(stored)["epochs"]] == [1, 2]
    assert encoder not in stored


@pytest.mark.parametrize("kind", KINDS)
def test_dropping_layers_gives_the_states_below_them_and_survives_saving(tmp_path, encoder, kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    special = {"vocab_size": len(tokenizer), "pad_token_id": 1, "bos_token_id": 1, "eos_token_id": 1}
    whole = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **special, **SIZES)).eval()
    for part in (whole, tokenizer):
        part.save_pretrained(base := tmp_path / "base")
    recipe, shape = load_recipe("one_pass", {"dropped_layers": 2}), Shape(("It was so.",), 5, 0)
    Network.pretrained(str(base), recipe, shape).save(tmp_path / "saved", str(base))
    ids = tokenizer(TEXTS[:1], return_tensors="pt")["input_ids"]
    with torch.no_grad():
        expected = whole(ids, output_hidden_states=True).hidden_states[1]
        expected = whole.final_norm(expected) if kind == "modernbert" else expected
        found = Network.load(tmp_path / "saved", "", recipe, shape).encoder(ids).last_hidden_state
    assert found == pytest.approx(expected, abs=1e-5)


def test_dropping_every_layer_is_refused_before_any_member_trains(tmp_path, encoder):
    recipe = load_recipe("one_pass", SAMPLE | {"encoder": [encoder, {"name": encoder, "dropped_layers": 2}]})
    with pytest.raises(CogbenchError, match=r"`dropped_layers` is 2, and .* has 2 layers\. Drop fewer"):
        train(recipe, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ({"name": "lab/b", "epoch": 2}, r"unknown key `encoder.1.epoch`. Did you mean 'epochs'"),
        ({"epochs": 2}, r"`encoder.1`: it needs a `name`, as in \{name: "),
        ({"name": "lab/b", "epochs": None}, r"`encoder.1.epochs`: Input should be a valid integer"),
        (None, r"`encoder.1` holds keys of its own, not None: name, dropped_layers"),
    ],
)
def test_a_mistyped_member_is_named(member, message):
    with pytest.raises(CogbenchError, match=message):
        load_recipe("one_pass", {"encoder": ["lab/a", member]})


def test_a_record_keeps_every_key_of_a_member_and_no_path():
    assert set(get_args(MemberKey)) == Member.model_fields.keys()
    record = TrainedRecipe.model_validate({"encoder": ["lab/a", {"name": "/home/someone/b", "epochs": 2}]})
    assert record.model_dump(exclude_none=True) == {"encoder": ["lab/a", {"name": "b", "epochs": 2}]}
    assert record.encoder_names == ["lab/a", "b"]


def test_a_members_null_turns_a_key_off_and_is_stored():
    recipe = load_recipe("builtin", {"encoder": ["lab/a", {"name": "lab/b", "adapter_rank": None}]})
    for one in (recipe, recipe.model_validate_json(recipe.model_dump_json(exclude_none=True))):
        assert [own.adapter_rank for _, own in one.members] == [16, None]


def test_set_reaches_every_member_unless_it_gives_the_members_too(tmp_path):
    members = ["lab/a", {"name": "lab/b", "epochs": 2, "dropped_layers": 1}]
    (path := tmp_path / "mine.yaml").write_text(json.dumps({"extends": "one_pass", "encoder": members}))

    def keys(overrides):
        return [(own.epochs, own.dropped_layers) for _, own in load_recipe(str(path), overrides).members]

    assert keys({}) == [(3, None), (2, 1)]
    assert keys({"epochs": 7}) == [(7, None), (7, 1)]
    assert keys({"epochs": 7, "encoder": members}) == [(7, None), (2, 1)]


def test_a_folder_without_the_encoders_weights_is_refused(tmp_path):
    """A checkpoint's member names its weights otherwise, and transformers would draw them at random."""
    recipe = load_recipe("one_pass", SAMPLE | {"encoder": str(FROZEN / "checkpoint_format_3/encoder-1")})
    with pytest.raises(CogbenchError, match=r"lacks the weights .*embeddings"):
        train(recipe, tmp_path / "model")


def test_a_path_from_the_working_directory_is_not_stored(tmp_path, encoder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(encoder, "someone/tiny")
    (path := tmp_path / "recipes/mine.yaml").parent.mkdir()
    path.write_text(json.dumps({"extends": "one_pass", "encoder": "someone/tiny", **SAMPLE}))
    train(load_recipe(str(path)), tmp_path / "model")
    assert not any("someone/" in (tmp_path / "model" / name).read_text() for name in ("cogbench.json", "README.md"))


def test_format_3_still_predicts_the_same():
    """The folder is frozen: every later release must read it."""
    folder = FROZEN / "checkpoint_format_3"
    expected = json.loads((folder / "expected.json").read_text())
    assert Checkpoint(folder).predict(["a b a"])[0] == pytest.approx(np.array(expected), abs=1e-5)
