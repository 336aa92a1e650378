"""The table of systems' scores, which the report and the leaderboard share."""

import pandas as pd

from cogbench.publishing.row_names import ScoreRow, label
from cogbench.rendering.result_table import ResultTable
from cogbench.scoring.hard_labels import MAIN_LABEL_METRIC
from cogbench.scoring.metrics import METRICS, metric_of
from cogbench.scoring.uncertainty import SUFFIXES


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
