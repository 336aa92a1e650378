"""A board as its page shows it: its corpus, and each track's systems with their bars and marks."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

from cogbench.publishing.bundles import builtin_task
from cogbench.publishing.ranking import ranked_tracks, ranking_metric
from cogbench.publishing.row_names import ScoreRow
from cogbench.rendering.board_texts import CORPORA
from cogbench.rendering.interval_chart import Axis, Bar
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.score_table import score_table
from cogbench.scoring.hard_labels import MAIN_LABEL_METRIC
from cogbench.scoring.metrics import METRICS, paper
from cogbench.scoring.scores import Scores
from cogbench.text_tables import figure, p_value

_WORTH = "worth_raters"
_IN_THE_PAPERS = (*(metric.name for metric in paper.METRICS), MAIN_LABEL_METRIC)
# With no more raters than this, they are what makes the intervals wide.
_FEW_RATERS = 5


@dataclass(frozen=True)
class Reading:
    """A score and its interval, as text."""

    metric: str
    value: str
    interval: str


@dataclass(frozen=True)
class Standing:
    """A measured system on its board. `tied` is None if it is the board's best, or was not tested."""

    row: ScoreRow
    readings: list[Reading]
    bar: Bar
    tied: bool | None
    verdict: str
    check: str


class Board:
    """The rows of one board. `folder` is what the folder of bundles is called in commands."""

    def __init__(self, name: str, rows: list[ScoreRow], folder: str) -> None:
        self.name, self._rows, self._folder = name, rows, folder
        self.task = builtin_task(name)
        self.corpus = CORPORA.get(self.task.path.parent.name)
        self.measured = [row for row in rows if row["measured"]]

    @property
    def description(self) -> str:
        return " ".join(filter(None, [self.corpus and self.corpus.description, self.task.spec.description]))

    @property
    def caveat(self) -> str | None:
        if 1 < (raters := self.measured[0].get("raters") or 0) <= _FEW_RATERS:
            return f"Only {raters} people rated this corpus, so the intervals are wide and few gaps can be shown."
        return None

    def tables(self, *, with_ties: bool = False) -> list[ResultTable]:
        """The papers' metrics stand apart, beside their reported figures. One table of all would not fit a screen."""
        measured = [row | {"tied_with": _tied_with(row)} for row in self.measured] if with_ties else self.measured
        tables = []
        for name, title, rows, metrics in [
            (self.name, "All scores", measured, tuple(name for name in METRICS if name not in _IN_THE_PAPERS)),
            (f"{self.name}_papers", "The papers' metrics", self._rows, _IN_THE_PAPERS),
        ]:
            if any(row.get(metric) is not None for row in rows for metric in metrics):
                tables.append(score_table(name, f"{title} on {self.name}", rows, metrics))
        return tables

    @cached_property
    def ranked_by(self) -> str:
        return ranking_metric(self.measured[0])

    @cached_property
    def columns(self) -> list[str]:
        """The metrics beside the chart, which draws the first. An older bundle has no `worth_raters` to draw."""
        has_worth = all(row[_WORTH] is not None for row in self.measured)
        return [_WORTH, self.ranked_by, "skill"] if has_worth else [self.ranked_by, _WORTH, "skill"]

    @cached_property
    def axis(self) -> Axis:
        metric = self.columns[0]
        ends = [end for row in self.measured for end in Scores(row).interval(metric) or ()]
        return Axis.around([row[metric] for row in self.measured], [*filter(isfinite, ends)])

    @property
    def prior(self) -> float | None:
        """Where the baseline that ignores the text lies on the chart."""
        priors = [row for row in self.measured if (row["track"], row["system"]) == ("baseline", "prior")]
        return self.axis.position(priors[0][self.columns[0]]) if priors else None

    @cached_property
    def tracks(self) -> dict[str, list[Standing]]:
        """Each track's systems, from its best to its worst. The track with the best system comes first."""
        return {own[0]["track"]: [*map(self._standing, own)] for own in ranked_tracks(self._rows)}

    def _standing(self, row: ScoreRow) -> Standing:
        charted, test = self.columns[0], row["against_best"]
        bundles = [test["bundle"], row["bundle"]] if test else []
        return Standing(
            row,
            readings=[_reading(row, metric) for metric in self.columns],
            bar=self.axis.bar(row[charted], Scores(row).interval(charted)),
            tied=test and test["tied"],
            verdict=_verdict(row),
            check=self._command("compare", bundles) if test else self._command("score", [row["bundle"]]),
        )

    def _command(self, verb: str, bundles: list[str]) -> str:
        files = [f"{self._folder}/{bundle.removesuffix('.json')}.parquet" for bundle in bundles]
        return shlex.join(["cogbench", verb, self.name, *files])


def _reading(row: ScoreRow, metric: str) -> Reading:
    digits = 1 if metric == _WORTH else 3
    return Reading(metric, figure(row[metric], digits), Scores(row).interval_text(metric, digits))


def _tied_with(row: ScoreRow) -> str | None:
    test = row["against_best"]
    return test["label"] if test and test["tied"] else None


def _verdict(row: ScoreRow) -> str:
    if not (test := row["against_best"]):
        return "It has the best score on this board."
    if test["tied"] is None:
        return f"It has not been tested against {test['label']}."
    finding = "It cannot be told from" if test["tied"] else "It is worse than"
    difference = f"its {test['metric']} is {figure(test['difference'])} higher"
    return f"{finding} {test['label']}: {difference} ({p_value(test['p'])})."
