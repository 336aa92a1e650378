"""`valid_rate`, which says how well a model keeps to the answer format."""

from functools import partial

import numpy as np

from cogbench.arrays import Floats
from cogbench.scoring.metrics.metric import Metric
from cogbench.scoring.panels import Panels


def _total(column: str, panels: Panels) -> Floats:
    """NaN for a baseline or a table, which has no replies."""
    aligned = panels.system.aligned
    per_row = aligned.predictions.rows.reindex(columns=[column])[column].to_numpy(float)
    return np.bincount(aligned.cell, per_row).astype(float)[panels.cell]


METRICS = [
    Metric(
        "valid_rate",
        "The share of replies that could be read or, for the exact method, the probability on valid answers.",
        partial(_total, "valid"),
        higher_is_better=True,
        divisor=partial(_total, "asked"),
        options="any",
        pooled=True,
        counts_raters=False,
    )
]
