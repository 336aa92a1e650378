"""A cogbench task as lm-eval sees it: a document per situation, and one added request type."""

import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.api.task import Task as HarnessTask
from lm_eval.config.task import TaskConfig
from lm_eval.filters import build_filter_ensemble
from lm_eval.tasks._yaml_loader import load_yaml

from cogbench.engines.layout import plain_text
from cogbench.errors import CogbenchError
from cogbench.files import writing_to
from cogbench.harness import invocation
from cogbench.harness.replicas import replicas
from cogbench.harness.run import DEFAULT_SEED, Answers, Run
from cogbench.predictions import Predictions
from cogbench.scoring.labels import label_metrics
from cogbench.scoring.summary import HIGHER_IS_BETTER, TUNED_METRICS, Scores, caveats
from cogbench.secrets import redacted
from cogbench.spec.loading import Config
from cogbench.task import Task

logger = logging.getLogger(__name__)

REQUEST_TYPE = "appraise"


class Request(Instance):
    task: "AppraisalTask"


class AppraisalTask(HarnessTask):
    OUTPUT_TYPE = REQUEST_TYPE

    def __init__(self, config: dict[str, Any]) -> None:
        with invocation.clear_errors():
            self.task = _load(config)
            situations = self.task.survey.situations
            self.task.questionnaire  # noqa: B018 - a broken template is found now
        spec = self.task.spec
        self.VERSION = spec.metadata.version
        self._docs = [
            {"position": i, "item_id": id_, "text": text} for i, (id_, text) in enumerate(situations["text"].items())
        ]
        # Only a generate_until task is given --gen_kwargs.
        self._config = TaskConfig(
            task=spec.task,
            task_alias=spec.task_alias,
            description=spec.description,
            output_type="generate_until",
            generation_kwargs={"until": []},
            num_fewshot=0,
            metadata=redacted(config.get("metadata", {})),
        )
        self._config.generation_kwargs = {}
        self._filters = [build_filter_ensemble("none", [["take_first", None]])]
        self._seed: int | None = DEFAULT_SEED
        self._reset()

    def _reset(self) -> None:
        self._predictions: Predictions | None = None
        self._scores: Scores | None = None

    def has_training_docs(self) -> bool:
        return False

    def has_validation_docs(self) -> bool:
        return False

    def has_test_docs(self) -> bool:
        return True

    def test_docs(self) -> list[dict[str, Any]]:
        return self._docs

    def doc_to_text(self, doc: dict[str, Any]) -> str:
        """The situation's first prompt, for --write_out and --log_samples."""
        return plain_text(next(self.task.questionnaire.about(doc["position"])).messages)

    def doc_to_target(self, doc: dict[str, Any]) -> dict[str, list[int]]:
        survey = self.task.survey
        return dict(zip(survey.dimension_names, survey.counts[doc["position"]].tolist(), strict=True))

    def set_fewshot_seed(self, seed: int | None = None) -> None:
        """The one part of --seed that lm-eval hands to a task."""
        self._seed = seed

    def build_all_requests(
        self,
        *,
        limit: int | None = None,
        samples: list[int] | None = None,
        system_instruction: str | None = None,
        **_: Any,
    ) -> None:
        """Every process gets all, for its Team to deal out. --cache_requests would know nothing of templates."""
        with invocation.clear_errors():
            if system_instruction:
                raise CogbenchError(
                    f"{self.task.name} has its own system message. To change it, give the task a `template`."
                )
        self._reset()
        documents = self.doc_iterator(limit=limit, samples=samples)
        self._instances = [
            self.construct_requests(doc, self.doc_to_text(doc), doc_id=doc_id) for doc_id, doc in documents
        ]

    def construct_requests(self, doc: dict[str, Any], ctx: str, doc_id: int = 0, **_: Any) -> Request:
        request = Request(REQUEST_TYPE, doc, (ctx,), 0, (self.task.name, doc_id, 1))
        request.task = self
        return request

    def prepare(self, models: list[LM]) -> None:
        self._path, cache = invocation.predictions_path(self.task.name), invocation.cache_folder()
        if self._path:
            with writing_to(self._path.parent, "Give another --output_path."):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                TemporaryFile(dir=self._path.parent).close()
        # Without --use_cache, the work is still kept until it is in the Predictions.
        cache = cache or (self._path and self._path.parent / "unfinished")
        self._run = Run(self.task, models, self.config.generation_kwargs, self._seed, self.config.metadata, cache)
        self._run.check(self._situations())

    def answer(self) -> dict[int, str]:
        """What --log_samples writes about each situation."""
        logged = invocation.logs_samples()
        answers = self._run.answer(self._situations(), keep_replies=logged)
        self._predictions, self._keys = self._run.collect(answers), {one.key for one in answers.values()}
        if self._path and self._run.team.is_main:
            self._predictions.save(self._path)
            logger.info("Predictions are in %s", self._path)
        return _samples(self._predictions, answers) if logged else dict.fromkeys(answers, "")

    def clean_up(self) -> None:
        if self._run.journal and self._run.team.is_main and not invocation.cache_folder():
            self._run.journal.forget(self._keys)

    def process_results(self, doc: dict[str, Any], results: list[str]) -> dict[str, str]:
        return dict.fromkeys(self.aggregation(), "scored over the whole task")

    def aggregation(self) -> dict[str, Callable[[list[str]], Any]]:
        """lm-eval gives a custom metric no standard error, but lets `NAME_stderr` overwrite it."""
        return {key: partial(self._figure, key) for name in self.higher_is_better() for key in (name, f"{name}_stderr")}

    def higher_is_better(self) -> dict[str, bool]:
        spec = self.task.spec
        absent = [*(() if spec.method == "exact" else TUNED_METRICS), *(() if spec.profile else ["profile_gain"])]
        metrics = HIGHER_IS_BETTER | dict.fromkeys(label_metrics(self.task.survey), True)
        return {name: higher for name, higher in metrics.items() if name not in absent}

    def dump_config(self) -> dict[str, Any]:
        config = {key: value for key, value in self.config.to_dict().items() if key != "fewshot_config"}
        if self._predictions:
            file = self._path and self._path.name
            config["cogbench"] = {**self._predictions.provenance, "predictions": file, "scores": self._scores}
        return config

    def _situations(self) -> list[int]:
        return [request.doc["position"] for request in self._instances]

    def _figure(self, key: str, _: list[str]) -> Any:
        if self._scores is None:
            assert self._predictions
            with invocation.clear_errors():
                self._scores = self.task.score(self._predictions)
            for caveat in caveats(self._scores):
                logger.warning("%s: %s", self.task.name, caveat)
        return "N/A" if self._scores[key] is None and key.endswith("_stderr") else self._scores[key]


def appraise(lm: LM, requests: list[Request]) -> list[str]:
    """The added request method. It gets the requests of all the selected tasks, and checks all before it runs any."""
    tasks = list(dict.fromkeys(request.task for request in requests))
    with invocation.clear_errors(), replicas(lm) as models:
        invocation.redact_command_line_secrets()
        for task in tasks:
            task.prepare(models)
        answers = {task: task.answer() for task in tasks}
    for task in tasks:
        task.clean_up()
    return [answers[request.task][request.doc["position"]] for request in requests]


setattr(LM, REQUEST_TYPE, appraise)


def _load(config: dict[str, Any]) -> Task:
    """`config` has the last word, since a group may override keys. The file says where its paths start."""
    # lm-eval has merged --model_args into `metadata`, so the file's own is read again.
    if path := invocation.task_file(config):
        merged = Config.read(path)
        as_filed = load_yaml(path) | {"metadata": config.get("metadata")}
        merged.values |= {key: value for key, value in config.items() if value != as_filed.get(key)}
    else:
        merged = Config.of(config, Path(f"{config['task']}.yaml"))
    return Task(merged.to_spec(), merged.path)


def _samples(predictions: Predictions, answers: Answers) -> dict[int, str]:
    rows = zip(predictions.rows.to_dict("records"), predictions.values.tolist(), strict=True)
    return {
        situation: json.dumps(
            [
                row | {"values": values, "replies": replies}
                for replies, (row, values) in zip(one.replies, rows, strict=False)
            ]
        )
        for situation, one in answers.items()
    }
