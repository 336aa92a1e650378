"""Training, checkpoints, `cogbench predict` and `--model cogbench-encoder`, on tiny random encoders."""

import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from scipy.stats import norm

from cogbench import CogbenchError, load_task, predict
from cogbench.backends.encoder import EncoderLM
from cogbench.finetune import objectives
from cogbench.finetune.checkpoint import Checkpoint
from cogbench.finetune.network import Network
from cogbench.finetune.recipe import builtin_recipes, load_recipe
from cogbench.finetune.splits import load_splits
from cogbench.finetune.training import train
from cogbench.scoring.ranked_probability import ranked_probability_scores

from helpers.studies import FROZEN, KEYS, lm_eval, study, write_study

QUICK = {
    "epochs": 5,
    "batch_size": 4,
    "learning_rate": 5e-3,
    "head_learning_rate": 3e-2,
    "vae": {"regression_weight": 100},
}


def small(name, encoder, task="cogapp_sample", **keys):
    overrides = {"encoder": encoder, "data": {"task": str(task)}, "auxiliary": None, "epochs": 1}
    return load_recipe(name, overrides | keys)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("trained")
    train(small("one_pass", [encoder, encoder], max_length=32, epochs=2), folder)
    return folder


def test_a_stopped_run_of_release_0_2_has_the_same_data_fingerprint():
    assert (
        load_splits(small("one_pass", "unused")).fingerprint
        == "233033ce5d51d49def77bc5a9fb803511b4fd2ef7d3a41678c1916ab82fc9695"
    )


def test_predicted_ids_that_start_like_a_formula_still_score(tmp_path, trained, cli):
    names = load_task("cogapp_sample").survey.dimension_names
    ratings = f"id,text,{','.join(names)}\n=A1,It rained.{',2' * len(names)}\n@b,It snowed.{',3' * len(names)}\n"
    task = study(tmp_path, ratings, columns={"id": "id", "text": "text"}, dimensions=names)
    cli("predict", trained, tmp_path / "ratings.csv", "--output", tmp_path / "predicted.csv")
    assert set(pd.read_csv(tmp_path / "predicted.csv")["item_id"]) == {"'=A1", "'@b"}
    assert task.score(tmp_path / "predicted.csv")["cells"] == 2 * len(names)


def test_smoothed_targets():
    unimodal, bimodal = objectives.gaussian_targets(5, 1.0).numpy(), objectives.bimodal_targets(5).numpy()
    assert unimodal[0, 1:] == pytest.approx(norm.pdf([1, 2, 3, 4]))
    assert unimodal.sum(axis=1) == pytest.approx(1) == bimodal.sum(axis=1)
    assert [sorted(row.argsort()[-2:] + 1) for row in bimodal] == [[1, 3], [2, 4], [1, 3], [2, 4], [3, 5]]


def test_the_ranked_probability_score_is_its_definition():
    p = np.array([0.1, 0.6, 0.3])
    literal = [((p.cumsum() - (np.arange(3) >= k)) ** 2).sum() for k in range(3)]
    assert ranked_probability_scores(torch.tensor(p)).numpy() == pytest.approx(literal)


@pytest.mark.parametrize("name", [name for name in builtin_recipes() if not name.startswith("lora")])
def test_every_recipe_learns_its_ratings(tmp_path, encoder, name):
    """A word of the text settles both ratings, and a model that ignores the text is 2 points off."""
    kinds = load_recipe(name).profile
    table = pd.DataFrame({"id": range(40), "rater": "a", "suddenness": [1, 5] * 20, "effort": [5, 1] * 20})
    table["text"] = [f"{'bang bang bang' if i % 2 else 'the situation'} {i}" for i in table["id"]]
    columns = KEYS["columns"] | {"profile": ["age", "calm", "anxious"]}
    task = study(tmp_path, table.assign(age=20, calm=1, anxious=2).to_csv(), columns=columns, profile=kinds)
    # In so few steps, a random encoder with profiles learns reliably only under mean pooling, and with a slower head.
    with_profiles = {"pooling": "mean", "head_learning_rate": 1e-2} if kinds else {}
    train(small(name, encoder, task.path, **QUICK | with_profiles), tmp_path / "model")
    predictions = predict(task, EncoderLM(tmp_path / "model"))
    assert predictions.per_rater == bool(kinds)
    assert task.score(predictions)["wasserstein"] < 1.5
    assert {weight.dtype for weight in load_file(tmp_path / "model/encoder-1/model.safetensors").values()} == {
        torch.float32
    }


@pytest.mark.parametrize("objective", ["proper", "vae"])
def test_a_profile_stays_with_its_own_text(tmp_path, encoder, objective):
    """One rating follows from the text and the other from the profile, in shuffled rows."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(240), "rater": "a", "calm": random.choice([1, 7], 240), "anxious": 4})
    table["suddenness"] = random.choice([1, 5], 240)
    table["effort"] = np.where(table["calm"] == 1, 5, 1)
    table["text"] = [
        f"{'bang bang bang' if rating == 5 else 'the situation'} {i}" for i, rating in enumerate(table["suddenness"])
    ]
    columns = KEYS["columns"] | {"profile": ["calm", "anxious"], "fields": ["suddenness"]}
    task = study(tmp_path, table.to_csv(), columns=columns, profile="traits")
    settings = {"epochs": 6, "learning_rate": 3e-3, "head_learning_rate": 2e-2, "vae": {"regression_weight": 100}}
    recipe = small(
        "one_pass", encoder, task.path, profile="traits", objective=objective, auxiliary="suddenness", **settings
    )
    train(recipe, tmp_path / "model")
    assert task.score(predict(task, EncoderLM(tmp_path / "model")))["wasserstein"] < 0.3


@pytest.mark.corpora
def test_no_test_text_is_trained_or_selected_on():
    splits, tested = load_splits(load_recipe("one_pass")), load_task("cogapp_envent").survey.situations
    used = [*splits.train, *splits.validation]
    assert not {one.text for one in used} & set(tested["text"])
    assert not {one.item_id for one in used} & set(tested.index)
    assert not {one.item_id for one in splits.train} & {one.item_id for one in splits.validation}
    assert len(used) + splits.held_out == 6600
    assert 4800 < len(splits.train) <= 4860 - 11


def command(encoder, output, *launcher):
    settings = [f"encoder={encoder}", "epochs=12", "batch_size=2", "learning_rate=0.003"]
    settings.append("data={task: unused}")  # Without the holdout, which needs EnVent.
    arguments = ["train", "one_pass", "--task", "cogapp_sample", "--output", output]
    return [*(launcher or [sys.executable]), "-m", "cogbench", *arguments, *(f"--set={one}" for one in settings)]


def test_a_killed_run_goes_on_to_the_same_model(tmp_path, encoder, cli, kill_points, disk_limit):
    """Six steps are an epoch, so the first kill comes within one. Later the disk is full."""
    arguments = [*map(str, command(encoder, tmp_path / "killed")[3:])]
    code = f"import cogbench.cli, cogbench.finetune.training\nwork = lambda: cogbench.cli.app({arguments})"
    states = f"Path({str(tmp_path)!r}).glob('killed/unfinished/*/*/trainer_state.json')"
    steps = kill_points(code, f"max([0, *(int(path.parent.name[11:]) for path in {states})])", [2, 12, 30])
    assert steps[0] < 6
    with disk_limit(100_000), pytest.raises(SystemExit, match="Make room there"):
        cli(*arguments)
    (tmp_path / "killed/unfinished/encoder-1/checkpoint-999").mkdir()
    with pytest.raises(CogbenchError, match="run `cogbench train` again"):
        Checkpoint(tmp_path / "killed")
    with pytest.raises(SystemExit, match="holds a run with other settings"):
        cli(*command(encoder, tmp_path / "killed")[3:], "--set=seed=1")
    marker = tmp_path / "killed/unfinished/run"
    assert '"adapter_rank":null,' in marker.read_text()
    marker.write_text(marker.read_text().replace('"adapter_rank":null,', ""))  # As release 0.2.0 wrote it.
    assert "'epoch': '1'" not in cli(*command(encoder, tmp_path / "killed")[3:])
    assert "'epoch': '1'" in cli(*command(encoder, tmp_path / "whole")[3:])
    resumed, whole = (Checkpoint(tmp_path / name).predict(["It rained."])[0] for name in ("killed", "whole"))
    assert resumed == pytest.approx(whole, abs=1e-5)
    with pytest.raises(SystemExit, match="finished model"):
        cli(*command(encoder, tmp_path / "whole")[3:])


def test_two_processes_under_accelerate(tmp_path, encoder, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    # --multi_gpu starts the processes, and they use the CPU where there is no GPU.
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    done = subprocess.run(
        command(encoder, tmp_path / "model", *launcher, "--main_process_ip=127.0.0.1"),
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    assert "/36" in done.stderr, "eleven examples, in batches of two on each of two processes, are three steps an epoch"
    assert len(Checkpoint(tmp_path / "model").config.epochs[0]) == 12


def test_running_out_of_memory_changes_neither_training_nor_prediction(tmp_path, encoder, monkeypatch):
    """Dropout is off, since its random numbers depend on how a batch is split into passes."""
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0})
    )
    recipe = small("one_pass", str(folder), epochs=2, batch_size=6, learning_rate=3e-3)
    encode, failures = Network._encode, []

    def on_a_small_device(network, inputs):
        if len(inputs["input_ids"]) > 2:
            failures.append("training" if network.training else "prediction")
            raise torch.OutOfMemoryError("CUDA out of memory")
        return encode(network, inputs)

    def trained_and_run(output):
        train(recipe, output)
        return predict("cogapp_sample", EncoderLM(str(output))).values

    expected = trained_and_run(tmp_path / "roomy")
    monkeypatch.setattr(Network, "_encode", on_a_small_device)
    assert trained_and_run(tmp_path / "cramped") == pytest.approx(expected, abs=1e-4)
    assert set(failures) == {"training", "prediction"}


@pytest.mark.gpu
def test_training_on_a_gpu(tmp_path, encoder):
    config = train(small("cade_lsm", encoder), tmp_path)
    assert Checkpoint(tmp_path).device.type == "cuda"
    assert np.isfinite(config.validation["rps"])


def test_a_checkpoint_is_safetensors_with_a_card_and_no_local_path(trained, encoder):
    files = [path for path in trained.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".md", ".safetensors"}
    assert "Model-labelled, not a benchmark" in (trained / "README.md").read_text()
    assert not any(encoder.encode() in path.read_bytes() for path in files)


def test_format_1_still_predicts_the_same():
    """The folder is frozen: every later release must read it."""
    folder = FROZEN / "checkpoint_format_1"
    expected = json.loads((folder / "expected.json").read_text())
    assert Checkpoint(folder).predict(["a b a"])[0] == pytest.approx(np.array(expected), abs=1e-5)


def test_a_cut_checkpoint_and_a_later_format_are_refused(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "copy")
    weights = folder / "encoder-2/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(CogbenchError, match="is not whole"):
        Checkpoint(folder)
    (folder / "cogbench.json").write_text('{"format_version": 4}')
    with pytest.raises(CogbenchError, match="Upgrade cogbench"):
        Checkpoint(folder)


def test_a_long_text_is_read_whole_and_batches_do_not_matter(trained):
    checkpoint, long = Checkpoint(trained), "The situation was perceived. " * 30
    together, windowed = checkpoint.predict(["Hm.", long + "Good.", long + "Bad!!!!!!"])
    assert windowed.tolist() == [False, True, True]
    assert abs(together[1] - together[2]).max() > 1e-5
    assert checkpoint.predict(["Hm."])[0][0] == pytest.approx(together[0], abs=1e-6)


def test_predict_writes_a_csv_that_score_reads(trained, tmp_path, cli):
    task = load_task("cogapp_sample")
    task.survey.situations.to_csv(tmp_path / "texts.csv", sep=";")
    cli("predict", trained, tmp_path / "texts.csv", "--output", tmp_path / "p.csv")
    direct = task.score(predict(task, EncoderLM(trained)))
    assert task.score(tmp_path / "p.csv")["cramer"] == pytest.approx(direct["cramer"], abs=1e-5)
    (tmp_path / "texts.csv").write_text("ID,Text\n=1+1,NA\n007,Hm.\n")
    printed = pd.read_csv(io.StringIO(cli("predict", trained, tmp_path / "texts.csv")), dtype=str)
    assert printed["item_id"].unique().tolist() == ["'=1+1", "007"]
    (tmp_path / "texts.csv").write_text("id,text\n1,Hm.\n2,\n")
    printed = pd.read_csv(io.StringIO(cli("predict", trained, tmp_path / "texts.csv")))
    assert printed["mean"].isna().tolist() == (printed["item_id"] == 2).tolist()


def test_the_stock_command(trained, tmp_path):
    write_study(tmp_path)
    model = ("--model", "cogbench-encoder", "--model_args", f"pretrained={trained}")
    done = lm_eval(
        *model, "--tasks", "cogapp_sample,study", "--include_path", ".", "--output_path", "out", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    configs = json.loads(next(tmp_path.glob("out/*/results_*")).read_text())["configs"]
    assert [configs[name]["cogbench"]["texts_seen_in_training"] for name in ("cogapp_sample", "study")] == [12, 0]
    assert configs["cogapp_sample"]["cogbench"]["texts_in_windows"] > 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scale": {"min": 1, "max": 7}}, "encoder is on the scale 1 to 5, and the task on 1 to 7"),
        ({"dimensions": {"urgency": {"column": "effort"}}}, "not trained on these dimensions of study: urgency"),
        ({"dimensions": {"effort": {"statement": "It took no effort."}}}, "words it otherwise"),
        ({"questions": {"file": "questions.csv"}}, "learnt effort as .* words it otherwise"),
        ({"scale": {"min": 1, "max": 5, "low": "Extremely", "high": "Not at all"}}, "reversed or reordered scale"),
        ({"method": "sampled"}, "writes no replies"),
        ({"columns": KEYS["columns"] | {"profile": ["rater"]}, "profile": "rater"}, "was trained with `profile: \\[]`"),
    ],
)
def test_what_the_encoder_was_not_trained_on_is_an_error(trained, tmp_path, keys, message):
    (tmp_path / "questions.csv").write_text("statement\nThe event was sudden or abrupt.\nIt took no effort.\n")
    with pytest.raises(CogbenchError, match=message):
        predict(study(tmp_path, **keys), EncoderLM(trained))


def test_faults_stop_training_before_or_instead_of_a_model(tmp_path, encoder):
    with pytest.raises(CogbenchError, match="Cannot load the encoder"):
        train(small("one_pass", [encoder, str(tmp_path)]), tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
    with pytest.raises(CogbenchError, match="gives NaN"):
        train(small("one_pass_vae", encoder, head_learning_rate=1e6, batch_size=2, epochs=2), tmp_path / "diverged")


def test_another_task_keeps_the_holdout():
    data = load_recipe("one_pass", task="cogapp_sample").data
    assert (data.task, data.validation, data.holdout) == ("cogapp_sample", None, ["cogapp_envent"])


def test_a_users_recipe(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: cade_lsm\ndata: {task: study.yaml}\nepoch: 3\n")
    with pytest.raises(CogbenchError, match=r"mine.yaml: unknown key `epoch`. Did you mean 'epochs'"):
        load_recipe(str(tmp_path / "mine.yaml"))
    (tmp_path / "mine.yaml").write_text("extends: cade_lsm\ndata: {task: study.yaml}\nepochs: 3\n")
    path, recipe = write_study(tmp_path), load_recipe(str(tmp_path / "mine.yaml"))
    assert (recipe.data.task, recipe.epochs, recipe.learning_rate) == (str(path), 3, 5e-5)
