"""The leaderboard, as a page and as a part of the README."""

import re
from itertools import chain, groupby

import pandas as pd

from cogbench.publishing.bundles import board_of
from cogbench.publishing.ranking import Row
from cogbench.report.html import render
from cogbench.report.tables import Table
from cogbench.scoring.cell_scores import PANEL_METRICS
from cogbench.scoring.summary import TUNED_METRICS

READING_THE_SCORES = (
    "Rank by cramer, where 0 is perfect. skill is 0 for ignoring the text and 1 for perfect. Lower is better, except "
    "for skill, f1_micro, profile_gain and valid_rate. ± gives a 95% interval, clustered by situation. "
    "Reported rows are a paper's figures, in the columns that they are comparable with: an LLM at its best temperature "
    "stands under the tuned ones. Calibrated systems have learnt from the readers' ratings, so they are a track apart."
)
_METRICS = (
    "cramer",
    "skill",
    "f1_micro",
    *chain(*zip(PANEL_METRICS, TUNED_METRICS, strict=True)),
    "profile_gain",
    "valid_rate",
)
_IN_README = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)


def score_table(name: str, title: str, rows: list[Row], metrics: tuple[str, ...] = _METRICS) -> Table:
    frame = pd.DataFrame(rows)
    frame = frame.reindex(
        columns=["system", "track", *(one + suffix for one in metrics for suffix in ("", "_stderr")), "source"]
    )
    frame = frame.astype(dict.fromkeys(frame.columns[2:-1], float)).assign(system=[*map(_label, rows)])
    for metric in metrics:
        situations = pd.Series([row.get("situations") for row in rows], dtype=float)
        frame[f"{metric}_situations"] = situations.where(frame[f"{metric}_stderr"].notna())
    return Table(name, title, frame)


def page(rows: list[Row]) -> str:
    tables = [score_table(board, board, own) for board, own in _boards(rows).items()]
    return render("leaderboard.html", tables=tables, text=READING_THE_SCORES)


def with_tables(readme: str, rows: list[Row]) -> str:
    """Between its two marks: the first board, and the other measured ones folded."""
    metrics = ("cramer", "skill", "f1_micro", "wasserstein", "wasserstein_tuned")
    parts = [
        f"<details{'' if number else ' open'}><summary>{board}</summary>\n\n"
        f"{score_table(board, board, [row | {'source': None} for row in own], metrics).markdown()}\n</details>\n"
        for number, (board, own) in enumerate(_boards(rows).items())
        if any(row["measured"] for row in own)
    ]
    return _IN_README.sub(lambda _: "".join(parts), readme)


def _label(row: Row) -> str:
    notes = {
        row["method"]: row["method"] not in (None, "exact", "encoder", "baseline"),
        f"{row.get('failed_cells')} failed cells": row.get("failed_cells"),
        "reported": not row["measured"],
    }
    said = ", ".join(note for note in notes if notes[note])
    return f"{row['system']} ({said})" if said else str(row["system"])


def _boards(rows: list[Row]) -> dict[str, list[Row]]:
    return {board: list(own) for board, own in groupby(rows, lambda row: board_of(row["task"]))}
