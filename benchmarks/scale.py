"""Time and memory of `cogbench score` as studies grow, start-up included, and of the Pair-Rank fit.

python benchmarks/scale.py
"""

import os
import subprocess
import sys
import time
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

# (situations, dimensions, raters, scale points, one row per rating)
STUDIES = [
    (1_200, 21, 5, 5, False),
    (12_000, 21, 5, 5, False),
    (12_000, 21, 5, 5, True),
    (120_000, 21, 5, 5, False),
    (200, 38, 10, 11, False),
    (100, 10, 100, 11, False),
    (1_000, 10, 100, 11, False),
]


def write_study(folder: Path, situations: int, dimensions: int, raters: int, points: int, long: bool) -> None:
    """Predictions that are the truth, which is the slowest case for an estimated var_mae."""
    import numpy as np
    import pandas as pd

    random, names = np.random.default_rng(0), [f"d{i}" for i in range(dimensions)]
    truth = random.dirichlet([1] * points, (situations, dimensions))
    ratings = (random.random((situations, raters, dimensions, 1)) > truth.cumsum(2)[:, None, :, :-1]).sum(3) + 1
    ids, rater = np.divmod(np.arange(situations * raters), raters)
    table = pd.DataFrame({"id": ids, "rater": rater, "text": [f"Something happened, number {i}. " * 4 for i in ids]})
    table[names] = ratings.reshape(-1, dimensions)
    (table.melt(["id", "rater", "text"]) if long else table).to_csv(folder / "ratings.csv", index=False)
    cells = pd.MultiIndex.from_product([range(situations), names], names=["item_id", "dimension"])
    columns = [f"p{k + 1}" for k in range(points)]
    pd.DataFrame(truth.reshape(-1, points), cells, columns).to_csv(folder / "predictions.csv", float_format="%.6f")
    (folder / "study.yaml").write_text(
        "task: study\nclass: !function cogbench.harness.AppraisalTask\nratings: {file: ratings.csv}\n"
        f"columns: {{id: id, text: text, rater: rater{', dimension: variable, rating: value' * long}}}\n"
        f"scale: {{min: 1, max: {points}}}\ndimensions: {names}\n"
    )


def pairrank_seconds(cells: int = 25_200) -> float:
    import numpy as np

    from cogbench import load_task
    from cogbench.methods import METHODS

    random, spec = np.random.default_rng(0), load_task("cogapp_sample").spec
    utilities = 3 * random.normal(size=(cells, 1, 5)) + random.gumbel(size=(cells, 30, 5))
    rankings = utilities.argsort(axis=2).tolist()
    start = time.perf_counter()
    METHODS["pairrank"](spec, spec.generation_kwargs).combine(rankings)
    return time.perf_counter() - start


def main() -> None:
    print("| situations x dimensions | raters | points | a row per | ratings | seconds | peak MB |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for study in STUDIES:
        situations, dimensions, raters, points, long = study
        with TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts at its parent's.
            with get_context("spawn").Pool(1) as pool:
                pool.apply(write_study, (Path(folder), *study))
            command = [Path(sys.executable).with_name("cogbench"), "score", "study.yaml", "predictions.csv"]
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
            seconds = time.perf_counter() - start
        if status:
            sys.exit("cogbench score failed")
        print(
            f"| {situations:,} x {dimensions} | {raters} | {points} | {'rating' if long else 'rater'} | "
            f"{situations * dimensions * raters:,} | {seconds:.1f} | {usage.ru_maxrss / 1024:.0f} |"
        )
    print(f"\nPair-Rank, 25,200 cells of 30 rankings: {pairrank_seconds():.1f} s")


if __name__ == "__main__":
    main()
