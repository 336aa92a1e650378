"""The commands that a leaderboard row gives are read as they were meant, and repeat the run."""

import argparse
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lm_eval.__main__ import cli_evaluate
from lm_eval._cli.utils import MergeDictAction
from lm_eval.api.registry import get_model

from cogbench import Predictions, load_task
from cogbench.cli.options import parse_overrides
from cogbench.finetune.recipe import load_recipe
from cogbench.provenance import Provenance
from cogbench.publishing.bundles import Bundle, bundle_paths
from cogbench.publishing.repeating import LOADERS, SERVERS, Repetition
from cogbench.publishing.systems import provenance_of, track_of

from helpers.studies import ROOT

HUB = {"task": "cogapp_fge", "method": "exact", "backend": "HFLM", "model": "lab/llama", "revision": "a" * 40}
SAMPLED = {"task": "cogapp_fge_sampled", "method": "sampled", "samples": 30, "seed": 7, "top_p": 1.0}
SERVED = {"backend": "LocalChatCompletion", "revision": None, "model_args": {"base_url": "https://example.org/v1"}}


def repetition(**provenance):
    return Repetition(Provenance.model_validate(HUB | provenance), "row")


def as_lm_eval_reads(command):
    parser = argparse.ArgumentParser()
    parser.add_argument("--model")
    for option in ("--model_args", "--gen_kwargs"):
        parser.add_argument(option, nargs="+", action=MergeDictAction)
    read, _ = parser.parse_known_args(shlex.split(command))
    return read.model, read.model_args, read.gen_kwargs


def test_the_commands_make_a_run_with_the_same_record(tiny_folder, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    published = repetition(
        task="cogapp_sample_fewshot",
        examples={"count": 1, "source": "task", "choice": "fixed", "seed": 7},
        model="/home/someone/best",
        revision=None,
        dtype="float32",
        temperature=0.5,
        model_args={"add_bos_token": True, "chat_template_args": {"reasoning_effort": "low"}},
    )
    assert [gap.split()[0] for gap in published.gaps] == ["FOLDER"]
    run, score = (shlex.split(line.replace("FOLDER", str(tiny_folder))) for line in published.commands)
    monkeypatch.setattr("sys.argv", run)
    cli_evaluate()
    assert "cramer" in cli(*score[1:])
    made = provenance_of(Predictions.load(next(Path(run[-1]).rglob("*.parquet"))))
    assert Repetition(made, "row").commands == published.commands
    assert (made.temperature, made.examples.count, made.examples.seed) == (0.5, 1, 7)


@pytest.mark.parametrize("history", [False, True])
def test_the_commands_calibrate_as_the_record_says(tmp_path, monkeypatch, cli, history):
    monkeypatch.chdir(tmp_path)
    *_, calibrate, score = map(shlex.split, repetition(task="cogapp_sample", calibration={"history": history}).commands)
    load_task("cogapp_sample").baseline("prior").save(Path(calibrate[3], "run.parquet"))
    cli(*calibrate[1:])
    assert track_of(Predictions.load(score[-1]).provenance) == ("history" if history else "calibrated")


def test_a_few_shot_task_without_examples_is_repeated_without_them():
    assert "--num_fewshot 0 " in repetition(task="cogapp_fge_fewshot").commands[0]
    assert "--num_fewshot" not in repetition().commands[0]


@pytest.mark.parametrize(
    ("provenance", "model", "model_args", "gen_kwargs", "gaps"),
    [
        ({}, "hf", {"pretrained": "lab/llama", "revision": "a" * 40}, None, []),
        (
            SAMPLED | {"backend": "VLLM", "top_k": 40, "adapter": "/home/someone/lora"},
            "vllm",
            {"pretrained": "lab/llama", "revision": "a" * 40, "lora_local_path": "ADAPTER"},
            {"seed": 7, "top_k": 40},
            ["ADAPTER"],
        ),
        (
            {"adapter": "lab/lora", "adapter_revision": "b" * 40},
            "hf",
            {"pretrained": "lab/llama", "peft": "lab/lora"},
            None,
            ["lm-eval"],
        ),
        (
            SAMPLED | SERVED | {"extra_body": {"reasoning": {"effort": "high"}, "user": "ada"}},
            "local-chat-completions",
            {"model": "lab/llama", "base_url": "URL"},
            {"seed": 7, "extra_body": {"reasoning": {"effort": "high"}, "user": "[not recorded]"}},
            ["URL", "Fill"],
        ),
        (
            {"backend": "EncoderLM", "method": "encoder", "model": "builtin"},
            "cogbench-encoder",
            {"pretrained": "builtin"},
            None,
            [],
        ),
        (
            {"backend": "TheirLM", "calibration": {"fitted_on": {"task": "cogapp_envent"}}},
            "BACKEND",
            {"pretrained": "lab/llama", "revision": "a" * 40},
            None,
            ["BACKEND", "CALIBRATOR"],
        ),
    ],
)
def test_each_kind_of_run_has_its_arguments_and_names_its_gaps(provenance, model, model_args, gen_kwargs, gaps):
    found = repetition(**provenance)
    assert as_lm_eval_reads(found.commands[0]) == (model, model_args, gen_kwargs)
    assert [gap.split()[0] for gap in found.gaps] == gaps


@given(st.text("a1e.,=-'\"{}[]$`;# \n", min_size=1) | st.sampled_from(["true", "None", "1e5", "0x1f", "1j", -1, 0.5]))
def test_any_value_reaches_lm_eval_as_it_is(value):
    record = Provenance.model_validate(HUB | {"model_args": {"eos_string": value}})
    _, model_args, _ = as_lm_eval_reads(Repetition(record, "row").commands[0])
    assert repr(model_args["eos_string"]) == repr(record.model_args["eos_string"])


def test_each_back_end_is_registered_under_its_name():
    # These import their own large libraries.
    names = {kind: name for kind, name in (LOADERS | SERVERS).items() if kind not in ("VLLM", "SGLangLM")}
    assert {get_model(name).__name__: name for name in names.values()} == names


def test_a_changed_recipe_is_trained_again_with_its_changes():
    made = Bundle.read(ROOT / "results/cogapp_envent/one_pass.json").provenance
    encoders = ["lab/a", {"name": "lab/b", "dropped_layers": 2, "learning_rate": 2e-05, "trained_layers": None}]
    changes = {"seed": 3, "learning_rate": 1e-05, "encoder": encoders, "auxiliary": None}
    made["checkpoint"]["recipe"] |= changes
    _, _, name, *options = shlex.split(Repetition(Provenance.model_validate(made), "row").commands[0])
    assert load_recipe(name, parse_overrides(options[1:-2:2])) == load_recipe("one_pass", changes)
    made["checkpoint"]["recipe"]["data"]["task"] = "my_study"
    assert "pretrained=FOLDER" in Repetition(Provenance.model_validate(made), "row").commands[0]


def test_an_adapter_is_trained_again_on_its_base_model():
    recipe = load_recipe("lora_135m", {"language_model": f"lab/llama@{HUB['revision']}", "train_texts": 50})
    recorded = recipe.model_dump(mode="json")
    recorded["data"]["task"] = "envent_writers"
    train, run, _ = repetition(adapter="/home/someone/mine", checkpoint={"recipe": recorded}).commands
    _, _, name, *options = shlex.split(train)
    assert load_recipe(name, parse_overrides(options[1:-2:2])) == recipe
    assert as_lm_eval_reads(run)[1]["peft"] == options[-1]


def test_the_kept_encoders_are_trained_by_their_own_recipes():
    records = [Bundle.read(path).record for path in bundle_paths(ROOT / "results")]
    firsts = {one.model: Repetition(one, "row").commands[0] for one in records if one.method == "encoder" and one.local}
    _, _, name, *options = shlex.split(firsts.pop("cade_lsm_minilm"))
    small = load_recipe(name, parse_overrides(options[1:-2:2]))
    assert (name, small.epochs, small.encoder[0].name) == ("cade_lsm", 1, "sentence-transformers/all-MiniLM-L6-v2")
    assert "ensemble" in firsts
    assert firsts == {name: f"cogbench train {name} --output models/{name}" for name in firsts}
