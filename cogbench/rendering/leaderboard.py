"""The leaderboard in its three forms: a page, a Markdown file, and a short table in the README."""

import re
from itertools import groupby

from cogbench.publishing.bundles import MAIN_BOARD
from cogbench.publishing.ranking import by_board
from cogbench.publishing.row_names import ScoreRow
from cogbench.rendering.board_texts import TRACKS
from cogbench.rendering.boards import Board
from cogbench.rendering.glossary import meanings, meanings_in
from cogbench.rendering.html import render
from cogbench.rendering.score_table import score_table
from cogbench.rendering.task_titles import task_titles
from cogbench.scoring.hard_labels import MAIN_LABEL_METRIC
from cogbench.scoring.metrics import HEADLINE, METRICS

GENERATED = "<!-- Written by `cogbench leaderboard`. Do not edit. -->"
_IN_README = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)
_HIGHER = ", ".join(name for name, metric in METRICS.items() if metric.higher_is_better)
_READING_THE_SCORES = (
    "Rank by cramer or, for unordered options, by brier. For both, 0 is perfect. skill is 0 for ignoring the text "
    "and 1 for perfect, and is the one to rank by if a task has several scales. Lower is better, except "
    f"for {_HIGHER} and {MAIN_LABEL_METRIC}. ± gives a 95% interval, which counts the situations and, where a task "
    "names them, the raters. With few raters it is wide. To test two systems, use cogbench compare. "
    "Reported rows are a paper's figures, in the columns that they are comparable with: an LLM at its best temperature "
    "stands under the tuned ones. Calibrated systems have learnt from the readers' ratings, so they are a track apart."
)
_TIED_WITH = (
    "The system that this one cannot be told from: the best of its track or, for a track's best, the best of the "
    "board. The test is that of cogbench compare, at p < 0.05."
)


def page(rows: list[ScoreRow], folder: str) -> str:
    """`folder` is what the folder of bundles is called in the page's commands."""
    boards = _boards(rows, folder)
    beside_charts = dict.fromkeys(metric for board in boards if board.measured for metric in board.columns)
    return render(
        "leaderboard.html",
        boards=boards,
        titles=task_titles([board.task for board in boards]),
        tracks=TRACKS,
        metrics=METRICS,
        definitions=meanings(beside_charts),
        meanings_in=meanings_in,
    )


def markdown(rows: list[ScoreRow]) -> str:
    paragraphs = [f"{GENERATED}\n# Leaderboard", _READING_THE_SCORES]
    terms: dict[str, str] = {}
    for board in _boards(rows):
        paragraphs += [f"## {board.name}", board.description]
        for table in board.tables(with_ties=True):
            paragraphs.append(table.markdown().rstrip())
            terms |= meanings_in(table)
    terms |= {"tied_with": _TIED_WITH} | {row["track"]: TRACKS[row["track"]] for row in rows}
    glossary = "".join(f"- `{name}`: {meaning}\n" for name, meaning in terms.items())
    return "\n\n".join([*paragraphs, "## Metrics and tracks", glossary])


def with_top_rows(readme: str, rows: list[ScoreRow]) -> str:
    """Fill the README between its two marks with the main board's best measured and best reported row of each track."""
    ranked = [row | {"source": None} for row in by_board(rows)[MAIN_BOARD]]
    ranked = [row for row in ranked if row["measured"] or row["track"] != "baseline"]
    best = [next(own) for _, own in groupby(ranked, lambda row: (row["track"], row["measured"]))]
    table = score_table(MAIN_BOARD, MAIN_BOARD, best, HEADLINE)
    return _IN_README.sub(lambda _: table.markdown(), readme)


def _boards(rows: list[ScoreRow], folder: str = "results") -> list[Board]:
    """Boards with more measured systems come first, after the main one."""
    boards = [Board(name, own, folder) for name, own in by_board(rows).items()]
    return sorted(boards, key=lambda board: (not board.measured, board.name != MAIN_BOARD, -len(board.measured)))
