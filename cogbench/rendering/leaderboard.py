"""The leaderboard, as a page and as a part of the README."""

import re
from itertools import groupby

from cogbench.publishing.bundles import board_of
from cogbench.publishing.row_names import ScoreRow
from cogbench.rendering.html import render
from cogbench.rendering.score_table import READING_THE_SCORES, score_table

_IN_README = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)


def page(rows: list[ScoreRow]) -> str:
    tables = [score_table(board, board, own) for board, own in _boards(rows).items()]
    return render("leaderboard.html", tables=tables, text=READING_THE_SCORES)


def with_tables(readme: str, rows: list[ScoreRow]) -> str:
    """Between its two marks: the first board, and the other measured ones folded."""
    metrics = ("cramer", "skill", "f1_micro", "wasserstein", "wasserstein_tuned")
    parts = [
        f"<details{'' if number else ' open'}><summary>{board}</summary>\n\n"
        f"{score_table(board, board, [row | {'source': None} for row in own], metrics).markdown()}\n</details>\n"
        for number, (board, own) in enumerate(_boards(rows).items())
        if any(row["measured"] for row in own)
    ]
    return _IN_README.sub(lambda _: "".join(parts), readme)


def _boards(rows: list[ScoreRow]) -> dict[str, list[ScoreRow]]:
    return {board: list(own) for board, own in groupby(rows, lambda row: board_of(row["task"]))}
