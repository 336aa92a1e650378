"""The leaderboard's rows: measured bundles, and the figures that the papers report."""

from pathlib import Path
from typing import Any, get_args

import pandas as pd

from cogbench.publishing.bundles import Bundle, board_of, bundle_paths
from cogbench.publishing.records import Track
from cogbench.scoring.summary import HIGHER_IS_BETTER

Row = dict[str, Any]

_NO_FIGURES = {name + suffix: None for name in HIGHER_IS_BETTER for suffix in ("", "_stderr")}


def reported() -> list[Row]:
    """A figure stands in the column that it is comparable with: an LLM's best temperature under `_tuned`."""
    table = pd.read_csv(Path(__file__).with_name("reported.csv"))
    stated: list[Any] = [row.dropna().to_dict() for _, row in table.iterrows()]
    return [_row(row["system"], row["task"], row["track"], row["method"], measured=False) | row for row in stated]


def leaderboard(folder: Path) -> list[Row]:
    """By board and track. Within those by `cramer`, which the papers do not report, so their rows come last."""
    measured = [
        _row(one.system, one.task, one.track, one.method, measured=True) | one.scores
        for one in map(Bundle.read, bundle_paths(folder))
    ]

    def place(row: Row) -> tuple[Any, ...]:
        board, known = board_of(row["task"]), row["cramer"] is not None
        figure = row["cramer"] if known else row["wasserstein"] or row["wasserstein_tuned"] or 0
        return board != "cogapp_envent", board, get_args(Track).index(row["track"]), not known, figure

    return sorted(measured + reported(), key=place)


def _row(system: str, task: str, track: str, method: str, *, measured: bool) -> Row:
    return {"system": system, "task": task, "track": track, "method": method, "measured": measured, **_NO_FIGURES}
