"""The private parts of lm-eval that cogbench relies on."""

import json
from types import SimpleNamespace

import pytest
import torch
from lm_eval.__main__ import cli_evaluate
from lm_eval.api.model import LM
from lm_eval.api.registry import register_model
from lm_eval.api.task import Task
from lm_eval.loggers import WandbLogger
from lm_eval.models.dummy import DummyLM
from lm_eval.models.hf_steered import SteeredModel
from lm_eval.models.openai_completions import LocalChatCompletion
from lm_eval.tasks import TaskManager, _index, _yaml_loader

from cogbench.internals import lm_eval as internals

from helpers.contracts import relies_on
from helpers.models import tiny_lm

TASK = {
    "task": "plain",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": "rows.json", "cache_dir": "datasets"},
    "test_split": "train",
    "output_type": "generate_until",
    "doc_to_text": "text",
    "doc_to_target": "text",
    "metadata": {"version": 7},
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with one of lm-eval's ordinary tasks."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.json").write_text('{"text": "It rained."}')
    (tmp_path / "plain.yaml").write_text(json.dumps(TASK))
    return tmp_path


def test_the_command_is_read_from_the_frames(folder, monkeypatch):
    seen = []

    @register_model("frame-reader")
    class FrameReader(DummyLM):
        def generate_until(self, requests):
            seen.append(internals.Invocation.current())
            return ["" for _ in requests]

    arguments = "--model frame-reader --model_args model=m --tasks plain --include_path . --output_path out"
    monkeypatch.setattr("sys.argv", f"lm_eval {arguments} --use_cache cache --log_samples".split())
    # Indexing lm-eval's own thousands of tasks takes seconds.
    monkeypatch.setattr("lm_eval.tasks.TaskManager.__init__", without_default_tasks(TaskManager.__init__))
    with relies_on("lm_eval", "the local variables of evaluator.simple_evaluate"):
        cli_evaluate()
        (invocation,) = seen
        assert (invocation.tasks, invocation.cache_prefix) == (["plain"], "cache")
        assert invocation.model_args == {"model": "m"}
    with relies_on("lm_eval", "the function _cli.run._execute"):
        assert invocation.on_command_line
        assert invocation.echoed == [{"model": "m"}]
    with relies_on("lm_eval", "the variable `log_samples` of evaluator.evaluate"):
        assert invocation.logs_samples
    with relies_on("lm_eval", "the variable `loaded` of evaluator.simple_evaluate"):
        assert [metadata["version"] for metadata in invocation.task_metadata] == [7]
    with relies_on("lm_eval", "the entries of TaskManager.task_index"):
        assert invocation.task_index["plain"].cfg["task"] == "plain"
        assert not invocation.task_index["plain"].tags
    with relies_on("lm_eval", "where EvaluationTracker writes the results"):
        assert list(invocation.results_folder.glob("results_*.json"))


def without_default_tasks(initialise):
    return lambda manager, **options: initialise(manager, **options | {"include_defaults": False})


@relies_on("lm_eval", "load_yaml in tasks._yaml_loader and tasks._index")
def test_task_files_are_seen_before_they_are_loaded(folder, monkeypatch):
    for module in (_index, _yaml_loader):
        monkeypatch.setattr(module, "load_yaml", module.load_yaml)
    assert internals.read_task_file(folder / "plain.yaml")["task"] == "plain"
    seen = []
    internals.check_task_files_first(seen.append)
    TaskManager(include_path=str(folder), include_defaults=False)
    assert folder / "plain.yaml" in seen


@relies_on("lm_eval", "the arguments include_path and include_defaults of TaskManager")
def test_a_task_manager_takes_folders(folder):
    assert list(TaskManager(include_path=[folder], include_defaults=False).task_index) == ["plain"]


@relies_on("lm_eval", "Task._config, Task._instances or Task._filters")
def test_a_task_is_set_up_without_a_dataset():
    task = type("Bare", (Task,), dict.fromkeys(Task.__abstractmethods__) | {"__init__": lambda _: None})()
    request = SimpleNamespace(resps=["first", "second"], doc={}, filtered_resps={})
    internals.set_up_task(task, "the config", [request])
    task.apply_filters()
    assert (task.config, task.instances, request.filtered_resps) == ("the config", [request], {"none": "first"})


@relies_on("lm_eval", "WandbLogger.post_init or WandbLogger.group_names")
def test_the_wandb_logger_knows_groups(monkeypatch):
    monkeypatch.setattr(WandbLogger, "post_init", WandbLogger.post_init)
    internals.let_wandb_log_groups()
    logger = object.__new__(WandbLogger)
    logger.post_init({"results": {"group": {}, "task": {}}, "group_subtasks": {"group": ["task"], "task": []}})
    assert set(logger.group_names) == {"group"}


@relies_on("lm_eval", "LM.create_from_arg_obj")
def test_a_models_arguments_are_added_to_and_remembered():
    model_class = type("Model", (DummyLM,), {})
    internals.remember_arguments(model_class)
    internals.add_default_arguments(model_class, lambda *_: {"added": 2})
    lm = model_class.create_from_arg_obj({"given": 1}, {"batch_size": 3})
    assert internals.arguments_of(lm) == {"given": 1, "added": 2, "batch_size": 3}


def test_a_transformers_model_scores_tokens():
    lm, tokens = tiny_lm(), [5, 6, 7, 8]
    expected = lm.model(torch.tensor([tokens])).logits[0].log_softmax(-1)[[1, 2], tokens[2:]].sum().item()
    with relies_on("lm_eval", "TemplateLM._loglikelihood_tokens"):
        assert internals.scores_tokens(lm)
        assert not internals.scores_tokens(LM)
        assert internals.token_logprobs(lm, [(tokens[:2], tokens[2:])]) == pytest.approx([expected], abs=1e-5)
    with relies_on("lm_eval", "HFLM._model_generate"):
        assert not internals.generates_its_own_way(lm)
        assert internals.generates_its_own_way(object.__new__(SteeredModel))
    with relies_on("lm_eval", "HFLM._model"):
        assert internals.with_model(lm, "another").model == "another"
    with relies_on("lm_eval", "HFLM.batch_size_per_gpu"), internals.attributes(lm, batch_size_per_gpu=9):
        assert lm.batch_size == 9
    for name in ("softmax_dtype", "mixed_precision_dtype", "think_end_token", "add_bos_token", "peft", "delta"):
        with relies_on("lm_eval", f"HFLM.{name}"):
            assert name in vars(lm)


def test_an_api_model_builds_a_request():
    """No request is sent."""
    lm = LocalChatCompletion(base_url="http://127.0.0.1/v1/chat/completions", model="m5", num_concurrent=3)
    messages = [{"role": "user", "content": "Hello."}]
    with relies_on("lm_eval", "TemplateAPI._concurrent"):
        assert internals.concurrency(lm) == 3
    with relies_on("lm_eval", "TemplateAPI._create_payload or JsonChatStr"):
        assert internals.request_body(lm, messages, {"n": 2}) == {"model": "m5", "messages": messages, "n": 2}


def test_arguments_are_parsed_as_by_the_command():
    with relies_on("lm_eval", "_cli.utils.key_val_to_dict and try_parse_json"):
        parsed = internals.parse_arguments(["dtype=float32,top_k=3", '{"extra_body": {"n": true}}'], "--model_args")
        assert parsed == {"dtype": "float32", "top_k": 3, "extra_body": {"n": True}}
