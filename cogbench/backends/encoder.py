"""`--model cogbench-encoder`: a checkpoint from `cogbench train`, which reads a text and not a prompt."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, NoReturn

from lm_eval.api.model import LM

from cogbench.backends.backend import Backend
from cogbench.backends.model_record import record_of
from cogbench.engines.interface import Engine
from cogbench.errors import CogbenchError, listing
from cogbench.methods.method import Prediction, Predictor
from cogbench.prompting.questionnaire import Question
from cogbench.provenance import ModelRecord
from cogbench.scoring.ties import check_made_for
from cogbench.spec.schema import Settings
from cogbench.tables.values import folded, text_key
from cogbench.task import Task

if TYPE_CHECKING:
    from cogbench.finetune.checkpoint import Checkpoint

logger = logging.getLogger(__name__)

# Among so many texts, those that share a pass are of nearly the same length, so little is spent on padding.
_TEXTS_PER_CALL = 2_000


class EncoderLM(LM):
    """Holds the arguments, since lm-eval wants a model of its own class. The back end loads the checkpoint."""

    def __init__(
        self, pretrained: str = "", revision: str | None = None, device: str | None = None, **others: Any
    ) -> None:
        super().__init__()
        self.pretrained, self.revision, self.device_name = str(pretrained), revision, device
        self.unknown_arguments = others.keys() - {"batch_size", "max_batch_size", "trust_remote_code"}

    def loglikelihood(self, requests: Any) -> NoReturn:
        raise SystemExit("cogbench: cogbench-encoder runs only cogbench's tasks.")

    loglikelihood_rolling = generate_until = loglikelihood


class Encoder(Backend):
    lm_classes = ("EncoderLM",)

    def engines(self) -> list[Engine]:
        """An encoder neither scores answers nor writes replies."""
        return []

    def predictors(self, task: Task, settings: Settings) -> list[Predictor]:
        _check_trained_for(task, self._checkpoint)
        return [_EncoderPredictor(self._checkpoint, settings.temperature, len(task.survey.dimensions))]

    @cached_property
    def record(self) -> ModelRecord:
        checkpoint = self._checkpoint
        record = record_of(self.lm, {}, self.lm.pretrained, device=checkpoint.device.type)
        return replace(record, revision=checkpoint.revision)

    @cached_property
    def _checkpoint(self) -> "Checkpoint":
        from cogbench.finetune.checkpoint import Checkpoint

        lm = self.lm
        if lm.unknown_arguments or not lm.pretrained:
            unknown = listing(lm.unknown_arguments)
            raise CogbenchError(f"cogbench-encoder takes pretrained=MODEL, revision and device. {unknown}")
        return Checkpoint(lm.pretrained, lm.device_name, lm.revision)


def _check_trained_for(task: Task, checkpoint: "Checkpoint") -> None:
    config, spec, survey = checkpoint.config, task.spec, task.survey
    if spec.method != "exact":
        raise CogbenchError(f"An encoder writes no replies. Run {spec.task} without `method: {spec.method}`.")
    if spec.num_fewshot:
        raise CogbenchError(
            f"An encoder reads no prompt, and so none of the examples of {spec.task}. Run a zero-shot task. "
            "For each rater's history, give that run to `cogbench calibrate --history`."
        )
    check_made_for(survey, config.scale, list(config.statements), config.dimensions, "The encoder", reworded=True)
    if unknown := [name for name in spec.dimensions if name not in config.statements]:
        raise CogbenchError(
            f"The encoder was not trained on these dimensions of {spec.task}: {listing(unknown)}. "
            f"It knows {listing(config.statements, 40)}."
        )
    for dimension in survey.dimensions:
        if folded(dimension.statement) != folded(learnt := config.statements[dimension.name]):
            raise CogbenchError(
                f"The encoder learnt {dimension.name} as {learnt!r}, and {spec.task} words it otherwise. "
                "If the two mean the same, give the task the encoder's statement."
            )
    if spec.profile != config.recipe.profile:
        raise CogbenchError(
            f"{spec.task} has `profile: {spec.profile}`, and the encoder was trained with "
            f"`profile: {config.recipe.profile}`. Run the task that matches, or train the recipe that does."
        )


class _EncoderPredictor(Predictor):
    def __init__(self, checkpoint: "Checkpoint", temperature: float, dimensions: int) -> None:
        self._checkpoint, self.scoring_temperature, self._dimensions = checkpoint, temperature, dimensions
        self._positions = {name: position for position, name in enumerate(checkpoint.config.statements)}
        self._training_texts = set(checkpoint.config.seen_texts)
        self._windowed, self._seen = set[str](), set[str]()

    @property
    def prompts_per_call(self) -> int:
        return _TEXTS_PER_CALL * self._dimensions

    def check(self, questions: Sequence[Question]) -> None:
        texts = {question.item_id: question.text for question in questions}
        self._seen |= {item_id for item_id, text in texts.items() if text_key(text) in self._training_texts}
        self._windowed |= {*compress(texts, self._checkpoint.needs_windows([*texts.values()]))}

    def predict(self, questions: Sequence[Question]) -> list[Prediction]:
        rows = {pair: row for row, pair in enumerate(dict.fromkeys((one.text, one.profile) for one in questions))}
        probabilities, _ = self._checkpoint.predict(*zip(*rows, strict=True))
        return [
            Prediction(probabilities[rows[one.text, one.profile], self._positions[one.dimension]], 1, 1)
            for one in questions
        ]

    def settings_in_effect(self) -> dict[str, Any]:
        shown = {"recipe", "temperature", "validation", "data"}
        return {"method": "encoder", "checkpoint": self._checkpoint.config.model_dump(mode="json", include=shown)}

    def findings(self) -> dict[str, Any]:
        if self._windowed:
            length = self._checkpoint.window_length
            logger.warning("%d texts exceed %d tokens, and were read in windows.", len(self._windowed), length)
        return {"texts_in_windows": len(self._windowed), "texts_seen_in_training": len(self._seen)}
