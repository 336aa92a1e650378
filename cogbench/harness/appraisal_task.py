"""A cogbench task as lm-eval sees it: a document per situation, and one added request type."""

import json
import logging
from collections.abc import Callable
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM
from lm_eval.api.task import Task as HarnessTask
from lm_eval.config.task import TaskConfig

from cogbench.backends import open_backend
from cogbench.engines.layout import plain_text
from cogbench.errors import CogbenchError
from cogbench.fewshot import zero_shot_advice
from cogbench.harness.messages import clear_errors, say_last
from cogbench.harness.outcome import Outcome
from cogbench.internals import lm_eval as internals
from cogbench.internals.lm_eval import Invocation
from cogbench.running.settings import DEFAULT_SEED
from cogbench.scoring.hard_labels import label_metrics
from cogbench.scoring.metrics import RunKind, metrics_for
from cogbench.secrets import allowed
from cogbench.spec.loading import MergedYaml
from cogbench.task import Task

logger = logging.getLogger(__name__)

REQUEST_TYPE = "appraise"


class Request(Instance):
    task: "AppraisalTask"


class AppraisalTask(HarnessTask):
    OUTPUT_TYPE = REQUEST_TYPE

    def __init__(self, config: dict[str, Any]) -> None:
        with clear_errors():
            self.task = _load(config)
            if not self.task.spec.ratings:
                raise CogbenchError(
                    f"{self.task.name} has no `ratings`, so lm-eval has nothing to score. "
                    f"To rate its texts: cogbench predict MODEL {self.task.path}"
                )
            texts = self.task.survey.situations["text"]
            self.task.questionnaire  # noqa: B018 - a broken template is found now
        self._as_filed, spec = self.task, self.task.spec
        self.VERSION = spec.metadata.version
        self.seed: int | None = DEFAULT_SEED
        self.outcome: Outcome | None = None
        self._docs = [{"position": i, "item_id": id_, "text": text} for i, (id_, text) in enumerate(texts.items())]
        # Only a generate_until task is given --gen_kwargs.
        own = TaskConfig(
            task=spec.task,
            task_alias=spec.task_alias,
            description=spec.description,
            output_type="generate_until",
            generation_kwargs={"until": []},
            num_fewshot=spec.num_fewshot,  # If that is 0, lm-eval ignores --num_fewshot.
            metadata=allowed(config.get("metadata", {})),
        )
        own.generation_kwargs = {}
        internals.set_up_task(self, own, [])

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
        self.seed = seed

    def build_all_requests(
        self,
        *,
        limit: int | None = None,
        samples: list[int] | None = None,
        system_instruction: str | None = None,
        **_: Any,
    ) -> None:
        """Every process gets all, for its Team to deal out. --cache_requests would know nothing of templates."""
        with clear_errors():
            if system_instruction:
                raise CogbenchError(
                    f"{self.task.name} has its own system message. To change it, give the task a `template`."
                )
            self._settle_examples()
        documents = self.doc_iterator(limit=limit, samples=samples)
        with clear_errors():
            self.instances[:] = [self.construct_requests(doc, self.doc_to_text(doc), doc_id=i) for i, doc in documents]

    def construct_requests(self, doc: dict[str, Any], ctx: str, doc_id: int = 0, **_: Any) -> Request:
        request = Request(REQUEST_TYPE, doc, (ctx,), 0, (self.task.name, doc_id, 1))
        request.task = self
        return request

    def process_results(self, doc: dict[str, Any], results: list[str]) -> dict[str, str]:
        return dict.fromkeys(self.aggregation(), "scored over the whole task")

    def aggregation(self) -> dict[str, Callable[[list[str]], Any]]:
        """lm-eval gives a custom metric no standard error, but lets `NAME_stderr` overwrite it."""
        return {key: partial(self._figure, key) for name in self.higher_is_better() for key in (name, f"{name}_stderr")}

    def higher_is_better(self) -> dict[str, bool]:
        spec, survey = self.task.spec, self.task.survey
        metrics = metrics_for(RunKind(survey, profiles=spec.per_rater, tunable=spec.method == "exact"))
        labels = {name: metric.higher_is_better for name, metric in label_metrics(survey).items()}
        shown = {name: metric.higher_is_better for name, metric in metrics.items()} | labels
        return {name: higher for name, higher in shown.items() if spec.show_kappas or not name.startswith("kappa_")}

    def dump_config(self) -> dict[str, Any]:
        config = {key: value for key, value in self.config.to_dict().items() if key != "fewshot_config"}
        config["generation_kwargs"] = allowed(self.config.generation_kwargs)
        config["metric_list"] = [{"metric": name} for name in self.higher_is_better()]  # Weights & Biases reads it.
        return config | ({"cogbench": self.outcome.for_results_file()} if self.outcome else {})

    def _settle_examples(self) -> None:
        """By now lm-eval has passed on --num_fewshot and its seed."""
        filed, invocation = self._as_filed, Invocation.current()
        if filed.spec.num_fewshot or self.config.num_fewshot:
            self.task = filed.with_fewshot(self.config.num_fewshot, self.seed)
        elif invocation.num_fewshot:
            logger.warning(advice := zero_shot_advice(filed.spec))
            if invocation.on_command_line:
                say_last(advice)

    def _figure(self, key: str, _: list[str]) -> Any:
        assert self.outcome
        with clear_errors():
            value = self.outcome.scores[key]
        return "N/A" if value is None and key.endswith("_stderr") else value


def appraise(lm: LM, requests: list[Request]) -> list[str]:
    """The added request method. It gets the requests of all the selected tasks, and checks all before it runs any."""
    invocation, outcomes = Invocation.current(), {}
    with clear_errors(), open_backend(lm, invocation.model_args) as backend:
        for own in dict.fromkeys(request.task for request in requests):
            situations = [request.doc["position"] for request in own.instances]
            outcomes[own] = Outcome(own.task, backend, own.config.generation_kwargs, own.seed, situations, invocation)
        _hide_secrets(invocation)
        for own, outcome in outcomes.items():
            outcome.finish()
            own.outcome = outcome
    for outcome in outcomes.values():
        outcome.clean_up()
    logged = {own: outcome.samples() if invocation.logs_samples else {} for own, outcome in outcomes.items()}
    return [json.dumps(logged[request.task].get(request.doc["position"], [])) for request in requests]


setattr(LM, REQUEST_TYPE, appraise)
internals.let_wandb_log_groups()


def _hide_secrets(invocation: Invocation) -> None:
    """The model is built by now, and each task has its own copy of the settings."""
    for arguments in invocation.echoed:
        recorded = allowed(arguments)
        # lm-eval has copied them into the configs of its own tasks too.
        for copy in (arguments, *invocation.task_metadata):
            copy.update({name: recorded.get(name) for name in arguments if name in copy})


def _load(config: dict[str, Any]) -> Task:
    """`config` has the last word, since a group may override keys. The file says where its paths start."""
    if path := _task_file(config):
        merged = MergedYaml.read(path)
        # lm-eval has merged --model_args into `metadata`, so the file's own is kept.
        as_filed = internals.read_task_file(path) | {"metadata": config.get("metadata")}
        merged.values |= {key: value for key, value in config.items() if value != as_filed.get(key)}
    else:
        merged = MergedYaml.of(config, Path(f"{config['task']}.yaml"))
    return Task(merged.to_spec(), merged.path)


def _task_file(config: dict[str, Any]) -> Path | None:
    """The YAML that `config` came from."""
    source = Path(config.get("metadata", {}).get("config_source", "inline"))
    if source.is_file():
        return source
    for pattern in internals.named_task_patterns() if Invocation.current().on_command_line else []:
        for file in glob(pattern):  # noqa: PTH207 - the pattern may be absolute
            try:
                if MergedYaml.read(Path(file)).values.get("task") == config["task"]:
                    return Path(file)
            except CogbenchError:
                continue
    return None
