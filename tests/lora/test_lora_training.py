"""`cogbench train` on a tiny random language model, and what its adapter knows."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from lm_eval.models.huggingface import HFLM
from safetensors.torch import load_file

from cogbench import CogbenchError, predict
from cogbench.finetune.inference import validation_scores
from cogbench.finetune.lora_info import read_lora_info
from cogbench.finetune.network import Shape
from cogbench.finetune.recipe import load_recipe
from cogbench.finetune.splits import load_splits
from cogbench.lora.training import LoraTrainer, train_adapter
from cogbench.provenance import Provenance
from cogbench.publishing.systems import needs_declaration, track_of
from cogbench.running.named_models import NamedModel

from helpers.models import CHAT, tiny_lm, tiny_tokenizer
from helpers.studies import KEYS, KINDS, mixed_study, mixed_table, study

SHORT = "{{ profile }} {{ statement }} {{ answer_format }} {{ text }}"
WEIGHTS = "adapter_model.safetensors"


def small(model, task, name="lora_135m", **keys):
    quick = {"language_model": str(model), "data": {"task": str(task.path)}, "epochs": 1, "dtype": "float32"}
    return load_recipe(name, quick | keys)


def with_adapter(model, adapter):
    return HFLM(str(model), peft=str(adapter), dtype="float32", device="cpu")


def short_study(folder, ratings, **keys):
    """One rater of the dimension `effort`, for each text in `ratings`."""
    folder.mkdir(exist_ok=True)
    (folder / "short.j2").write_text(SHORT)
    table = pd.DataFrame({"id": [*ratings], "rater": "a", "text": [*ratings], "effort": [*ratings.values()], "age": 30})
    return study(folder, table.to_csv(index=False), template="short.j2", dimensions=["effort"], **keys)


@pytest.fixture
def six_texts(tmp_path):
    return short_study(tmp_path, {f"Story {i}": 1 + i % 5 for i in range(6)})


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_folder):
    """The text's last word settles the answer to each kind of question."""
    folder, table = tmp_path_factory.mktemp("lora"), mixed_table(20, 2)
    good = table["id"] % 2 == 0
    table["text"] = table["id"].astype(str) + np.where(good, " good good good", " the event")
    answers = {"emotion": ("joy", "sad"), "intensity": ("90", "10"), "blame": ("No", "Yes")}
    table = table.assign(**{name: np.where(good, *pair) for name, pair in answers.items()})
    (folder / "short.j2").write_text(SHORT)
    task = mixed_study(folder, table, {name: KINDS[name] for name in answers}, template="short.j2")
    recipe = small(tiny_folder, task, epochs=6, batch_size=2, learning_rate=0.005)
    return task, recipe, folder / "adapter", train_adapter(recipe, folder / "adapter")


def test_an_adapter_learns_every_kind_and_runs_as_it_was_validated(trained, tiny_folder):
    task, recipe, adapter, info = trained
    made = predict(task, with_adapter(tiny_folder, adapter))
    scores, prior = task.score(made), task.score("prior")
    for key in ("brier", "cramer_0to1", "cramer_0to100_5bins"):
        assert scores[key] < prior[key] / 2
    validation = load_splits(recipe).validation
    positions = task.survey.situations.index.get_indexer([one.item_id for one in validation])
    values = made.values.reshape(task.survey.counts.shape)[positions]
    assert validation_scores(values, validation, Shape.of(task.survey)) == pytest.approx(info.validation, abs=1e-4)
    assert info.validation["rps"] == min(epoch["rps"] for epoch in info.epochs)


def test_a_run_is_in_the_fine_tuned_track_and_counts_the_texts_that_were_trained_on(trained, tiny_folder, tmp_path):
    task, _, adapter, _ = trained
    partly_seen = short_study(tmp_path, {"0 GOOD  good good": 1, "A new one": 2, "1 the event": 3})
    lm = with_adapter(tiny_folder, adapter)
    made = predict(partly_seen, lm)
    record = Provenance.model_validate(made.provenance)
    assert track_of(made.provenance) == track_of(record.to_dict()) == "fine-tuned"
    assert not needs_declaration(record)
    assert (record.checkpoint.data.task, record.checkpoint.recipe.language_model) == (task.name, tiny_folder.name)
    assert partly_seen.score(made)["texts_seen_in_training"] == 2
    assert predict(partly_seen, lm, limit=2).provenance["texts_seen_in_training"] == 1


def test_predict_marks_the_texts_that_were_trained_on(trained, tiny_folder, tmp_path, cli):
    task, _, adapter, _ = trained
    (tmp_path / "texts.csv").write_text("text\nA new one\n1 the event\n")
    options = ["--task", task.path, "--wide", "--output", tmp_path / "rated.csv"]
    cli("predict", tiny_folder, tmp_path / "texts.csv", "--model_args", f"peft={adapter}", *options)
    assert pd.read_csv(tmp_path / "rated.csv")["seen_in_training"].tolist() == [0, 1]


def test_predict_says_when_the_questions_may_not_be_the_adapters_own(trained, tiny_folder, capsys):
    task, _, adapter, _ = trained
    lm, note = with_adapter(tiny_folder, adapter), f"the adapter has learnt those of {task.name}"
    predict(["A new one"], lm, dimensions="effort")
    assert note in capsys.readouterr().err
    predict(["A new one"], lm, task=task)
    assert note not in capsys.readouterr().err


@pytest.mark.parametrize("base", ["lab/model", "gpt2"])
def test_an_adapters_folder_stands_for_its_base_model(trained, tiny_folder, tmp_path, caplog, base):
    task, _, adapter, info = trained
    with pytest.raises(CogbenchError, match=f"adapter for the local model {tiny_folder.name}"):
        NamedModel(adapter)
    copy = shutil.copytree(adapter, tmp_path / "copy")
    stored, commit = info.model_dump(mode="json"), "ab12" * 10
    stored["recipe"]["language_model"] = f"{base}@{commit}"
    (copy / "cogbench_adapter.json").write_text(json.dumps(stored))
    assert NamedModel(copy).arguments == {"revision": commit, "peft": str(copy)}
    assert NamedModel(copy, "vllm").arguments == {"revision": commit, "lora_local_path": str(copy)}
    predict(task, with_adapter(tiny_folder, copy), limit=1)
    assert f"The adapter was trained on {base}@{commit}" in caplog.text


def test_an_adapter_on_a_model_of_another_size_is_a_short_error(trained, tmp_path):
    task, _, adapter, _ = trained
    other = tiny_lm(config={"hidden_size": 16})
    other.model.save_pretrained(tmp_path)
    other.tokenizer.save_pretrained(tmp_path)
    with pytest.raises(CogbenchError, match="size mismatch") as refusal:
        predict(task, str(tmp_path), model_args={"peft": str(adapter)})
    assert str(refusal.value).count("\n") < 10


def test_the_folder_is_a_peft_adapter_without_texts_or_local_paths(trained, tiny_folder):
    task, _, adapter, _ = trained
    files = {path.name: path.read_bytes() for path in adapter.iterdir()}
    assert files.keys() == {WEIGHTS, "adapter_config.json", "cogbench_adapter.json", "README.md"}
    for private in (tiny_folder.parent, task.path.parent, "good good"):
        assert not [name for name, content in files.items() if str(private).encode() in content]


def test_a_test_situations_own_ratings_never_move_its_prediction(tmp_path, tiny_folder):
    """The training corpus holds the test text too, in other letter case."""

    def prediction(name, own_rating, other_rating):
        tested = short_study(tmp_path / f"{name}_test", {"It rained": own_rating})
        ratings = {"it RAINED": own_rating} | {f"Story {i}": other_rating for i in range(3)}
        data = {"task": str(short_study(tmp_path / name, ratings).path), "holdout": [str(tested.path)]}
        recipe = small(tiny_folder, tested, data=data, batch_size=1, learning_rate=0.01)
        adapter = tmp_path / name / "adapter"
        assert train_adapter(recipe, adapter).data["held_out"] == 1
        made = predict(tested, with_adapter(tiny_folder, adapter))
        assert made.provenance["texts_seen_in_training"] == 0
        return made.values

    first = prediction("first", 1, 2)
    assert prediction("own", 5, 2).tolist() == first.tolist()
    assert abs(prediction("other", 1, 4) - first).max() > 0.01


def test_a_stopped_run_goes_on_to_the_same_adapter(tmp_path, tiny_folder, six_texts, monkeypatch):
    model = shutil.copytree(tiny_folder, tmp_path / "model")
    recipe, passes, steps = small(model, six_texts, epochs=2, batch_size=1), LoraTrainer.passes, []

    def stopping(trainer, batch):
        steps.append(trainer.state.global_step)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return passes(trainer, batch)

    train_adapter(recipe, tmp_path / "whole")
    monkeypatch.setattr(LoraTrainer, "passes", stopping)
    with pytest.raises(KeyboardInterrupt):
        train_adapter(recipe, tmp_path / "stopped")
    for changed in (tmp_path / "short.j2", model / "model.safetensors", model / "chat_template.jinja"):
        original = changed.rename(tmp_path / "original")
        changed.write_bytes(original.read_bytes() + b"!")
        with pytest.raises(CogbenchError, match="holds a run with other settings, data"):
            train_adapter(recipe, tmp_path / "stopped")
        original.replace(changed)
    with_less_memory = recipe.model_copy(update={"gradient_checkpointing": True, "tokens_per_pass": 1000})
    train_adapter(with_less_memory, tmp_path / "stopped")
    assert steps[8] >= 5
    torch.testing.assert_close(load_file(tmp_path / "stopped" / WEIGHTS), load_file(tmp_path / "whole" / WEIGHTS))
    with pytest.raises(CogbenchError, match="holds a finished model"):
        train_adapter(recipe, tmp_path / "whole")


def test_the_7b_recipe_trains_a_tiny_model_on_a_task_with_profiles(tmp_path, tiny_folder, cli):
    keys = {"columns": KEYS["columns"] | {"profile": ["age"]}, "profile": "age", "method": "sampled"}
    task = short_study(tmp_path, {f"Story {i}": 2 for i in range(6)}, **keys)
    settings = [f"language_model={tiny_folder}", f"data={{task: {task.path}}}", "train_texts=3"]
    assert "Wrote" in cli("train", "lora_7b", "--output", tmp_path / "adapter", *(f"--set={one}" for one in settings))
    info = read_lora_info(str(tmp_path / "adapter"))
    assert (info.recipe.dtype, info.recipe.gradient_checkpointing, info.reader) == ("bfloat16", True, "prefix tree")
    assert (info.recipe.profile, info.data["train"], len(info.seen_texts)) == (["age"], 3, 4)
    weights = load_file(tmp_path / "adapter" / WEIGHTS).values()
    assert all(weight.dtype == torch.float32 and weight.any() for weight in weights)


def test_an_empty_profile_replaces_the_tasks_own(tmp_path, tiny_folder):
    keys = {"columns": KEYS["columns"] | {"profile": ["age"]}, "profile": "age"}
    task = short_study(tmp_path, {"One": 1, "Two": 2}, **keys)
    assert train_adapter(small(tiny_folder, task, profile=[]), tmp_path / "adapter").recipe.profile == []


def test_what_cannot_be_trained_is_refused_by_name(tmp_path, tiny_folder, encoder, six_texts):
    def changed(name, **config):
        path = shutil.copytree(tiny_folder, tmp_path / name) / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | config))
        return path.parent

    tiny_tokenizer(CHAT.replace("assistant\n", "assistant\n<think>\n")).save_pretrained(thinker := changed("thinker"))
    (changed("cut") / "model.safetensors").write_bytes(b"")
    refusals = {
        tmp_path / "cut": "Cannot load .*cut",
        tmp_path / "typo": "Cannot load the language model",
        encoder: "is a deberta-v2 model, and not a causal language model",
        changed("packed", quantization_config={"quant_method": "awq"}): "is quantized",
        changed("short", max_position_embeddings=16): "Nothing is cut",
        thinker: "thinks before it answers",
    }
    for model, message in refusals.items():
        with pytest.raises(CogbenchError, match=message):
            train_adapter(small(model, six_texts), tmp_path / "adapter")
    with pytest.raises(CogbenchError, match="The loss has become NaN"):
        train_adapter(small(tiny_folder, six_texts, learning_rate=1e30, batch_size=1), tmp_path / "adapter")
    with pytest.raises(CogbenchError, match="both an `encoder` and a `language_model`"):
        load_recipe("one_pass", {"language_model": "lab/model"})
