"""Which settings a run has, when several places give them."""

from typing import Any

from pydantic import ValidationError

from cogbench.errors import CogbenchError
from cogbench.spec.loading import explain
from cogbench.spec.schema import Settings
from cogbench.task import Task

DEFAULT_SEED = 1234


def settle_settings(task: Task, model_args: dict[str, Any], gen_kwargs: dict[str, Any], seed: int) -> Settings:
    """--gen_kwargs wins over --model_args, that over the task's `generation_kwargs`, and that over --seed."""
    from_model = {name: model_args[name] for name in ("max_gen_toks", "seed") if name in model_args}
    values = task.spec.generation_kwargs.model_dump() | from_model | gen_kwargs
    if values["seed"] is None:
        values["seed"] = seed
    if values["do_sample"] is False:
        values["temperature"] = 0
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        faults = " ".join(f"--gen_kwargs: {explain(one, Settings)}" for one in error.errors())
        raise CogbenchError(f"{faults} Arguments of the model itself belong in `model_args`.") from None
