"""`--model cogbench-encoder`: a checkpoint from `cogbench train`, evaluated through the same door as an LLM."""

import logging
from collections.abc import Sequence
from itertools import compress
from typing import Any, NoReturn

from lm_eval.api.model import LM

from cogbench.corpora.cells import folded, text_key
from cogbench.errors import CogbenchError, listing
from cogbench.finetune.checkpoint import Checkpoint
from cogbench.harness.invocation import clear_errors
from cogbench.methods.base import Estimate, Method
from cogbench.prompting.questions import Question
from cogbench.spec.schema import Settings, TaskSpec

logger = logging.getLogger(__name__)


class EncoderLM(LM):
    prompts_per_call = 4096

    def __init__(
        self, pretrained: str = "", revision: str | None = None, device: str | None = None, **others: Any
    ) -> None:
        super().__init__()
        with clear_errors():
            if (unknown := others.keys() - {"batch_size", "max_batch_size", "trust_remote_code"}) or not pretrained:
                raise CogbenchError(f"cogbench-encoder takes pretrained=DIR, revision and device. {listing(unknown)}")
            self.model, self.checkpoint = str(pretrained), Checkpoint(str(pretrained), device, revision)

    def method_for(self, spec: TaskSpec, settings: Settings) -> Method:
        return Encoded(spec, settings, self.checkpoint)

    def use_less_memory(self) -> bool:
        """The networks shrink their own passes."""
        return False

    def loglikelihood(self, requests: Any) -> NoReturn:
        with clear_errors():
            raise CogbenchError("cogbench-encoder runs only cogbench's tasks.")

    loglikelihood_rolling = generate_until = loglikelihood


class Encoded(Method):
    """The encoder reads the text and the profile, and not the prompt."""

    def __init__(self, spec: TaskSpec, settings: Settings, checkpoint: Checkpoint) -> None:
        super().__init__(spec, settings)
        config = checkpoint.config
        if spec.method != "exact":
            raise CogbenchError(f"An encoder writes no replies. Run {spec.task} without `method: {spec.method}`.")
        if self.scale != config.scale:
            raise CogbenchError(
                f"{spec.task} has the scale {self.scale}, and the encoder was trained on {config.scale}."
            )
        if unknown := [name for name in spec.dimensions if name not in config.statements]:
            raise CogbenchError(
                f"The encoder was not trained on these dimensions of {spec.task}: {listing(unknown)}. "
                f"It knows {listing(config.statements, 40)}."
            )
        for name, own in spec.dimension_specs.items():
            if own.statement and folded(own.statement) != folded(config.statements[name]):
                raise CogbenchError(
                    f"The encoder learnt {name} as {config.statements[name]!r}, and {spec.task} words it otherwise. "
                    "If the two mean the same, give the task the encoder's statement."
                )
        if spec.profile != config.recipe.profile:
            raise CogbenchError(
                f"{spec.task} has `profile: {spec.profile}`, and the encoder was trained with "
                f"`profile: {config.recipe.profile}`. Run the task that matches, or train the recipe that does."
            )
        self._checkpoint, self._windowed, self._seen = checkpoint, set[str](), set[str]()
        self._seen_texts = set(config.seen_texts)
        self._positions = {name: position for position, name in enumerate(config.statements)}

    @property
    def scoring_temperature(self) -> float:
        return self.settings.temperature

    def check(self, engine: Any, questions: Sequence[Question]) -> None:
        texts = {question.item_id: question.text for question in questions}
        self._seen |= {item_id for item_id, text in texts.items() if text_key(text) in self._seen_texts}
        self._windowed |= {*compress(texts, self._checkpoint.needs_windows([*texts.values()]))}

    def engine_name(self, engine: Any) -> None:
        return None

    def estimate(self, engine: Any, questions: Sequence[Question]) -> list[Estimate]:
        inputs = {pair: row for row, pair in enumerate(dict.fromkeys((one.text, one.profile) for one in questions))}
        probabilities, _ = self._checkpoint.predict(*zip(*inputs, strict=True))
        rows = [inputs[one.text, one.profile] for one in questions]
        return [
            Estimate(probabilities[row, self._positions[one.dimension]], 1, 1)
            for one, row in zip(questions, rows, strict=True)
        ]

    def describe(self, engine: Any) -> dict[str, Any]:
        checkpoint = self._checkpoint
        if self._windowed:
            logger.warning(
                "%d texts exceed %d tokens, and were read in windows.", len(self._windowed), checkpoint.window_length
            )
        if self._seen:
            logger.warning("The encoder was trained on %d of these texts, so this is no test of it.", len(self._seen))
        return {
            "method": "encoder",
            "revision": checkpoint.revision,
            "device": checkpoint.device.type,
            "temperature": self.settings.temperature,
            "texts_in_windows": len(self._windowed),
            "texts_seen_in_training": len(self._seen),
            "checkpoint": checkpoint.config.model_dump(
                mode="json", include={"recipe", "temperature", "validation", "data"}
            ),
        }
