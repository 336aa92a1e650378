"""What the names in a report's figures and tables mean."""

from collections.abc import Iterable

from cogbench.rendering.result_table import ResultTable
from cogbench.scoring.hard_labels import KAPPA, MEASURES
from cogbench.scoring.metrics import metric_of

_BELOW_ZERO = "The noise of a small panel is subtracted, so it can fall below 0 by chance. Read that as 0."
_NOTES = {"cramer": f"A CDF is the share of ratings at or below each point. {_BELOW_ZERO}", "brier": _BELOW_ZERO}
_LABELS = "A system's label is its likeliest answer."
_AVERAGES = "micro pools the dimensions' cells, and macro averages their scores."


def meanings(names: Iterable[str]) -> dict[str, str]:
    """Define the metrics among these names. Keys such as `cramer_1to7` and `f1_micro` come under their metric."""
    found = {}
    for name in names:
        family = name.partition("_")[0]
        if metric := metric_of(name):
            sentences = [metric.meaning, f"{metric.better.capitalize()} is better.", _NOTES.get(metric.name)]
            found[metric.name] = " ".join(filter(None, sentences))
        elif family == "f1":
            found |= {key: f"{one.meaning} Higher is better." for key, one in MEASURES.items()}
            found["f1"] += f" {_LABELS} {_AVERAGES}"
        elif family == "kappa":
            found["kappa"] = f"{KAPPA.meaning} Higher is better. {_LABELS}"
    return found


def meanings_in(table: ResultTable) -> dict[str, str]:
    """Define a table's metrics. They are known by their errors, since a user's column may have a metric's name."""
    return meanings(name for name in table.header if f"{name}_stderr" in table.frame)
