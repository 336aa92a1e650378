"""The table of systems' scores, which the report and the leaderboard share."""

from itertools import chain

import pandas as pd

from cogbench.publishing.labels import Row, label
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


def score_table(name: str, title: str, rows: list[Row], metrics: tuple[str, ...] = _METRICS) -> Table:
    frame = pd.DataFrame(rows)
    frame = frame.reindex(
        columns=["system", "track", *(one + suffix for one in metrics for suffix in ("", "_stderr")), "source"]
    )
    frame = frame.astype(dict.fromkeys(frame.columns[2:-1], float)).assign(system=[*map(label, rows)])
    for metric in metrics:
        situations = pd.Series([row.get("situations") for row in rows], dtype=float)
        frame[f"{metric}_situations"] = situations.where(frame[f"{metric}_stderr"].notna())
    return Table(name, title, frame)
