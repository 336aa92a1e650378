"""The table of systems' scores, which the report and the leaderboard share."""

import pandas as pd

from cogbench.publishing.row_names import ScoreRow, label
from cogbench.rendering.result_table import ResultTable
from cogbench.scoring.hard_labels import MAIN_LABEL_METRIC
from cogbench.scoring.metrics import METRICS, metric_of
from cogbench.scoring.uncertainty import SUFFIXES

_HIGHER = ", ".join(name for name, metric in METRICS.items() if metric.higher_is_better)
READING_THE_SCORES = (
    "Rank by cramer or, for unordered options, by brier. For both, 0 is perfect. skill is 0 for ignoring the text "
    "and 1 for perfect, and is the one to rank by if a task has several scales. Lower is better, except "
    f"for {_HIGHER} and {MAIN_LABEL_METRIC}. ± gives a 95% interval, which counts the situations and, where a task "
    "names them, the raters. With few raters it is wide. To test two systems, use cogbench compare. "
    "Reported rows are a paper's figures, in the columns that they are comparable with: an LLM at its best temperature "
    "stands under the tuned ones. Calibrated systems have learnt from the readers' ratings, so they are a track apart."
)


def score_table(name: str, title: str, rows: list[ScoreRow], metrics: tuple[str, ...] = ()) -> ResultTable:
    by_scale = [key for row in rows for key in row if f"{key}_stderr" in row and metric_of(key)]
    names = metrics or dict.fromkeys([*METRICS, *by_scale, MAIN_LABEL_METRIC])
    figures = [metric + end for metric in names for end in SUFFIXES]
    parts = [
        pd.DataFrame({"system": [*map(label, rows)], "track": [row.get("track") for row in rows]}),
        pd.DataFrame(rows, columns=figures, dtype=float),
        pd.DataFrame(rows, columns=["tied_with", "source"]),
    ]
    return ResultTable(name, title, pd.concat(parts, axis=1))
