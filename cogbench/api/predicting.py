"""`cogbench.predict`: a model on a task, or on the user's own texts."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogbench.api.arguments import TaskLike, as_task
from cogbench.argument_types import checks_types
from cogbench.errors import CogbenchError, excerpt
from cogbench.spec.loading import YAML_SUFFIXES, yaml_named
from cogbench.spec.schema import TableSource
from cogbench.spec.yaml_files import builtin_files
from cogbench.task import Task


@checks_types
def predict(
    source: TaskLike | pd.DataFrame | pd.Series | np.ndarray | list[Any] | tuple[Any, ...] | None = None,
    model: Any = "builtin",
    limit: int | None = None,
    cache: str | Path | None = None,
    *,
    backend: str | None = None,
    model_args: dict[str, Any] | None = None,
    task: TaskLike | None = None,
    dimensions: list[str] | tuple[str, ...] | str | None = None,
    calibrator: str | Path | None = None,
    wide: bool = False,
    text: str | None = None,
    id: str | None = None,
    num_fewshot: int | None = None,
    **settings: Any,
) -> Any:
    """Run a model on a task, or rate your own texts with it. A call that was stopped goes on where it was.

    Args:
        source: a task, as a built-in name, a YAML file or a Task. Or your texts, as a list of strings, a DataFrame
            or a table's file.
        model: "builtin", a model's name or folder, or a model that lm-eval has loaded, such as an HFLM.
        limit: run only so many situations or texts.
        cache: a folder that keeps the work of a finished call too.
        backend: what runs a named model, as in lm-eval's --model. The default is "hf", and "cogbench-encoder"
            for a trained encoder.
        model_args: more arguments for a named model, as in lm-eval's --model_args.
        task: gives the questions, the prompt and the method for your texts. The default is "cogapp_envent" or, for
            an encoder, all that it has learnt.
        dimensions: ask only about these.
        calibrator: a saved calibrator to apply.
        wide: give a row per text, with the input's columns and each dimension's mean and standard deviation.
        text: the column of texts. The default is "text".
        id: the column of ids. The default is "item_id" or "id", and otherwise each row's place, from 1.
        num_fewshot: the examples in each prompt of a few-shot or history task.
        **settings: those of lm-eval's --gen_kwargs, such as `temperature`, `samples` and `seed`.

    Returns:
        For a task, the Predictions: `save(path)` writes them to a file, and `to_frame()` gives a DataFrame.
        For your texts, a DataFrame, which has a row per text and dimension unless it is `wide`.

    Example:
        >>> import cogbench
        >>> name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        >>> run = cogbench.predict("cogapp_sample", name, limit=1, model_args={"dtype": "float32"})
        >>> run
        <Predictions of HuggingFaceTB/SmolLM2-135M-Instruct on cogapp_sample: 1 situation, 7 dimensions, partial>
        >>> cogbench.predict(["I missed my train."], name, dimensions=["effort"], wide=True).columns.tolist()
        ['text', 'effort_mean', 'effort_sd']
    """
    # These import lm-eval, which `help(cogbench)` should not wait for.
    from cogbench.own_texts.job import Choices, Job
    from cogbench.running.direct_run import direct_run
    from cogbench.running.named_models import NamedModel

    if source is None:
        if task is None:
            raise CogbenchError("Give `predict` a task, or the texts to rate.")
        source, task = task, None
    given: Any = task_or_table(source) if isinstance(source, str | Path) else source
    named = NamedModel(model, backend, model_args)
    picked = [dimensions] if isinstance(dimensions, str) else dimensions
    questions, saved = as_task(task) if task else None, Path(calibrator) if calibrator else None
    choices = Choices(questions, picked, saved, wide, text, id, limit, num_fewshot)
    if isinstance(given, Task):
        if choices != Choices(limit=limit, num_fewshot=num_fewshot):
            raise CogbenchError(
                "`task`, `dimensions`, `calibrator`, `wide`, `text` and `id` go with your own texts. "
                "To use them on a task's texts, pass its `survey.situations` first, and the task as `task`."
            )
        with direct_run(given.with_fewshot(num_fewshot), named, settings, limit, cache) as predictions:
            return predictions
    job = Job(given, named, choices)
    with job.run(settings, cache) as frame:
        print(*job.notes, sep="\n", file=sys.stderr)
        if wide and isinstance(given, TableSource):
            # A file's own columns are held as Python objects, with which pandas does no statistics.
            frame[[*job.texts.given]] = job.texts.given.convert_dtypes()
        return frame


def task_or_table(name: str | Path, encoding: str = "utf-8") -> Task | TableSource:
    """A name without an ending is taken for a task, unless it is a file."""
    path = Path(name)
    if str(name) in builtin_files() or path.suffix.lower() in YAML_SUFFIXES:
        return as_task(name)
    if os.path.isfile(name):  # noqa: PTH113 - Path raises for a name that is too long
        return TableSource(file=path, encoding=encoding)
    if len(str(name).split()) > 2:
        raise CogbenchError(f"{excerpt(name)} is no file and no task. To rate one text from Python, put it in a list.")
    return TableSource(file=path, encoding=encoding) if path.suffix and not yaml_named(path) else as_task(name)
