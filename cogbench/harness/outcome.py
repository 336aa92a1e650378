"""One task's part in an lm-eval command: its run, where its files go, and its scores."""

import logging
import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from cogbench.backends import Backend
from cogbench.files import writing_to
from cogbench.harness.closing_words import closing_words
from cogbench.harness.messages import say_last
from cogbench.internals.lm_eval import Invocation
from cogbench.running.folders import RUNS_DIR_VARIABLE, UNFINISHED, default_runs_folder
from cogbench.running.run import Run
from cogbench.running.settings import settle_settings
from cogbench.running.team import Team
from cogbench.scoring.scores import Scores
from cogbench.task import Task

logger = logging.getLogger(__name__)


class Outcome:
    """The Predictions go beside lm-eval's results file or, if there is none, into the user's cache folder."""

    def __init__(
        self,
        task: Task,
        backend: Backend,
        gen_kwargs: dict[str, Any],
        seed: int | None,
        situations: Sequence[int],
        invocation: Invocation,
    ) -> None:
        self._task, self._invocation = task, invocation
        seed = Team.of(backend.lm).all_gather(secrets.randbits(31))[0] if seed is None else seed
        settings = settle_settings(task, backend.arguments, gen_kwargs, seed)
        model = re.sub(r"[^\w.-]+", "__", str(backend.record.model or backend.record.backend)).strip("._")[-100:]
        folder = invocation.results_folder or default_runs_folder() / model
        with writing_to(folder, f"Choose another place, with --output_path or {RUNS_DIR_VARIABLE}."):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        self.path = folder / f"predictions_{task.name}_{datetime.now().isoformat().replace(':', '-')}.parquet"
        work = Path(f"{invocation.cache_prefix}_cogbench") if invocation.cache_prefix else folder / UNFINISHED
        self._run = Run(task, backend, settings, situations, work)

    def finish(self) -> None:
        if self._run.team.is_main and not (self._invocation.results_folder or self._invocation.cache_prefix):
            logger.warning("%s: finished work and the Predictions are kept in %s", self._task.name, self.path.parent)
        self.predictions = self._run.finish(keep_replies=self._invocation.logs_samples)
        if self._run.team.is_main:
            self.predictions.save(self.path)

    def clean_up(self) -> None:
        """Only --use_cache keeps the work of a run that has finished."""
        if not self._invocation.cache_prefix:
            self._run.forget_stored_work()

    @cached_property
    def scores(self) -> Scores:
        scores = self._task.score(self.predictions)
        selected = self._invocation.tasks if self._invocation.results_folder else []
        say_last(closing_words(self._task, self.predictions, scores, self.path, selected))
        return scores

    def for_results_file(self) -> dict[str, Any]:
        return {**self.predictions.provenance, "predictions": self.path.name, "scores": self.scores}

    def samples(self) -> dict[int, list[dict[Any, Any]]]:
        """What --log_samples writes about each situation: each question's row, values and replies."""
        rows = zip(self.predictions.rows.to_dict("records"), self.predictions.values.tolist(), strict=True)
        return {
            situation: [
                row | {"values": values, "replies": replies}
                for replies, (row, values) in zip(result.replies, rows, strict=False)
            ]
            for situation, result in self._run.results.items()
        }
