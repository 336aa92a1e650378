"""One task on one model: from questions to Predictions."""

import json
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from tqdm import tqdm

from cogbench.errors import CogbenchError, excerpt
from cogbench.files import json_hash
from cogbench.harness.backends import engine_for
from cogbench.harness.models import describe_model
from cogbench.methods import METHODS
from cogbench.methods.base import Estimate
from cogbench.predictions import Predictions
from cogbench.prompting.questions import Question, prompts_hash
from cogbench.scoring.summary import NO_VALID_REPLY_HINT
from cogbench.spec.loading import explain
from cogbench.spec.schema import Settings
from cogbench.task import Task, load_task

DEFAULT_SEED = 1234
# So many replies without a valid one mean a fault in the set-up, which need not be paid for 25,200 times.
_HOPELESS_REPLIES = 5_000


@dataclass(frozen=True)
class Answered:
    """All that a run found about one situation."""

    situation: int
    keys: list[dict[str, str]]
    estimates: list[Estimate]
    prompts_hash: str

    def __str__(self) -> str:
        """What --log_samples writes."""
        rows = zip(self.keys, self.estimates, strict=True)
        return json.dumps([{**key, **vars(estimate), "values": estimate.values.tolist()} for key, estimate in rows])


class Run:
    def __init__(
        self,
        task: Task,
        lm: Any,
        overrides: dict[str, Any],
        seed: int | None = DEFAULT_SEED,
        model_args: dict[str, Any] | None = None,
    ) -> None:
        self.task, self._lm = task, lm
        given = {name: value for name, value in (model_args or {}).items() if name in ("max_gen_toks", "seed")}
        settings = _settings(task, given | overrides, seed)
        if hasattr(lm, "method_for"):
            self._method, self._engine = lm.method_for(task.spec, settings), lm
        else:
            self._method, self._engine = METHODS[task.spec.method](task.spec, settings), engine_for(lm, model_args)

    def check(self, situations: Sequence[int]) -> None:
        for questions in self._batches(situations, 1024):
            self._method.check(self._engine, [question for _, asked in questions for question in asked])

    def answer(self, situations: Sequence[int], *, keep_replies: bool = False) -> list[Answered]:
        answered: list[Answered] = []
        valid = asked = 0.0
        total = sum(map(self.task.questionnaire.count, situations))
        with tqdm(total=total, desc=self.task.name, unit="prompt", disable=self._lm.rank != 0) as progress:
            for batch in self._batches(situations, self._engine.prompts_per_call):
                estimates = self._method.estimate(self._engine, [one for _, questions in batch for one in questions])
                valid += sum(estimate.valid for estimate in estimates)
                asked += sum(len(estimate.replies) for estimate in estimates)
                if not valid and asked >= _HOPELESS_REPLIES:
                    raise CogbenchError(
                        f"None of the first {asked:,.0f} replies is valid, such as "
                        f"{excerpt(estimates[0].replies[0], 200)}. {NO_VALID_REPLY_HINT}"
                    )
                kept = iter(estimates if keep_replies else [replace(estimate, replies=()) for estimate in estimates])
                for situation, questions in batch:
                    keys = [question.key for question in questions]
                    answered.append(Answered(situation, keys, list(islice(kept, len(keys))), prompts_hash(questions)))
                progress.update(len(estimates))
        return answered

    def collect(self, answered: Sequence[Answered]) -> Predictions:
        answered = sorted(answered, key=lambda one: one.situation)
        estimates = [estimate for one in answered for estimate in one.estimates]
        rows = pd.DataFrame([key for one in answered for key in one.keys])
        rows["valid"] = [float(estimate.valid) for estimate in estimates]
        rows["asked"] = [float(estimate.asked) for estimate in estimates]
        spec, survey = self.task.spec, self.task.survey
        provenance = {
            "task": spec.task,
            "task_version": spec.metadata.version,
            "description": spec.description,
            "method": spec.method,
            **describe_model(self._lm),
            **self._method.describe(self._engine),
            "data_sha256": survey.fingerprint,
            "texts_sha256": survey.texts_fingerprint,
            "prompts_sha256": json_hash([one.prompts_hash for one in answered]),
        }
        return Predictions(
            scale=survey.scale,
            rows=rows,
            values=np.array([estimate.values for estimate in estimates]),
            kind=self._method.kind,
            temperature=self._method.scoring_temperature,
            partial=len(answered) < len(survey.situations),
            provenance=provenance,
            source=f"the run of {spec.task}",
        )

    def _batches(self, situations: Sequence[int], prompts: int) -> Iterator[list[tuple[int, list[Question]]]]:
        """Whole situations, since their prompts have the most in common."""
        batch, size = [], 0
        for situation in situations:
            batch.append((situation, list(self.task.questionnaire.about(situation))))
            size += len(batch[-1][1])
            if size >= prompts:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


def predict(task: Task | str, lm: Any, limit: int | None = None, **settings: Any) -> Predictions:
    """Run one of lm-eval's models on the first `limit` situations. `settings` are those of --gen_kwargs."""
    task = task if isinstance(task, Task) else load_task(task)
    run, situations = Run(task, lm, settings), task.first_situations(limit)
    run.check(situations)
    return run.collect(run.answer(situations))


def _settings(task: Task, overrides: dict[str, Any], seed: int | None) -> Settings:
    values = task.spec.generation_kwargs.model_dump() | overrides
    if values["seed"] is None:
        values["seed"] = secrets.randbits(31) if seed is None else seed
    if values["do_sample"] is False:
        values["temperature"] = 0
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise CogbenchError(" ".join(f"--gen_kwargs: {explain(one, Settings)}" for one in error.errors())) from None
