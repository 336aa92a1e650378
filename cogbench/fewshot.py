"""What `--num_fewshot` and its seed do to a task, and what a run records of them."""

from typing import Any

from cogbench.errors import CogbenchError
from cogbench.spec.examples import DEFAULT_EXAMPLES, MAX_EXAMPLES
from cogbench.spec.schema import TaskSpec
from cogbench.spec.yaml_files import builtin_files


def with_fewshot(spec: TaskSpec, count: int, seed: int) -> TaskSpec:
    """The task of a YAML file, with so many examples. A seed in that file wins over this one."""
    least = 1 if spec.history else 0
    if not least <= count <= MAX_EXAMPLES:
        raise CogbenchError(f"{spec.task} takes a `num_fewshot` from {least} to {MAX_EXAMPLES}, and not {count}.")
    if count and not spec.num_fewshot:
        raise CogbenchError(zero_shot_advice(spec))
    examples = spec.examples
    if "seed" not in examples.model_fields_set:
        examples = examples.model_copy(update={"seed": seed})
    return spec.model_copy(update={"num_fewshot": count, "examples": examples})


def zero_shot_advice(spec: TaskSpec) -> str:
    ending = "" if spec.method == "exact" else f"_{spec.method}"
    cure = f"add `num_fewshot: {DEFAULT_EXAMPLES}` to its YAML"
    if (name := f"{spec.task.removesuffix(ending)}_fewshot{ending}") in builtin_files():
        cure = f"run {name}"
    elif spec.task in builtin_files():
        cure = f"write a task with `extends: {spec.task}` and `num_fewshot: {DEFAULT_EXAMPLES}`"
    return f"{spec.task} is zero-shot, whatever --num_fewshot says. For examples, {cure}."


def examples_record(spec: TaskSpec) -> dict[str, Any]:
    """What a run's provenance says of its examples."""
    if not spec.num_fewshot:
        return {}
    keys = spec.examples
    # Unrated texts stay among the examples, since a user may have had just some of them rated for that purpose.
    source = "rater" if spec.history else "training" if keys.task and spec.ratings else "task"
    return {"examples": {"count": spec.num_fewshot, "source": source, "choice": keys.choice, "seed": keys.seed}}
