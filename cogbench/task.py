"""A Task ties a YAML file to its survey, its prompts and its scores. None of this needs a model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cogbench.corpora.prediction_tables import read_predictions
from cogbench.corpora.surveys import read_survey
from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.prompting.questions import Questionnaire
from cogbench.scoring.baselines import baseline
from cogbench.scoring.summary import Scores, score
from cogbench.spec.loading import find_task, group_members, load_spec
from cogbench.spec.schema import TaskSpec
from cogbench.spec.yaml_files import builtin_files
from cogbench.survey import Survey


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

    def read_predictions(self, path: str | Path, encoding: str = "utf-8") -> Predictions:
        """A run's stored Predictions, or any system's table of `item_id,dimension,p1..pK`."""
        return read_predictions(Path(path), self.survey, encoding)

    def baseline(self, name: str) -> Predictions:
        """`uniform`, `majority` or `prior`."""
        return baseline(self.survey, name)

    def score(self, predictions: Predictions | str | Path, temperature: float | None = None) -> Scores:
        """Every metric, with its standard error as `NAME_stderr`. `temperature` replaces that of the run."""
        if not isinstance(predictions, Predictions):
            predictions = self.read_predictions(predictions)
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
