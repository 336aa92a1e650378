"""One task on one model: from questions to Predictions."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Lock

from cogbench.backends import Backend
from cogbench.engines import progress
from cogbench.engines.layout import PLAIN_TEXT
from cogbench.files import json_hash
from cogbench.methods.cost import api_cost
from cogbench.methods.method import Method, Predictor
from cogbench.predictions import Predictions, resized
from cogbench.prompting.questionnaire import Question, prompts_hash
from cogbench.running.journal import Journal, SituationResult
from cogbench.running.progress_bar import progress_bar
from cogbench.running.run_record import Results, journal_key, to_predictions
from cogbench.running.team import Team
from cogbench.spec.schema import Settings
from cogbench.task import Task

logger = logging.getLogger(__name__)

# The check keeps so many prompts for the run. The rest are rendered again, so that memory does not grow with the task.
_PROMPTS_KEPT = 26_000


class Run:
    """Creating a Run checks all its prompts. Finished situations are kept under `folder`, and not asked again."""

    def __init__(
        self, task: Task, backend: Backend, settings: Settings, situations: Sequence[int], folder: Path
    ) -> None:
        self.task, self.team, self._backend = task, Team.of(backend.lm), backend
        self._predictors, self._model = backend.predictors(task, settings), backend.record
        first, self._adapter = self._predictors[0], backend.adapter_info()
        counts = {situation: task.questionnaire.count(situation) for situation in sorted(situations)}
        self._batches = self.team.own_batches(counts, first.prompts_per_call, len(self._predictors))
        self._rendered: dict[int, list[Question]] = {}
        self._check()
        self._show_cost(list(counts))
        self.journal = Journal(folder / f"{task.name}-{journal_key(task, self._model, first, settings)[:24]}")
        self.results: Results = {}

    def finish(self, *, keep_replies: bool = False) -> Predictions:
        """Ask about every situation that is not stored yet. Every process gets all the results."""

        def kept(result: SituationResult) -> SituationResult:
            return result if keep_replies else result.without_replies()

        stored = {result.key: kept(result) for result in self.journal.read() if self._is_reusable(result)}
        if stored:
            logger.warning(
                "%s: %d situations are stored. Those that match are not asked again.", self.task.name, len(stored)
            )
        total = sum(self.task.questionnaire.count(situation) for batch in self._batches for situation in batch)
        waiting, results, lock = self._batches[::-1], Results(), Lock()

        def next_batch() -> list[int] | None:
            with lock:
                return waiting.pop() if waiting else None

        def work(predictor: Predictor) -> None:
            try:
                for batch in iter(next_batch, None):
                    asked = {situation: self._questions(situation) for situation in batch}
                    keys = {situation: _keys(questions) for situation, questions in asked.items()}
                    unstored = {i: questions for i, questions in asked.items() if keys[i][0] not in stored}
                    with progress.part(sum(map(len, asked.values())), advance_bar):
                        new = self._ask(predictor, unstored, keys)
                    with lock:
                        self.journal.append([result for result in new.values() if result.is_lasting])
                        results.update({i: kept(new[i]) if i in new else stored[keys[i][0]] for i in batch})
            finally:
                waiting.clear()  # After a fault, the other replicas finish only the batch that they have.

        first, *others = self._predictors
        with progress_bar(self.task.name, total, shown=self.team.is_main) as advance_bar:
            with ThreadPoolExecutor(len(self._predictors)) as pool:
                running = [pool.submit(work, predictor) for predictor in others]
                work(first)
            for future in running:
                future.result()
        gathered = sorted(pair for own in self.team.all_gather(results) for pair in own.items())
        # A batch's rows are as long as its own questions need, and an encoder's as long as all that it has learnt.
        points = self.task.survey.scale.size
        self.results = {i: replace(result, values=resized(result.values, points)) for i, result in gathered}
        return to_predictions(self.task, self._model, first, self.results, self._adapter)

    def forget_stored_work(self) -> None:
        """Call this once the Predictions are safe. The work stays if the next run may be able to complete it."""
        if self.team.is_main and all(result.is_lasting for result in self.results.values()):
            self.journal.forget({result.key for result in self.results.values()})

    def _check(self) -> None:
        room, predictor = _PROMPTS_KEPT, self._predictors[0]
        for batch in self._batches:
            asked = {situation: self._questions(situation) for situation in batch}
            predictor.check([question for questions in asked.values() for question in questions])
            if (room := room - sum(map(len, asked.values()))) >= 0:
                self._rendered |= asked
        if predictor.settings_in_effect().get("layout") == PLAIN_TEXT:
            logger.warning("The model has no chat template, so it is prompted in plain text, as a base model.")

    def _show_cost(self, situations: list[int]) -> None:
        method = self._predictors[0]
        if self.team.is_main and isinstance(method, Method) and method.engine.api:
            about = self.task.questionnaire.about
            questions = (one for i in situations for one in self._rendered.get(i) or about(i))
            thinking, echoes = bool(method.engine.layout.think_end), method.engine.api == "completions"
            logger.warning("%s", api_cost(method, questions, thinking=thinking, echoes=echoes))

    def _is_reusable(self, result: SituationResult) -> bool:
        return result.report.get("served_model") == self._backend.served_model()

    def _ask(self, predictor: Predictor, asked: dict[int, list[Question]], keys: dict[int, tuple[str, str]]) -> Results:
        if not asked:
            return {}
        predictions = iter(predictor.predict([question for questions in asked.values() for question in questions]))
        served = self._backend.served_model()
        report = predictor.report() | ({"served_model": served} if served else {})
        return {
            situation: SituationResult.of(*keys[situation], [next(predictions) for _ in questions], report)
            for situation, questions in asked.items()
        }

    def _questions(self, situation: int) -> list[Question]:
        return self._rendered.pop(situation, None) or list(self.task.questionnaire.about(situation))


def _keys(questions: list[Question]) -> tuple[str, str]:
    """A hash of all that is asked, and one of the prompts alone. Labels seed samples, and panels set the resampling."""
    prompts = prompts_hash(questions)
    return json_hash([prompts, questions[0].text, [(one.label, one.panel_size) for one in questions]]), prompts
