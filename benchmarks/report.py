"""The time, peak memory and size of `cogbench report` with three systems, start-up included."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import RESULTS, apart, timed, write_study

ENVENT_RUNS = ("SmolLM2-135M-Instruct", "one_pass", "builtin")


def row(label: str, arguments: str, folder: Path) -> str:
    figures = timed(f"cogbench report {arguments}", folder)
    return f"| {label} | {figures} | {(folder / 'report.html').stat().st_size / 1e6:.1f} |"


def table(situations: int = 12_000) -> list[str]:
    lines = ["| study | seconds | peak MB | page, MB |", "|---|--:|--:|--:|"]
    with TemporaryDirectory() as name:
        folder = Path(name)
        envent = "cogapp_envent " + " ".join(f"{RESULTS}/cogapp_envent/{run}.parquet" for run in ENVENT_RUNS)
        lines.append(row("EnVent", envent, folder))
        lines.append(row("EnVent, with `--no-texts`", f"{envent} --no-texts", folder))
        apart(write_study, folder, situations, 21, 5, 5, False)
        for copy in ("second.csv", "third.csv"):
            shutil.copy(folder / "predictions.csv", folder / copy)
        generated = "study.yaml predictions.csv second.csv third.csv"
        lines.append(row(f"generated, {situations:,} situations, from CSVs", generated, folder))
    return lines
