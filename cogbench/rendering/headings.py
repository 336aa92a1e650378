"""A column's heading in print, where a reader should not meet `mean_mae_tuned`."""

import re
from typing import NamedTuple

from cogbench.scoring.hard_labels import MAIN_LABEL_METRIC
from cogbench.scoring.metrics import metric_of

_METRIC_WORDS = {"cramer": "Cramér", "mae": "MAE", "var": "variance", "tuned": "(tuned)", "raters": "(raters)"}


class Heading(NamedTuple):
    """`higher_is_better` is None for a column that is no score. Neighbours with the same `above` share that heading.

    A column that is `lopsided` shows both ends of each interval, in place of a ±.
    """

    title: str
    higher_is_better: bool | None = None
    above: str = ""
    lopsided: bool = False


def plain_heading(name: str) -> Heading:
    return Heading("ID" if name == "id" else _sentence(name.split("_")))


def metric_heading(key: str) -> Heading | None:
    """For a key such as `cramer`, `cramer_1to7` or `f1_micro`. None if it names no metric."""
    if key == MAIN_LABEL_METRIC:
        return Heading("Micro F1", higher_is_better=True)
    if not (metric := metric_of(key)):
        return None
    title = _sentence([_METRIC_WORDS.get(word, word) for word in metric.name.split("_")])
    if part := key.removeprefix(metric.name).replace("_", " ").strip():
        title += " ({})".format(re.sub(r"(?<=\d)to(?=-?\d)", " to ", part))
    return Heading(title, metric.higher_is_better, lopsided=metric.reciprocal)


def _sentence(words: list[str]) -> str:
    text = " ".join(words).strip()
    return text[:1].upper() + text[1:]
