"""Time and peak memory of each command as users call it, start-up included, at the usual size and ten times that."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

RESULTS = Path(__file__).parent.parent / "results"
LM_EVAL = "lm_eval --tasks study.yaml --device cpu --output_path out"
ANY_SIZE = [
    "cogbench --help",
    "cogbench tasks",
    f"{LM_EVAL} --model hf --model_args pretrained=lm --limit 1",
    f"cogbench publish {RESULTS}/cogapp_envent/one_pass.parquet",
    f"cogbench leaderboard --json --results {RESULTS}",
]
BY_SIZE = [
    f"{LM_EVAL} --model hf --model_args pretrained=lm",
    "cogbench validate study.yaml",
    "cogbench prompts study.yaml --json",
    "cogbench score study.yaml predictions.csv",
    "cogbench compare study.yaml predictions.csv prior",
    "cogbench calibrate study.yaml predictions.csv --output calibrated.parquet",
    "cogbench report study.yaml predictions.csv",
    "cogbench agreement study.yaml",
    "cogbench autolabel texts.csv",
    "cogbench train one_pass --task study.yaml --set encoder=encoder --set epochs=1 --set 'data={task: none}'",
    "cogbench predict one_pass texts.csv",
    f"{LM_EVAL} --model cogbench-encoder --model_args pretrained=one_pass",
    "cogbench crossval isear --max-folds 1 --set corpus=texts.csv --set encoder=encoder --set epochs=1",
]
# (situations, dimensions, raters, scale points, one row per rating)
SHAPES = [(12_000, 21, 5, 5, True), (200, 38, 10, 11, False), (100, 10, 100, 11, False), (1_000, 10, 100, 11, False)]


def write_study(folder: Path, situations: int, dimensions: int, raters: int, points: int, long: bool) -> None:
    """Texts and statements as long as EnVent's. The predictions are the truth: the slowest case for var_mae."""
    import numpy as np
    import pandas as pd

    from cogbench.spec.yaml_files import known_statements

    random, statements = np.random.default_rng(0), list(known_statements().values())
    names = [*known_statements(), *(f"d{i}" for i in range(dimensions))][:dimensions]
    truth = random.dirichlet([1] * points, (situations, dimensions))
    ratings = (random.random((situations, raters, dimensions, 1)) > truth.cumsum(2)[:, None, :, :-1]).sum(3) + 1
    words = " ".join(statements).split()
    texts = pd.DataFrame({"text": [" ".join(random.choice(words, 3 + random.geometric(1 / 18))) for _ in truth]})
    texts["emotion"] = random.choice(["anger", "fear", "joy", "shame"], situations)
    texts.to_csv(folder / "texts.csv", index_label="id")
    ids = np.arange(situations).repeat(raters)
    table = pd.DataFrame({"id": ids, "rater": np.arange(len(ids)), "text": texts["text"].to_numpy()[ids]})
    profile = {
        "ethnicity": random.choice(list("ABCDEFG"), len(ids)),
        "calm": random.integers(7, size=len(ids)),
        "anxious": 3,
    }
    table = table.assign(**profile, **dict(zip(names, ratings.reshape(-1, dimensions).T, strict=True)))
    (table.melt(["id", "rater", "text", *profile]) if long else table).to_csv(folder / "ratings.csv", index=False)
    cells = pd.MultiIndex.from_product([range(situations), names], names=["item_id", "dimension"])
    columns = [f"p{k + 1}" for k in range(points)]
    pd.DataFrame(truth.reshape(-1, points), cells, columns).to_csv(folder / "predictions.csv", float_format="%.6f")
    layout = ", dimension: variable, rating: value" * long
    (folder / "study.yaml").write_text(
        "task: study\nclass: !function cogbench.harness.AppraisalTask\nratings: {file: ratings.csv}\n"
        f"columns: {{id: id, text: text, rater: rater, profile: {[*profile]}{layout}}}\n"
        f"scale: {{min: 1, max: {points}}}\ndimensions: {names}\n"
    )


def write_models(folder: Path) -> None:
    from random_models import save_tiny_models

    save_tiny_models(folder)


def apart(work: Callable[..., None], *arguments: Any) -> None:
    """In a process of its own, since a child's peak memory starts at its parent's."""
    process = get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()


def timed(command: str, folder: Path) -> str:
    program, *arguments = shlex.split(command)
    with (folder / "log").open("w") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [Path(sys.executable).with_name(program), *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{(folder / 'log').read_text()[-2000:]}")
    figures = f"{time.perf_counter() - start:.2f} | {usage.ru_maxrss / 1024:,.0f}"
    print(command, figures, file=sys.stderr)
    return figures


def label(command: str) -> str:
    words = command.split()
    return f"`{' '.join(words[:2] if words[0] == 'cogbench' else [words[0], *words[7:9], *words[11:]])}`"


def table(sizes: tuple[int, int] = (1_200, 12_000)) -> list[str]:
    figures: dict[str, list[str]] = {}
    for situations in sizes:
        with TemporaryDirectory() as name:
            apart(write_study, folder := Path(name), situations, 21, 5, 5, False)
            apart(write_models, folder)
            for command in [*ANY_SIZE * (situations == sizes[0]), *BY_SIZE]:
                figures.setdefault(command, []).append(timed(command, folder))
    return [
        f"| command | {sizes[0]:,} situations, s | peak MB | {sizes[1]:,} situations, s | peak MB |",
        "|---|--:|--:|--:|--:|",
        *(f"| {label(command)} | {' | '.join([*own, ' | '][:2])} |" for command, own in figures.items()),
    ]


def shapes_table() -> list[str]:
    lines = ["| situations x dimensions | raters | points | a row per | seconds | peak MB |\n|---|--:|--:|---|--:|--:|"]
    for shape in SHAPES:
        situations, dimensions, raters, points, long = shape
        with TemporaryDirectory() as name:
            apart(write_study, Path(name), *shape)
            figures = timed("cogbench score study.yaml predictions.csv", Path(name))
        lines.append(
            f"| {situations:,} x {dimensions} | {raters} | {points} | {'rating' if long else 'rater'} | {figures} |"
        )
    return lines
