"""One call of `predict` on a user's texts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogbench.analysis.calibration import Calibrator
from cogbench.arrays import Ints
from cogbench.errors import CogbenchError, listing
from cogbench.finetune.locations import BUILTIN_FOLDER, checkpoint_files
from cogbench.own_texts import trust
from cogbench.own_texts.inputs import Source, read_own_texts
from cogbench.own_texts.result_frames import RatedRows, wide_columns
from cogbench.own_texts.unrated_task import DEFAULT_TASK, Asking
from cogbench.predictions import SEEN_COLUMN
from cogbench.running.direct_run import direct_run
from cogbench.running.named_models import NamedModel
from cogbench.spec.schema import TableSource
from cogbench.tables.values import folded, text_key
from cogbench.task import Task, load_task
from cogbench.task_files import table_files, task_files


@dataclass(frozen=True)
class Choices:
    """The options that the command and the Python function share."""

    task: Task | None = None
    dimensions: Sequence[str] | None = None
    calibrator: Path | None = None
    wide: bool = False
    text: str | None = None
    id: str | None = None
    limit: int | None = None
    num_fewshot: int | None = None


class Job:
    """Creating a Job reads the texts and checks all that it can, so that no slip is found after the model has run.

    Attributes:
        files: all that it reads.
        notes: what a reader of the results should know. `run` fills it.
    """

    def __init__(self, source: Source | Task, model: NamedModel, choices: Choices) -> None:
        if choices.limit is not None and choices.limit < 1:
            raise CogbenchError("`limit` counts texts, and is at least 1.")
        self._model, self._wide = model, choices.wide
        self.notes: list[str] = []
        task, text_column, id_column = choices.task, choices.text or "text", choices.id
        if isinstance(source, Task):
            if choices.text or choices.id:
                raise CogbenchError(f"{source.name} names its own columns. Leave out --text and --id.")
            task = task or source
            source, text_column, id_column = _texts_of(source)
        asking, self._training_texts = _asking(task, model, choices.num_fewshot)
        self._has_default_questions = task is None
        self._calibrator = _calibrator(choices.calibrator) if choices.calibrator else None
        self._shown = asking.picked if choices.dimensions is None else asking.only(choices.dimensions).picked
        # A calibrator draws on all its dimensions, so without some of them it would give other figures.
        drawn_on = self._calibrator.dimensions if self._calibrator else ()
        asking = asking.only([*self._shown, *(name for name in drawn_on if name in asking.picked)])
        needs = asking.needs(text_column, id_column)
        self.texts = read_own_texts(source, needs, choices.limit, shows_ids=not choices.wide)
        # Sampled replies depend on the id, as they do in a run of lm-eval.
        situations, self._situation_of_row = _situations(self.texts.asked, asking.task.spec.method == "exact")
        self._task = asking.about(situations, self.texts.source, has_prompts=not model.checkpoint)
        if self._calibrator:
            self._calibrator.check(self._task.survey)
        if clashes := {*map(folded, self.added_columns)} & {folded(str(name)) for name in self.texts.given}:
            raise CogbenchError(
                f"{self.texts.source} has the columns that `wide` would add: {listing(sorted(clashes), 4)}. "
                "Rename or remove them."
            )
        self.files = [
            *task_files(asking.task.spec, asking.task.path),
            *(table_files(source) if isinstance(source, TableSource) else ()),
            *(checkpoint_files(model.checkpoint) if model.checkpoint else ()),
            choices.calibrator,
        ]

    @property
    def added_columns(self) -> list[str]:
        """Those that may follow the input's own, in the wide form."""
        shown = self._task.survey.dimensions[: len(self._shown)]
        names = [name for dimension in shown for name in wide_columns(dimension)]
        return [*names, *[SEEN_COLUMN] * bool(self._training_texts)] if self._wide else []

    @property
    def row_count(self) -> int:
        return len(self.texts.asked) * (1 if self._wide else len(self._shown))

    @contextmanager
    def run(self, settings: dict[str, Any], cache: str | Path | None = None) -> Iterator[pd.DataFrame]:
        """The finished work stays on disk until the block has put the table to use."""
        survey, texts = self._task.survey, self.texts.asked["text"]
        with direct_run(self._task, self._model, settings, cache=cache) as predictions:
            self.notes = trust.about_the_run(texts, predictions, self._calibrator)
            if self._has_default_questions and (adapter := self._model.adapter_info):
                self.notes.append(trust.about_default_questions(adapter))
            is_builtin = self._model.checkpoint == BUILTIN_FOLDER
            self.notes += trust.about_the_model(self._shown, is_builtin=is_builtin)
            if self._calibrator:
                predictions = self._calibrator.apply(survey, predictions)
            seen = np.array([text_key(text) in self._training_texts for text in texts])
            rated = RatedRows.of(survey, predictions, self._situation_of_row, seen).first(len(self._shown))
            yield rated.wide(self.texts.given) if self._wide else rated.long(texts.index)


def _texts_of(task: Task) -> tuple[Source, str, str]:
    """A task's own texts, with their column and that of their ids."""
    spec = task.spec
    if spec.texts and not spec.ratings:
        return spec.texts, spec.columns.text, spec.texts.id or spec.columns.id
    return task.survey.situations.reset_index(), "text", "item_id"


def _asking(task: Task | None, model: NamedModel, num_fewshot: int | None) -> tuple[Asking, set[str]]:
    """What is asked, and the keys of the texts that the model was trained on."""
    if not model.checkpoint:
        seen = model.adapter_info.seen_texts if model.adapter_info else []
        return Asking.of_task((task or load_task(DEFAULT_TASK)).with_fewshot(num_fewshot)), set(seen)
    if num_fewshot:
        raise CogbenchError("An encoder reads no prompt, and so no examples. Leave out --num_fewshot.")
    from cogbench.finetune.checkpoint import read_config

    config = read_config(model.checkpoint)
    return Asking.of_task(task) if task else Asking.of_encoder(config), set(config.seen_texts)


def _situations(asked: pd.DataFrame, merges_equal_rows: bool) -> tuple[pd.DataFrame, Ints]:
    """The rows that are put to the model, and each row's position among those, which is -1 for an empty text."""
    filled, positions = (asked["text"] != "").to_numpy(), np.full(len(asked), -1)
    texts = asked[filled]
    positions[filled] = texts.groupby([*texts], sort=False).ngroup() if merges_equal_rows else range(len(texts))
    return texts.drop_duplicates() if merges_equal_rows else texts, positions


def _calibrator(path: Path) -> Calibrator:
    # These ids are not those of the study that it was fitted on, even if they look the same.
    return Calibrator.load(path).model_copy(update={"fold_of_id": {}})
