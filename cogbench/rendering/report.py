"""A report on one task: its findings, the scores, the look-up, each scale's analyses, and how the runs were made."""

from dataclasses import replace

import numpy as np
import pandas as pd
from markupsafe import Markup

from cogbench.analysis.subgroups import Subgroups
from cogbench.errors import CogbenchError, counted
from cogbench.predictions import Predictions
from cogbench.publishing import ranking
from cogbench.publishing.bundles import board_of
from cogbench.publishing.row_names import ScoreRow, remarks_on, with_settings
from cogbench.publishing.systems import provenance_of, public, track_of
from cogbench.rendering.analyses import Part, analyses
from cogbench.rendering.by_group_section import by_group_section
from cogbench.rendering.findings import TESTS, Findings, ranked
from cogbench.rendering.glossary import meanings
from cogbench.rendering.headings import Heading
from cogbench.rendering.html import render
from cogbench.rendering.look_up import look_up, shown_situations
from cogbench.rendering.option_words import part_in_words
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.run_warnings import run_warnings
from cogbench.rendering.score_table import score_table
from cogbench.rendering.sections import Section, for_each
from cogbench.scoring.baselines import BASELINES
from cogbench.scoring.caveats import what_errors_count
from cogbench.scoring.hard_labels import label_metrics
from cogbench.scoring.metrics import HEADLINE, metric_of
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.task import Task

_MAIN_METRICS = (*HEADLINE, "mean_correlation", "profile_gain")


class Report:
    """The sections of the page.

    Args:
        subgroups: adds a section on each group.
        texts: without it, no section holds a situation's text or its other fields.
        reported: keeps the papers' figures in the LaTeX tables.
    """

    def __init__(
        self,
        task: Task,
        runs: dict[str, Predictions],
        *,
        subgroups: Subgroups | None = None,
        texts: bool = True,
        reported: bool = False,
    ) -> None:
        self.task, survey = task, task.survey
        self._subgroups, self._prints_reported = subgroups, reported
        self.systems = {name: Evaluation(survey, run) for name, run in runs.items()}
        self.first, *others = self.systems.values()
        for other in others:
            if not np.array_equal(other.aligned.position, self.first.aligned.position):
                raise CogbenchError(
                    f"{self.first.aligned.predictions.source} and {other.aligned.predictions.source} cover different "
                    "situations. Report them apart, or use `cogbench compare`, which takes those they share."
                )
        self._prior = self._baseline("prior")
        self._situations = shown_situations(survey, texts=texts)
        self._parts = {name: self._part(name) for name in self.first.parts}

    def sections(self) -> list[Section]:
        sections = [self._findings(), self._scores()]
        if self._subgroups:
            sections.append(by_group_section(self.systems, self._subgroups))
        sections += [*self._hard_labels(), look_up(self.systems, self._situations)]
        for name, part in self._parts.items():
            own, words = analyses(part), part_in_words(part.survey)
            sections += [section.of_part(name, words) for section in own] if len(self.task.survey.parts) > 1 else own
        sections.append(self._provenance())
        return [*map(self._signed, sections)]

    def _signed(self, section: Section) -> Section:
        """A figure or a LaTeX table leaves the page, so it says what it is of."""
        source, caption = self.task.name, f"Task: {self.task.spec.task_alias or self.task.name}."
        if self._only:
            source += f", {self._only}"
            caption += f" The runs cover {self._only}."
        tables = [
            replace(table, caption=f"{table.caption} {caption}", prints_reported=self._prints_reported)
            for table in section.tables
        ]
        return replace(section, tables=tables).about(source)

    @property
    def _only(self) -> str:
        """What partial runs cover."""
        scores, total = self.first.scores, counted(len(self.task.survey.situations), "situation")
        return f"only {scores['situations']:,} of {total}" if scores["partial"] else ""

    def _baseline(self, name: str) -> Evaluation:
        survey = self.task.survey
        ids = survey.situations.index[np.unique(self.first.aligned.position)]
        return Evaluation(survey, self.task.baseline(name).about(ids))

    def _part(self, name: str) -> Part:
        systems = {system: whole.parts[name] for system, whole in self.systems.items()}
        return Part(systems, self._prior.parts[name], ranked(self.systems)[0], self._situations)

    def _findings(self) -> Section:
        findings = Findings(self.systems, self._prior, [*self._parts.values()])
        html = render("findings.html", paragraphs=findings.paragraphs(), footnote=TESTS)
        scores = {name: {self.task.name: system.scores} for name, system in self.systems.items()}
        warnings = run_warnings(scores, {self.task.name: self._prior.scores})
        return Section("Findings", "", warnings=warnings, terms=meanings(findings.metrics), html=Markup(html))

    def _scores(self) -> Section:
        task, rows = self.task, [self._row(name, self.systems[name]) for name in ranked(self.systems)]
        # The other baselines' cells are not kept, since they take as much memory as a system's.
        rows += [self._row(name, self._prior if name == "prior" else self._baseline(name)) for name in BASELINES]
        text = (
            f"The intervals count {what_errors_count(self.first.scores)}. The baselines ignore the text. On each "
            "dimension, uniform gives every answer the same chance, majority gives the commonest answer, and prior "
            "gives the shares of all the task's answers."
        )
        papers = [row for row in ranking.reported() if board_of(row["task"]) == board_of(task.name)]
        if self._only:
            text += f" The scores cover {self._only}{', so the published figures are left out' * bool(papers)}."
            papers = []
        if papers:
            text += " Reported rows are a paper's figures, each in the column that it can be compared with."
        if len(task.survey.parts) > 1:
            text += " A metric whose name ends in a scale, such as 1to7, covers that scale's dimensions."
        keys = dict.fromkeys(key for system in self.systems.values() for key in system.scores.metrics)
        main = tuple(key for key in keys if (metric := metric_of(key)) and metric.name in _MAIN_METRICS)
        every = score_table("scores", "Every metric", rows + papers)
        tables = [score_table("main_scores", "The main scores", rows, main), replace(every, folded=True)]
        return Section("Scores", text, tables=tables if main else [every])

    def _row(self, name: str, system: Evaluation) -> ScoreRow:
        made = system.aligned.predictions.provenance
        about = {"track": track_of(made) if made else None, "method": made.get("method"), "measured": True}
        record, spec = provenance_of(system.aligned.predictions), self.task.spec
        # The table shows every row's settings, which a name may already end in.
        bare = name.removesuffix(with_settings("", record, spec))
        return {"system": bare, **about, **remarks_on(record, spec), **system.scores}

    def _hard_labels(self) -> list[Section]:
        if not (names := [*label_metrics(self.task.survey)]):
            return []
        frame = for_each(self.systems, lambda system: _estimates(system, names), "metric").dropna(subset="value")
        text = "The scores of each system's likeliest answers, without its probabilities."
        headings = {"value": Heading("Score", higher_is_better=True)}
        table = ResultTable("labels", "Scores of the labels", frame, folded=True, headings=headings)
        return [] if frame.empty else [Section("Hard labels", text, tables=[table], terms=meanings(frame["metric"]))]

    def _provenance(self) -> Section:
        def record(system: Evaluation) -> pd.DataFrame:
            made = public(system.aligned.predictions.provenance) or {"source": "not recorded"}
            return pd.json_normalize(made).T.dropna().astype(str).set_axis(["value"], axis=1)

        table = ResultTable("provenance", "Provenance", for_each(self.systems, record, "key"), folded=True)
        return Section("How the runs were made", "Without keys or local paths.", tables=[table])


def _estimates(system: Evaluation, names: list[str]) -> pd.DataFrame:
    values = [[system.scores[name + end] for end in SUFFIXES] for name in names]
    return pd.DataFrame(values, names, [f"value{end}" for end in SUFFIXES], dtype=float)
