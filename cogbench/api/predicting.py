"""`cogbench.predict`: a run from Python."""

from pathlib import Path
from typing import Any

from cogbench.api.arguments import TaskLike, as_task
from cogbench.argument_types import checks_types
from cogbench.predictions import Predictions


@checks_types
def predict(
    task: TaskLike,
    model: Any,
    limit: int | None = None,
    cache: str | Path | None = None,
    *,
    backend: str | None = None,
    model_args: dict[str, Any] | None = None,
    **settings: Any,
) -> Predictions:
    """Run a model on a task. A call that was stopped goes on where it was.

    Args:
        task: a built-in task's name, a YAML file, or a Task.
        model: a model's name or folder, or a model that lm-eval has loaded, such as an HFLM.
        limit: run only so many situations.
        cache: a folder that keeps the work of a finished call too.
        backend: what runs a named model, as in lm-eval's --model. The default is "hf", and "cogbench-encoder"
            for a folder from `cogbench train`.
        model_args: more arguments for a named model, as in lm-eval's --model_args.
        **settings: those of lm-eval's --gen_kwargs, such as `temperature`, `samples` and `seed`.

    Returns:
        The Predictions. `save(path)` writes them to a file, and `to_frame()` gives a DataFrame.

    Example:
        >>> import cogbench
        >>> name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        >>> run = cogbench.predict("cogapp_sample", name, limit=1, model_args={"dtype": "float32"})
        >>> run
        <Predictions of HuggingFaceTB/SmolLM2-135M-Instruct on cogapp_sample: 1 situation, 7 dimensions, partial>
    """
    # These import lm-eval, which `help(cogbench)` should not wait for.
    from cogbench.backends import open_backend
    from cogbench.running.folders import UNFINISHED, default_runs_folder
    from cogbench.running.named_models import loaded_model
    from cogbench.running.run import Run
    from cogbench.running.settings import DEFAULT_SEED, settle_settings

    task = as_task(task)
    situations, folder = task.first_situations(limit), Path(cache or default_runs_folder() / UNFINISHED)
    settle_settings(task, model_args or {}, settings, DEFAULT_SEED)  # A slip is found before a model is loaded.
    with open_backend(loaded_model(model, backend, model_args)) as opened:
        run = Run(task, opened, settle_settings(task, opened.arguments, settings, DEFAULT_SEED), situations, folder)
        predictions = run.finish()
    if not cache:
        run.forget_stored_work()
    return predictions
