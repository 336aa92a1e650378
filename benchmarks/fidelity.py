"""How far the paper's sampling lies from the exact method, beyond what sampling noise explains."""

from typing import Any

import numpy as np
from runs import run_on, spread

from cogbench import load_task, score
from cogbench.arrays import Floats
from cogbench.backends import open_backend
from cogbench.running.folders import default_runs_folder

SITUATIONS = 24
_SIMULATIONS = 1000


def distances(counts: Floats, exact: Floats) -> dict[str, float]:
    """Means over the cells."""
    gaps = counts / counts.sum(axis=1, keepdims=True) - exact
    return {
        "total variation": abs(gaps).sum(axis=1).mean() / 2,
        "earth mover's distance": abs(gaps.cumsum(axis=1)).sum(axis=1).mean(),
        "mean rating, sampled less exact": (gaps @ np.arange(gaps.shape[1])).mean(),
    }


def table(lm: Any) -> list[str]:
    """It takes long, so a stopped run goes on where it was."""
    tasks = [load_task(name) for name in ("cogapp_envent", "cogapp_envent_sampled")]
    folder = default_runs_folder() / "fidelity"
    with open_backend(lm) as backend:
        exact, sampled = (run_on(task, backend, spread(task, SITUATIONS), folder) for task in tasks)
    replies, random = sampled.values.sum(axis=1).astype(int), np.random.default_rng(0)
    by_chance = [distances(random.multinomial(replies, exact.values), exact.values) for _ in range(_SIMULATIONS)]
    lines = [f"| on {len(replies)} cells | measured | sampling noise alone, 95% range |", "|---|--:|--:|"]
    for name, value in distances(sampled.values, exact.values).items():
        low, high = np.quantile([one[name] for one in by_chance], [0.025, 0.975])
        lines.append(f"| {name} | {value:.3f} | {low:.3f} to {high:.3f} |")
    lines += ["", "| task | `cramer` | `wasserstein` | `valid_rate` |", "|---|--:|--:|--:|"]
    for task, predictions in zip(tasks, (exact, sampled), strict=True):
        scores = score(task, predictions)
        figures = " | ".join(f"{scores[name]:.3f}" for name in ("cramer", "wasserstein", "valid_rate"))
        lines.append(f"| `{task.name}` | {figures} |")
    return lines
