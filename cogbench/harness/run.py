"""One task on one model: from questions to Predictions."""

import logging
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from pydantic import ValidationError
from tqdm import tqdm

from cogbench.engines.memory import with_less_memory
from cogbench.errors import CogbenchError, excerpt
from cogbench.files import json_hash
from cogbench.harness.backends import engine_for
from cogbench.harness.identity import model_identity
from cogbench.harness.journal import Answered, Journal
from cogbench.harness.models import describe_model
from cogbench.harness.replicas import replicas
from cogbench.harness.team import Team
from cogbench.methods import METHODS
from cogbench.predictions import Predictions
from cogbench.prompting.questions import Question, prompts_hash
from cogbench.scoring.summary import NO_VALID_REPLY_HINT
from cogbench.spec.loading import explain
from cogbench.spec.schema import Settings
from cogbench.task import Task, load_task

logger = logging.getLogger(__name__)

DEFAULT_SEED = 1234
# So many replies without a valid one mean a fault in the set-up, which need not be paid for 25,200 times.
_HOPELESS_REPLIES = 5_000
# From the check for the run. More are rendered twice, so that memory does not grow with the task.
_PROMPTS_KEPT = 26_000

Answers = dict[int, Answered]


class Run:
    """`models` are one of lm-eval's, or its replicas. `cache` is a folder that keeps finished situations."""

    def __init__(
        self,
        task: Task,
        models: Sequence[Any],
        overrides: dict[str, Any],
        seed: int | None = DEFAULT_SEED,
        model_args: dict[str, Any] | None = None,
        cache: Path | None = None,
    ) -> None:
        lm, model_args = models[0], model_args or {}
        self.task, self.team, self._lm = task, Team.of(lm), lm
        given = {name: value for name, value in model_args.items() if name in ("max_gen_toks", "seed")}
        seed = self.team.all_gather(secrets.randbits(31))[0] if seed is None else seed
        settings = _settings(task, given | overrides, seed)
        if hasattr(lm, "method_for"):
            self._method, self._engines = lm.method_for(task.spec, settings), [lm]
        else:
            self._method = METHODS[task.spec.method](task.spec, settings)
            self._engines = [engine_for(one, model_args) for one in models]
        self.journal = cache and Journal(cache / f"{task.name}-{self._identity(model_args)[:24]}")
        self._valid = self._asked = 0.0
        self._rendered: dict[int, list[Question]] = {}

    def check(self, situations: Sequence[int]) -> None:
        room = _PROMPTS_KEPT
        for batch in self._share(situations):
            asked = {i: self._questions(i) for i in batch}
            self._method.check(self._engines[0], [one for own in asked.values() for one in own])
            if (room := room - sum(map(len, asked.values()))) >= 0:
                self._rendered |= asked

    def answer(self, situations: Sequence[int], *, keep_replies: bool = False) -> Answers:
        """Every process gets all the answers."""

        def kept(one: Answered) -> Answered:
            return one if keep_replies else one.without_replies()

        stored = {one.key: kept(one) for one in self.journal.read()} if self.journal else {}
        self._valid += len(stored)  # Those had valid replies.
        share, answers, lock = self._share(situations), Answers(), Lock()
        total = sum(self.task.questionnaire.count(i) for batch in share for i in batch)
        waiting = share[::-1]

        def next_batch() -> list[int] | None:
            with lock:
                return waiting.pop() if waiting else None

        def work(engine: Any) -> None:
            try:
                for batch in iter(next_batch, None):
                    asked = {i: self._questions(i) for i in batch}
                    keys = {i: _keys(questions) for i, questions in asked.items()}
                    new = self._ask(engine, {i: asked[i] for i in batch if keys[i][0] not in stored}, keys)
                    with lock:
                        # No valid reply at all may be an outage, which must not outlast the run.
                        if self.journal and (sound := [one for one in new.values() if one.table[:, -2].any()]):
                            self.journal.append(sound)
                        answers.update({i: kept(new[i]) if i in new else stored[keys[i][0]] for i in batch})
                        progress.update(sum(map(len, asked.values())))
            finally:
                waiting.clear()  # After a fault, the other replicas finish only the batch that they have.

        if stored:
            logger.warning(
                "%s: %d situations are stored. Those that match are not asked again.", self.task.name, len(stored)
            )
        with tqdm(total=total, desc=self.task.name, unit="prompt", disable=not self.team.is_main) as progress:
            first, *others = self._engines
            with ThreadPoolExecutor(len(self._engines)) as pool:
                running = [pool.submit(work, engine) for engine in others]
                work(first)
            for future in running:
                future.result()
        return dict(sorted(pair for own in self.team.all_gather(answers) for pair in own.items()))

    def collect(self, answers: Answers) -> Predictions:
        spec, survey = self.task.spec, self.task.survey
        table = np.concatenate([one.table for one in answers.values()])
        engines = dict.fromkeys(one.engine for one in answers.values() if one.engine)
        provenance = {
            "task": spec.task,
            "task_version": spec.metadata.version,
            "description": spec.description,
            "method": spec.method,
            **describe_model(self._lm),
            **self._method.describe(self._engines[0]),
            **({"engine": "; then ".join(engines)} if engines else {}),
            "data_sha256": survey.fingerprint,
            "texts_sha256": survey.texts_fingerprint,
            "prompts_sha256": json_hash([one.prompts_hash for one in answers.values()]),
        }
        return Predictions(
            scale=survey.scale,
            rows=self.task.questionnaire.keys(list(answers)).assign(valid=table[:, -2], asked=table[:, -1]),
            values=table[:, :-2],
            kind=self._method.kind,
            temperature=self._method.scoring_temperature,
            partial=len(answers) < len(survey.situations),
            provenance=provenance,
            source=f"the run of {spec.task}",
        )

    def _questions(self, situation: int) -> list[Question]:
        return self._rendered.pop(situation, None) or list(self.task.questionnaire.about(situation))

    def _ask(self, engine: Any, asked: dict[int, list[Question]], keys: dict[int, tuple[str, str]]) -> Answers:
        if not (questions := [one for own in asked.values() for one in own]):
            return {}
        estimates = with_less_memory(lambda: self._method.estimate(engine, questions), engine.use_less_memory)
        self._valid += sum(estimate.valid for estimate in estimates)
        self._asked += sum(len(estimate.replies) for estimate in estimates)
        if not self._valid and self._asked >= _HOPELESS_REPLIES:
            raise CogbenchError(
                f"None of the first {self._asked:,.0f} replies is valid, such as "
                f"{excerpt(estimates[0].replies[0], 200)}. {NO_VALID_REPLY_HINT}"
            )
        table = np.column_stack([[one.values for one in estimates], [(one.valid, one.asked) for one in estimates]])
        name, start, answers = self._method.engine_name(engine), 0, {}
        for situation, own in asked.items():
            rows = slice(start, start := start + len(own))
            answers[situation] = Answered(*keys[situation], name, table[rows], [one.replies for one in estimates[rows]])
        return answers

    def _share(self, situations: Sequence[int]) -> list[list[int]]:
        """This process's batches. A situation stays whole, since its prompts have the most in common."""
        situations = sorted(set(situations))
        counts = [self.task.questionnaire.count(situation) for situation in situations]
        even = ceil(sum(counts) / (self.team.size * len(self._engines)))
        size = min(self._method.prompts_per_call(self._engines[0]), even)
        return list(_batches(situations, counts, size))[self.team.rank :: self.team.size]

    def _identity(self, model_args: dict[str, Any]) -> str:
        """All but the prompts that an answer depends on."""
        spec, method = self.task.spec, self._method
        settings = method.describe(self._engines[0]) | {"engine": None}
        if method.scoring_temperature is not None:
            settings["temperature"] = None
        asking = [spec.metadata.version, spec.method, spec.scale.model_dump(), spec.rating_label]
        return json_hash([model_identity(self._lm, model_args), settings, asking])


def predict(
    task: Task | str, lm: Any, limit: int | None = None, cache: str | Path | None = None, **settings: Any
) -> Predictions:
    """Run one of lm-eval's models on the first `limit` situations. `settings` are those of --gen_kwargs.

    With a `cache` folder, a stopped call goes on where it was.
    """
    task = task if isinstance(task, Task) else load_task(task)
    situations = task.first_situations(limit)
    with replicas(lm) as models:
        run = Run(task, models, settings, cache=Path(cache) if cache else None)
        run.check(situations)
        return run.collect(run.answer(situations))


def _keys(questions: list[Question]) -> tuple[str, str]:
    """A hash of all that is asked, and one of the prompts alone. Labels seed samples, and panels set the resampling."""
    prompts = prompts_hash(questions)
    return json_hash([prompts, questions[0].text, [(one.label, one.panel_size) for one in questions]]), prompts


def _batches(situations: Sequence[int], counts: Sequence[int], prompts: int) -> Iterator[list[int]]:
    batch, size = [], 0
    for situation, count in zip(situations, counts, strict=True):
        batch.append(situation)
        if (size := size + count) >= prompts:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _settings(task: Task, overrides: dict[str, Any], seed: int) -> Settings:
    values = task.spec.generation_kwargs.model_dump() | overrides
    if values["seed"] is None:
        values["seed"] = seed
    if values["do_sample"] is False:
        values["temperature"] = 0
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise CogbenchError(" ".join(f"--gen_kwargs: {explain(one, Settings)}" for one in error.errors())) from None
