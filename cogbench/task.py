"""A Task ties a YAML file to its survey, its prompts and its scores. None of this needs a model."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogbench.argument_types import checks_types
from cogbench.corpora.prediction_tables import read_predictions
from cogbench.corpora.surveys import read_survey
from cogbench.corpora.unrated import read_unrated_survey
from cogbench.corpora.wording import read_dimensions
from cogbench.errors import CogbenchError
from cogbench.example_pool import ExamplePool
from cogbench.fewshot import with_fewshot
from cogbench.predictions import Predictions
from cogbench.prompting.examples import Choose
from cogbench.prompting.questionnaire import Questionnaire
from cogbench.run_files import only_run_on
from cogbench.scoring.baselines import BASELINES, baseline
from cogbench.scoring.scores import Scores
from cogbench.scoring.summary import score
from cogbench.scoring.ties import matched
from cogbench.spec.loading import find_task, group_members, load_spec
from cogbench.spec.schema import TaskSpec
from cogbench.spec.yaml_files import builtin_files
from cogbench.survey import Dimension, Survey
from cogbench.task_files import task_files

RunLike = Predictions | pd.DataFrame | str | Path


class Task:
    """A rating study, and how a model is asked about it. `load_task` gives one.

    Attributes:
        spec: the keys of its YAML file.
        path: that file.
    """

    def __init__(self, spec: TaskSpec, path: Path, *, offline: bool = False) -> None:
        self.spec, self.path, self._offline = spec, path, offline
        self._as_filed = spec

    def __repr__(self) -> str:
        return f"<Task {self.name}: {len(self.spec.dimensions)} dimensions, method {self.spec.method}>"

    @property
    def name(self) -> str:
        return self.spec.task

    @cached_property
    def survey(self) -> Survey:
        """The texts and their human ratings, if they have any. A pinned corpus is downloaded on first use."""
        read = read_survey if self.spec.ratings else read_unrated_survey
        return read(self.spec, offline=self._offline)

    @cached_property
    def questionnaire(self) -> Questionnaire:
        survey = self.survey
        try:
            return Questionnaire(self.spec, survey, self.example_chooser())
        except CogbenchError as error:
            raise CogbenchError(f"{self.path}: {error}") from None

    def example_chooser(self) -> Choose | None:
        """What gives a text its examples, unless the task is zero-shot."""
        if not self.spec.num_fewshot:
            return None
        return ExamplePool(self.spec, self.survey if self.spec.ratings else None, offline=self._offline).choose

    @checks_types
    def with_fewshot(self, count: int | None = None, seed: int | None = None) -> "Task":
        """This task as lm-eval runs it with `--num_fewshot COUNT --seed SEED`. A zero-shot task takes no examples."""
        if count is None and seed is None:
            return self
        changed = copy(self)
        count = self.spec.num_fewshot if count is None else int(count)
        changed.spec = with_fewshot(self._as_filed, count, self.spec.examples.seed if seed is None else seed)
        vars(changed).pop("questionnaire", None)
        return changed

    def first_situations(self, limit: int | None) -> range:
        if limit is not None and limit < 1:
            raise CogbenchError("`limit` counts situations, and is at least 1.")
        return range(len(self.survey.situations))[:limit]

    @checks_types
    def prompts(self, limit: int | None = None) -> Iterator[dict[str, Any]]:
        """What is sent about the first `limit` situations: item_id, dimension, rater (if it has one), messages."""
        for situation in self.first_situations(limit):
            for question in self.questionnaire.about(situation):
                yield {**question.key, "messages": question.messages}

    @property
    def files(self) -> list[Path]:
        """Every file and folder that the task is read from."""
        _ = self.survey  # A corpus is downloaded first, so that it is among them.
        return list(task_files(self.spec, self.path))

    @checks_types
    def read_predictions(self, run: RunLike, encoding: str = "utf-8", *, reworded: bool = False) -> Predictions:
        """The Predictions of a file, lm-eval's output folder, a DataFrame or a baseline, as `matched` gives them."""
        if isinstance(run, str) and run in BASELINES:
            return self.baseline(run)
        if not isinstance(run, Predictions):
            source = run if isinstance(run, pd.DataFrame) else only_run_on(self.name, Path(run))
            run = read_predictions(source, self.survey, encoding)
        return self.matched(run, reworded=reworded)

    def matched(self, predictions: Predictions, *, reworded: bool = False) -> Predictions:
        """The part of a run that answers this task. A run that was asked something else is refused.

        `reworded` says that other statements or anchors mean the same. A reversed scale is refused even so.
        """
        if not predictions.dimensions:
            predictions = replace(predictions, dimensions=self._questions_of_format_1(predictions, reworded=reworded))
        return matched(self.survey, predictions, reworded=reworded)

    def _questions_of_format_1(self, run: Predictions, *, reworded: bool) -> tuple[Dimension, ...]:
        """Format 1 stores no questions. But it stores a hash of its prompts, and a built-in task's name tells them."""
        made, name = run.provenance, str(run.provenance.get("task"))
        # A user's task may have a built-in name, and then its own runs have too.
        if name == self.name and made.get("data_sha256") == self.survey.fingerprint:
            if made.get("method") == self.spec.method and "prompts_sha256" in made and not reworded:
                asked = np.flatnonzero(self.survey.situations.index.isin(run.rows["item_id"]))
                if made["prompts_sha256"] != self.questionnaire.fingerprint(asked.tolist()):
                    raise CogbenchError(
                        f"The prompts of {name} have changed since {run.source} was made, and that file does not say "
                        "how. Run the model again or, if every question and scale still means the same, add "
                        "--reworded (in Python, reworded=True)."
                    )
            return self.survey.dimensions
        if name in builtin_files():
            with suppress(CogbenchError):  # The questions may lie in a corpus that is not on this machine.
                return read_dimensions(load_spec(builtin_files()[name]), offline=True)
        return ()

    @checks_types
    def baseline(self, name: str) -> Predictions:
        """`uniform`, `majority` or `prior`."""
        return baseline(self.survey, name)

    @checks_types
    def score(self, predictions: RunLike, temperature: float | None = None, *, reworded: bool = False) -> Scores:
        """Every metric, with its standard error as `NAME_stderr`.

        `temperature` replaces that of the run. `reworded` accepts a run that was asked the same in other words.
        """
        predictions = self.read_predictions(predictions, reworded=reworded)
        if temperature is not None:
            if predictions.temperature is None or not 0 <= temperature < float("inf"):
                raise CogbenchError("A temperature is 0 or more, and applies only to an exact run or a CSV.")
            predictions = replace(predictions, temperature=temperature)
        return score(self.survey, predictions)


@checks_types
def load_task(name_or_path: str | Path, *, offline: bool = False) -> Task:
    """Load a task, to see its ratings and its prompts.

    Args:
        name_or_path: a built-in task's name, or a YAML file.
        offline: never download the corpus.

    Returns:
        The Task. Its corpus is read when it is first needed.

    Example:
        >>> import cogbench
        >>> task = cogbench.load_task("cogapp_sample")
        >>> task.survey
        <Survey: 12 situations, 7 dimensions, 420 ratings from 1 to 5>
        >>> task.survey.counts.shape
        (12, 7, 5)
    """
    path = find_task(name_or_path)
    return Task(load_spec(path), path, offline=offline)


def list_tasks() -> list[str]:
    """List the built-in tasks.

    Returns:
        Their names, without those of the groups.

    Example:
        >>> import cogbench
        >>> "cogapp_envent" in cogbench.list_tasks()
        True
    """
    return [name for name, path in builtin_files().items() if not group_members(path)]
