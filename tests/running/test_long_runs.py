"""Runs that are killed, run out of disk or memory, or are shared between processes."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

from cogbench import CogbenchError, Predictions, load_task, predict
from cogbench.methods import METHODS
from cogbench.running.journal import Journal

from helpers.models import biased_lm, tiny_lm
from helpers.studies import study, write_study

SAMPLE = load_task("cogapp_sample")


def ratings(situations, dimensions=("suddenness", "effort")):
    table = pd.DataFrame({"id": np.arange(situations).repeat(2), "rater": list("ab") * situations})
    table[list(dimensions)] = np.random.default_rng(0).integers(1, 6, (len(table), len(dimensions)))
    return table.assign(text=[f"The bus left {i} times." for i in table["id"]]).to_csv(index=False)


def stored(folder):
    return sum(len(list(Journal(own).read())) for own in folder.glob("*") if own.is_dir())


@pytest.fixture
def asked(monkeypatch):
    """The number of prompts in each batch that reaches a model."""
    sizes = []
    for method in (METHODS["exact"], METHODS["sampled"].__base__):

        def counted(self, questions, predict=method.predict):
            sizes.append(len(questions))
            return predict(self, questions)

        monkeypatch.setattr(method, "predict", counted)
    return sizes


@pytest.mark.parametrize(("method", "situations"), [("exact", 1000), ("sampled", 130)])
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(tmp_path, kill_points, asked, method, situations):
    task, lm = (
        study(tmp_path, ratings(situations), method=method),
        biased_lm({"2": 1, "4": 3}) if method == "sampled" else tiny_lm(),
    )
    settings, cache = {"samples": 4, "max_gen_toks": 1, "prefill": True}, tmp_path / "cache"
    torch.save((lm.model, lm.tokenizer), tmp_path / "model.pt")
    code = f"""
import torch, cogbench
from lm_eval.models.huggingface import HFLM
model, tokenizer = torch.load({str(tmp_path / "model.pt")!r}, weights_only=False)
lm = HFLM(model, tokenizer=tokenizer)
work = lambda: cogbench.predict({str(task.path)!r}, lm, cache={str(cache)!r}, **{settings})
"""
    batches = f"sum(path.read_bytes().count(10) for path in Path({str(cache)!r}).rglob('*.log'))"
    kill_points(code, batches, [1, 2, 4])
    finished = stored(cache)
    assert 0 < finished < situations
    resumed = predict(task, lm, cache=cache, **settings)
    assert sum(asked) == 2 * (situations - finished), "only the unfinished situations' two prompts reach the model"
    assert stored(cache) == situations, "no killed attempt did an earlier one's work again"
    asked.clear()
    whole = predict(task, lm, **settings)
    assert sum(asked) == 2 * situations
    assert resumed.to_frame().equals(whole.to_frame())
    assert resumed.provenance == whole.provenance


def test_a_cut_or_altered_cache_file_costs_only_its_batch(tmp_path, asked):
    task, lm = study(tmp_path, ratings(300)), tiny_lm()
    whole = predict(task, lm, cache=tmp_path / "cache")
    (log,) = tmp_path.rglob("*.log")
    log.write_bytes(log.read_bytes().replace(b"0.", b"1.", 1)[:-5])
    asked.clear()
    assert predict(task, lm, cache=tmp_path / "cache").to_frame().equals(whole.to_frame())
    assert asked == [256, 88]


def test_a_full_disk_stops_the_run_with_its_work_kept(tmp_path, asked, disk_limit):
    task, lm = study(tmp_path, ratings(300)), tiny_lm()
    with disk_limit(90_000), pytest.raises(CogbenchError, match="What was finished is kept"):
        predict(task, lm, cache=tmp_path / "cache")
    resumed = predict(task, lm, cache=tmp_path / "cache")
    assert asked == [256, 256, 256, 88]
    assert resumed.to_frame().equals(predict(task, lm).to_frame())
    resumed.take(np.arange(2)).save(tmp_path / "out/run.parquet")
    with disk_limit(10_000), pytest.raises(CogbenchError, match="Cannot write to"):
        resumed.save(tmp_path / "out/run.parquet")
    assert [len(Predictions.load(path).rows) for path in (tmp_path / "out").iterdir()] == [2]


@pytest.mark.parametrize("method", METHODS)
def test_the_key_covers_the_model_the_prompts_and_the_settings(tmp_path, asked, method):
    lm = biased_lm({"4": 1e4, "%": 1}) if method == "sampled" else tiny_lm()

    def asks(csv=None, limit=None, **settings):
        asked.clear()
        predict(
            study(tmp_path, csv or ratings(2), method=method),
            lm,
            limit,
            tmp_path / "cache",
            samples=2,
            max_gen_toks=1,
            **settings,
        )
        return sum(asked)

    assert [asks(limit=1), asks(), asks()] == [2, 2, 0]
    assert asks(ratings(2).replace("left 1", "came 1")) == 2
    assert [asks(seed=1), asks(temperature=0.5)] == ([0, 0] if method == "exact" else [4, 4])
    lm.model.lm_head.weight.data[77, 5] += 1
    assert asks() == 4
    lm.config.rms_norm_eps *= 2
    assert asks() == 4


def test_a_later_tasks_fault_loses_nothing_even_without_use_cache(tmp_path, asked, monkeypatch):
    from lm_eval.loggers import EvaluationTracker

    write_study(tmp_path), write_study(tmp_path, name="second", method="avgconf")
    manager, lm = TaskManager(include_path=str(tmp_path), include_defaults=False), tiny_lm()

    def run(*tasks, **options):
        tracker = EvaluationTracker(output_path=str(tmp_path / "out"))
        return simple_evaluate(lm, tasks=["study", *tasks], task_manager=manager, evaluation_tracker=tracker, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(METHODS["avgconf"], "combine", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        run("second")
    run(limit=1)
    asked.clear()
    assert run("second")["samples"]["study"][0]["resps"]
    assert asked == [4]
    assert not list(tmp_path.rglob("unfinished"))


@pytest.mark.parametrize("name", ["cogapp_sample", "cogapp_sample_avgconf"])
@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_out_of_memory_shrinks_the_batch(name, architecture):
    lm, settings = tiny_lm(architecture), {"limit": 1, "samples": 4}
    expected = predict(name, lm, **settings)
    most = 60 if architecture == "llama" else 1

    def small_device(_, arguments):
        if arguments[0].shape[0] > 1 or (
            architecture == "llama" and most < arguments[0].shape[1] and torch.is_inference_mode_enabled()
        ):
            raise torch.OutOfMemoryError("CUDA out of memory")

    with lm.model.get_input_embeddings().register_forward_pre_hook(small_device):
        shrunk = predict(name, lm, **settings)
    assert shrunk.values == pytest.approx(expected.values, abs=1e-4)
    assert shrunk.provenance == expected.provenance
    lm.model.register_forward_pre_hook(lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(CogbenchError, match="cannot be made smaller"):
        predict(name, lm, **settings)


@pytest.mark.gpu
def test_a_gpu_that_really_runs_out_of_memory():
    lm = tiny_lm(device="cuda", config={"intermediate_size": 2**15})
    expected = predict(SAMPLE, lm)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 250 * 2**20
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
    try:
        failures = torch.cuda.memory_stats()["num_ooms"]
        assert predict(SAMPLE, lm).values == pytest.approx(expected.values, abs=1e-4)
        assert torch.cuda.memory_stats()["num_ooms"] > failures
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_two_processes_with_uneven_shares_equal_one(tmp_path, tiny_folder, monkeypatch):
    from lm_eval.models.huggingface import HFLM

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    paths = [
        write_study(tmp_path, ratings(5)),
        write_study(tmp_path, None, "sampled", method="avgconf", generation_kwargs={"samples": 3}),
    ]
    # --multi_gpu starts the processes, and ACCELERATE_USE_CPU joins them without a GPU.
    command = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2", "-m", "lm_eval"]
    command += ["--model_args", f"pretrained={tiny_folder}", "--tasks", ",".join(map(str, paths))]
    command += ["--output_path", "out", "--use_cache", "cache", "--log_samples"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "ACCELERATE_USE_CPU": "true"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    (results,) = (json.loads(path.read_text())["results"] for path in tmp_path.rglob("results_*.json"))
    for task in map(load_task, paths):
        shares = [
            len(json.loads(path.read_bytes()[9:])) for path in tmp_path.glob(f"cache_cogbench/{task.name}-*/*.log")
        ]
        assert sorted(shares) == [2, 3]
        alone, (shared,) = (
            predict(task, HFLM(str(tiny_folder), device="cpu")),
            tmp_path.rglob(f"predictions_{task.name}_*"),
        )
        assert Predictions.load(shared).values == pytest.approx(alone.values, abs=1e-5)
        assert results[task.name]["cramer,none"] == pytest.approx(task.score(alone)["cramer"], abs=1e-5)
