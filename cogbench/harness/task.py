"""A cogbench task as lm-eval sees it: a document per situation, and one added request type."""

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
from cogbench.harness import invocation
from cogbench.harness.run import DEFAULT_SEED, Answered, Run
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
    # Processes are padded to equal numbers of requests of this type.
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
        rank: int = 0,
        world_size: int = 1,
        system_instruction: str | None = None,
        **_: Any,
    ) -> None:
        """--cache_requests is passed by: its key knows nothing of templates."""
        with invocation.clear_errors():
            if system_instruction:
                raise CogbenchError(
                    f"{self.task.name} has its own system message. To change it, give the task a `template`."
                )
        self._reset()
        documents = self.doc_iterator(rank=rank, limit=limit, samples=samples, world_size=world_size)
        self._instances = [
            self.construct_requests(doc, self.doc_to_text(doc), doc_id=doc_id) for doc_id, doc in documents
        ]

    def construct_requests(self, doc: dict[str, Any], ctx: str, doc_id: int = 0, **_: Any) -> Request:
        request = Request(REQUEST_TYPE, doc, (ctx,), 0, (self.task.name, doc_id, 1))
        request.task = self
        return request

    def prepare(self, lm: LM) -> None:
        self._run = Run(self.task, lm, self.config.generation_kwargs, self._seed, self.config.metadata)
        self._run.check(self._situations())
        self._path = invocation.predictions_path(self.task.name)
        if self._path:
            _check_writable(self._path.parent)

    def answer(self, lm: LM) -> dict[int, Answered]:
        answered = self._run.answer(self._situations(), keep_replies=invocation.logs_samples())
        shares = lm.gather_object(answered) if lm.world_size > 1 else [answered]
        if lm.rank == 0:
            # Now, so that a later task's failure cannot lose it.
            self._predictions = self._run.collect([one for share in shares for one in share])
            if self._path:
                self._predictions.save(self._path)
                logger.info("Predictions are in %s", self._path)
        return {one.situation: one for one in answered}

    def process_results(self, doc: dict[str, Any], results: list[Answered]) -> dict[str, str]:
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


def appraise(lm: LM, requests: list[Request]) -> list[Answered]:
    """The added request method. It gets the requests of all the selected tasks, and checks all before it runs any."""
    tasks = list(dict.fromkeys(request.task for request in requests))
    with invocation.clear_errors():
        invocation.redact_command_line_secrets()
        for task in tasks:
            task.prepare(lm)
        answers = {task: task.answer(lm) for task in tasks}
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


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CogbenchError(f"Cannot write to {folder} ({error.strerror}). Give another --output_path.") from None
