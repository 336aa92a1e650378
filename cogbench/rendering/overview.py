"""A report on several tasks: systems by corpora, as in a paper, and each system's robustness."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
import pandas as pd

from cogbench.analysis.robustness import robustness, variant_groups
from cogbench.errors import CogbenchError, listing
from cogbench.publishing import ranking
from cogbench.publishing.lineup import Lineup, column_for
from cogbench.publishing.row_names import label
from cogbench.publishing.systems import Track
from cogbench.rendering.glossary import meanings
from cogbench.rendering.headings import Heading, metric_heading
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.robustness_section import robustness_section, sampling_warning
from cogbench.rendering.run_warnings import ByTask, run_warnings
from cogbench.rendering.sections import Section
from cogbench.rendering.task_titles import task_titles
from cogbench.scoring.baselines import BASELINES
from cogbench.scoring.hard_labels import MAIN_LABEL_METRIC
from cogbench.scoring.metrics import METRICS, metric_of, ranking_metric
from cogbench.scoring.scores import Scores
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.task import Task

# A CSV has no track.
_TRACKS = [*(track for track in get_args(Track) if track != "baseline"), None, "baseline"]
# The columns of the paper's Table 2. Nine fit across a page only under short headings.
_PAPER_COLUMNS = {"wasserstein": "Wass.", "mean_mae": "Mean MAE", "var_mae": "Var. MAE"}
_PAPER_CAPTION = (
    "Wass. is the Wasserstein distance between a system's ratings and the raters'. "
    "MAE is the mean absolute error of their mean and of their variance."
)
_TUNED_CAPTION = "Each system is at the temperature that is best on the other situations."


@dataclass
class _Row:
    """`scores` are by the task's name. A reported row has a `source`."""

    name: str
    track: str | None
    source: str | None = None
    scores: dict[str, Mapping[str, Any]] = field(default_factory=dict)


class Overview:
    """`reported` adds the papers' figures."""

    def __init__(self, lineup: Lineup, *, reported: bool) -> None:
        self._lineup, self._titles = lineup, task_titles(lineup.tasks)
        self._systems = {system.name: _Row(system.name, system.track) for system in lineup.systems}
        self._baselines = {name: _Row(name, "baseline") for name in BASELINES}
        self._priors: dict[str, Scores] = {}
        self._robustness: list[Section] = []
        for variants in variant_groups(lineup.tasks):
            self._score(variants)
        rows = [*self._systems.values(), *self._baselines.values(), *(self._reported() if reported else [])]
        self._rows = sorted(rows, key=lambda row: _TRACKS.index(row.track))

    def sections(self) -> list[Section]:
        return [self._main(), *self._robustness, *self._as_in_the_paper(), self._each_metric()]

    def _score(self, variants: list[Task]) -> None:
        """Only one system's cells are in memory at a time."""
        baselines: dict[tuple[str, ...], dict[str, Scores]] = {}
        for task in variants:
            ids = self._situations(task)
            if ids not in baselines:
                baselines[ids] = {
                    name: Evaluation(task.survey, task.baseline(name).about(ids)).scores for name in BASELINES
                }
            for name, scores in baselines[ids].items():
                self._baselines[name].scores[task.name] = scores
            self._priors[task.name] = baselines[ids]["prior"]

        first = variants[0]
        metric, found, warnings = self._ranking_metric(first), {}, []
        for system in self._lineup.systems:
            runs = {task: Evaluation(task.survey, run) for task in variants for own, run in system.runs if own is task}
            self._systems[system.name].scores |= {task.name: run.scores for task, run in runs.items()}
            if metric and len(runs) > 1:
                found[system.name] = robustness({self._titles[task.name]: run for task, run in runs.items()}, metric)
                warnings += sampling_warning(system.name, [run.aligned.predictions for run in runs.values()])
        if metric and found:
            self._robustness.append(robustness_section(first, self._titles[first.name], metric, found, warnings))

    def _situations(self, task: Task) -> tuple[str, ...]:
        """Those that the task's runs cover. A column compares systems, so they must all cover the same."""
        ids = task.survey.situations.index
        runs = [run for system in self._lineup.systems for own, run in system.runs if own is task]
        covered = [ids.isin(run.rows["item_id"]) for run in runs]
        for run, own in zip(runs, covered, strict=True):
            if not np.array_equal(own, covered[0]):
                raise CogbenchError(
                    f"{runs[0].source} and {run.source} cover different situations of {task.name}. "
                    "Report them apart, or use `cogbench compare`, which takes those they share."
                )
        return tuple(ids[covered[0]] if runs else ids)

    def _ranking_metric(self, task: Task) -> str | None:
        return ranking_metric(task.survey, self._priors[task.name])

    def _reported(self) -> list[_Row]:
        rows: dict[str, _Row] = {}
        for stated in ranking.reported():
            task = column_for(stated["task"], self._lineup.tasks)
            if task and not self._priors[task.name]["partial"]:
                name = label(stated | {"method": None if stated["method"] == task.spec.method else stated["method"]})
                row = rows.setdefault(name, _Row(name, stated["track"], stated["source"]))
                row.scores[task.name] = stated
                if stated["source"] not in str(row.source):
                    row.source = f"{row.source}; {stated['source']}"
        return list(rows.values())

    def _main(self) -> Section:
        columns = [(task, key) for task in self._lineup.tasks if (key := self._ranking_metric(task))]
        return Section(
            "Systems by corpora",
            "Each task's main score. Compare systems within a column and a track. Corpora are unlike, so there is "
            "no mean over them. To test two systems, use cogbench compare. For one task's analyses, report it alone.",
            tables=[self._table("scores", "Scores", columns)] if columns else [],
            warnings=self._warnings(),
            terms=meanings(key for _, key in columns),
        )

    def _as_in_the_paper(self) -> list[Section]:
        tables, tasks = [], [task for task in self._lineup.tasks if task.survey.is_one_scale]
        for end, caption in ("", _PAPER_CAPTION), ("_tuned", f"{_PAPER_CAPTION} {_TUNED_CAPTION}"):
            short = {name + end: title for name, title in _PAPER_COLUMNS.items()}
            title = "The metrics of Zhou et al. 2025" + ", at a tuned temperature" * bool(end)
            tables.append(self._table(f"paper{end}", title, [(t, key) for t in tasks for key in short], caption, short))
        text = (
            "As Table 2 of Zhou et al. 2025, whose language models are at a tuned temperature. These three metrics "
            "reward being too sure. Their intervals are in the next section."
        )
        tables = [table for table in tables if len(table.frame)]
        return [Section("The paper's table", text, tables=tables, terms=meanings(_PAPER_COLUMNS))] if tables else []

    def _each_metric(self) -> Section:
        columns = defaultdict(list)
        for task in self._lineup.tasks:
            measured = [row.scores[task.name] for row in self._rows if task.name in row.scores and not row.source]
            for key in dict.fromkeys(key for scores in measured for key in scores if f"{key}_stderr" in scores):
                if (metric := metric_of(key)) or key == MAIN_LABEL_METRIC:
                    columns[metric.name if metric else key].append((task, key))
        names = [name for name in [*METRICS, MAIN_LABEL_METRIC] if name in columns]
        tables = [self._table(name, _heading(name).title, columns[name], folded=True) for name in names]
        tables = [table for table in tables if len(table.frame)]
        return Section("Each metric", "", tables=tables, terms=meanings(table.name for table in tables))

    def _table(
        self,
        name: str,
        title: str,
        columns: list[tuple[Task, str]],
        caption: str = "",
        short_titles: dict[str, str] | None = None,
        *,
        folded: bool = False,
    ) -> ResultTable:
        """A column for each task and metric. A table with `short_titles` is for many columns, and has no intervals."""
        figures, headings = {}, {}
        for task, key in columns:
            above, heading = self._titles[task.name], _heading(key)
            headings[f"{above}: {key}"] = heading._replace(
                title=(short_titles or {}).get(key, heading.title), above=above
            )
            for end in [""] if short_titles else SUFFIXES:
                figures[f"{above}: {key}{end}"] = [row.scores.get(task.name, {}).get(key + end) for row in self._rows]
        about = pd.DataFrame(
            [(row.name, row.track, row.source) for row in self._rows], columns=["system", "track", "source"]
        )
        values = pd.DataFrame(figures, about.index, dtype=float).dropna(how="all")
        frame = about[["system", "track"]].join(values, how="inner").join(about["source"])
        caption = " ".join([caption, *self._coverage()]).strip()
        return ResultTable(name, title, frame, folded, headings=headings, caption=caption, prints_reported=True)

    def _coverage(self) -> list[str]:
        partial = defaultdict(list)
        for task in self._lineup.tasks:
            if (prior := self._priors[task.name])["partial"]:
                partial[f"{prior['situations']:,} of {len(task.survey.situations):,}"].append(self._titles[task.name])
        return [f"Only {share} situations: {listing(titles, 30)}." for share, titles in partial.items()]

    def _warnings(self) -> list[str]:
        notes = [*self._lineup.notes]
        if unranked := [self._titles[task.name] for task in self._lineup.tasks if not self._ranking_metric(task)]:
            notes.append(f"No one score covers the ratings of {listing(unranked, 30)}. See the tables of each metric.")
        systems = {name: self._by_title(row.scores) for name, row in self._systems.items()}
        return notes + run_warnings(systems, self._by_title(self._priors))

    def _by_title(self, scores: ByTask) -> ByTask:
        return {self._titles[task]: own for task, own in scores.items()}


def _heading(key: str) -> Heading:
    return metric_heading(key) or Heading(key)
