"""The leaderboard in its three forms: a sortable page, a Markdown file, and a short table in the README."""

import re
from itertools import groupby

from cogbench.publishing.bundles import MAIN_BOARD, board_of
from cogbench.publishing.row_names import ScoreRow
from cogbench.rendering.html import render
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.score_table import READING_THE_SCORES, score_table
from cogbench.scoring.metrics import HEADLINE

GENERATED = "<!-- Written by `cogbench leaderboard`. Do not edit. -->"
_IN_README = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)


def page(rows: list[ScoreRow]) -> str:
    return render("leaderboard.html", tables=_tables(rows), text=READING_THE_SCORES)


def markdown(rows: list[ScoreRow]) -> str:
    tables = "".join(f"\n## {table.title}\n\n{table.markdown()}" for table in _tables(rows))
    return f"{GENERATED}\n# Leaderboard\n\n{READING_THE_SCORES}\n{tables}"


def with_top_rows(readme: str, rows: list[ScoreRow]) -> str:
    """Fill the README between its two marks with the main board's best measured and best reported row of each track."""
    ranked = [row | {"source": None} for row in rows if board_of(row["task"]) == MAIN_BOARD]
    ranked = [row for row in ranked if row["measured"] or row["track"] != "baseline"]
    best = [next(own) for _, own in groupby(ranked, lambda row: (row["track"], row["measured"]))]
    table = score_table(MAIN_BOARD, MAIN_BOARD, best, HEADLINE)
    return _IN_README.sub(lambda _: table.markdown(), readme)


def _tables(rows: list[ScoreRow]) -> list[ResultTable]:
    return [score_table(board, board, list(own)) for board, own in groupby(rows, lambda row: board_of(row["task"]))]
