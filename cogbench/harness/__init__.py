"""cogbench's tasks as lm-eval sees them, and how it finds them."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Task files name `cogbench.harness.AppraisalTask`, which is imported only when one of them is run."""
    if name != "AppraisalTask":
        raise AttributeError(f"module 'cogbench.harness' has no attribute {name!r}")
    from cogbench.harness.appraisal_task import AppraisalTask

    return AppraisalTask
