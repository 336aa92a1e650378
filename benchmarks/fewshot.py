"""What five examples add to the time of the exact method."""

import time
from typing import Any

from runs import run_on, spread, warmed_up

from cogbench import load_task
from cogbench.backends import backend_for

VARIANTS = {"none": "", "five, fixed": "_fewshot", "five, the most similar": "_fewshot_similar"}


def table(lm: Any, situations: int) -> list[str]:
    lines, seconds = [f"| examples | {situations} situations, s | times zero-shot |", "|---|--:|--:|"], []
    for examples, suffix in VARIANTS.items():
        task = load_task(f"cogapp_envent{suffix}")
        backend = warmed_up(task, backend_for(type(lm))(lm, {}))
        start = time.perf_counter()
        run = run_on(task, backend, spread(task, situations))
        seconds.append(time.perf_counter() - start)
        assert run.provenance["engine"] == "prefix tree"
        lines.append(f"| {examples} | {seconds[-1]:.1f} | **{seconds[-1] / seconds[0]:.1f}x** |")
    return lines
