"""A Task ties a YAML file to its survey, its prompts and its scores. None of this needs a model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cogbench.corpora.prediction_tables import read_predictions
from cogbench.corpora.surveys import read_survey
from cogbench.corpora.wording import read_dimensions
from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.prompting.questionnaire import Questionnaire
from cogbench.scoring.baselines import baseline
from cogbench.scoring.summary import Scores, score
from cogbench.scoring.ties import matched
from cogbench.spec.loading import find_task, group_members, load_spec
from cogbench.spec.schema import TaskSpec
from cogbench.spec.yaml_files import builtin_files
from cogbench.survey import Dimension, Survey
from cogbench.task_files import task_files


class Task:
    def __init__(self, spec: TaskSpec, path: Path, *, offline: bool = False) -> None:
        self.spec, self.path, self._offline = spec, path, offline

    @property
    def name(self) -> str:
        return self.spec.task

    @cached_property
    def survey(self) -> Survey:
        """The human ratings. A pinned corpus is downloaded on first use."""
        return read_survey(self.spec, offline=self._offline)

    @cached_property
    def questionnaire(self) -> Questionnaire:
        survey = self.survey
        try:
            return Questionnaire(self.spec, survey)
        except CogbenchError as error:
            raise CogbenchError(f"{self.path}: {error}") from None

    def first_situations(self, limit: int | None) -> range:
        if limit is not None and limit < 1:
            raise CogbenchError("`limit` counts situations, and is at least 1.")
        return range(len(self.survey.situations))[:limit]

    def prompts(self, limit: int | None = None) -> Iterator[dict[str, Any]]:
        """What is sent about the first `limit` situations: item_id, dimension, rater (with profiles), messages."""
        for situation in self.first_situations(limit):
            for question in self.questionnaire.about(situation):
                yield {**question.key, "messages": question.messages}

    @property
    def files(self) -> list[Path]:
        """Every file and folder that the task is read from."""
        _ = self.survey  # A corpus is downloaded first, so that it is among them.
        return list(task_files(self.spec, self.path))

    def read_predictions(self, path: str | Path, encoding: str = "utf-8", *, reworded: bool = False) -> Predictions:
        """A run's stored Predictions, or any system's table of `item_id,dimension,p1..pK`, as `matched` gives them."""
        return self.matched(read_predictions(Path(path), self.survey, encoding), reworded=reworded)

    def matched(self, predictions: Predictions, *, reworded: bool = False) -> Predictions:
        """The part of a run that answers this task. A run that was asked something else is refused.

        `reworded` says that other statements or anchors mean the same. A reversed scale is refused even so.
        """
        if not predictions.dimensions:
            predictions = replace(predictions, dimensions=self._builtin_questions(predictions.provenance))
        return matched(self.survey, predictions, reworded=reworded)

    def _builtin_questions(self, provenance: dict[str, Any]) -> tuple[Dimension, ...]:
        """Format 1 stores no questions, but a built-in task's name tells them."""
        name = str(provenance.get("task"))
        # A user's task may have a built-in name, and then its own runs have too.
        is_own_run = name == self.name and provenance.get("data_sha256") == self.survey.fingerprint
        if name in builtin_files() and not is_own_run:
            with suppress(CogbenchError):  # The questions may lie in a corpus that is not on this machine.
                return read_dimensions(load_spec(builtin_files()[name]), offline=True)
        return ()

    def baseline(self, name: str) -> Predictions:
        """`uniform`, `majority` or `prior`."""
        return baseline(self.survey, name)

    def score(
        self, predictions: Predictions | str | Path, temperature: float | None = None, *, reworded: bool = False
    ) -> Scores:
        """Every metric, with its standard error as `NAME_stderr`.

        `temperature` replaces that of the run. `reworded` accepts a run that was asked the same in other words.
        """
        if not isinstance(predictions, Predictions):
            predictions = read_predictions(Path(predictions), self.survey)
        predictions = self.matched(predictions, reworded=reworded)
        if temperature is not None:
            if predictions.temperature is None or not 0 <= temperature < float("inf"):
                raise CogbenchError("A temperature is 0 or more, and applies only to an exact run or a CSV.")
            predictions = replace(predictions, temperature=temperature)
        return score(self.survey, predictions)


def load_task(name_or_path: str | Path, *, offline: bool = False) -> Task:
    """A built-in task by name, or any task by its YAML file. `offline` forbids downloads."""
    path = find_task(name_or_path)
    return Task(load_spec(path), path, offline=offline)


def list_tasks() -> list[str]:
    """The names of the built-in tasks, without the groups."""
    return [name for name, path in builtin_files().items() if not group_members(path)]
