"""A report: the scores, the analyses of each scale, and how the runs were made."""

import numpy as np
import pandas as pd

from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.publishing.bundles import board_of
from cogbench.publishing.ranking import reported
from cogbench.publishing.row_names import remarks_on
from cogbench.publishing.systems import provenance_of, public, track_of
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.score_table import READING_THE_SCORES, score_table
from cogbench.rendering.sections import Analyses, Section, for_each
from cogbench.scoring.baselines import BASELINES
from cogbench.scoring.caveats import caveats
from cogbench.scoring.hard_labels import label_metrics
from cogbench.scoring.metrics import metric_of
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.task import Task


class Report:
    def __init__(self, task: Task, runs: dict[str, Predictions]) -> None:
        self.task, survey = task, task.survey
        self.systems = {name: Evaluation(survey, run) for name, run in runs.items()}
        self.first, *others = self.systems.values()
        for other in others:
            if not np.array_equal(other.aligned.position, self.first.aligned.position):
                raise CogbenchError(
                    f"{self.first.aligned.predictions.source} and {other.aligned.predictions.source} cover different "
                    "situations. Report them apart, or use `cogbench compare`, which takes those they share."
                )
        ids = survey.situations.index[np.unique(self.first.aligned.position)]
        self.baselines = {name: Evaluation(survey, task.baseline(name).about(ids)) for name in BASELINES}

    def sections(self) -> list[Section]:
        analyses = []
        for part in self.first.parts:
            systems = {name: system.parts[part] for name, system in self.systems.items()}
            own = Analyses(systems, self.baselines["prior"].parts[part]).sections()
            analyses += [section.of_part(part) for section in own] if len(self.task.survey.parts) > 1 else own
        return [self._scores(), *analyses, self._provenance()]

    def _scores(self) -> Section:
        task, rows = self.task, []
        for name, system in [*self.systems.items(), *self.baselines.items()]:
            made = system.aligned.predictions.provenance
            about = {"track": track_of(made) if made else None, "method": made.get("method"), "measured": True}
            about |= remarks_on(provenance_of(system.aligned.predictions), task.spec)
            rows.append({"system": name, **about, **system.scores})
        warnings = [f"{name}: {note}" for name, system in self.systems.items() for note in caveats(system.scores)]
        if self.first.scores["partial"]:
            covered = f"{self.first.scores['situations']:,} of {len(task.survey.situations):,} situations"
            warnings.append(f"The paper's figures are left out, since these cover only {covered}.")
        else:
            rows += [row for row in reported() if board_of(row["task"]) == board_of(task.name)]
        tables = [score_table("scores", "Scores", rows)]
        of_labels = label_metrics(task.survey)
        meanings = {metric.name: metric.meaning for metric in map(metric_of, tables[0].header) if metric}
        meanings |= {name.split("_")[0]: metric.meaning for name, metric in of_labels.items()}
        frame = pd.DataFrame(meanings.items(), columns=["metric", "meaning"])
        tables.append(ResultTable("metrics", "The metrics", frame, folded=True))
        if of_labels:
            frame = for_each(self.systems, lambda system: _estimates(system, list(of_labels)), "metric")
            title = "Hard labels against the majority and each annotator"
            tables.append(ResultTable("labels", title, frame, folded=True))
        return Section("Scores", READING_THE_SCORES, tables=tables, warnings=warnings)

    def _provenance(self) -> Section:
        def record(system: Evaluation) -> pd.DataFrame:
            made = public(system.aligned.predictions.provenance) or {"source": "a table, which does not say"}
            return pd.json_normalize(made).T.dropna().astype(str).set_axis(["value"], axis=1)

        table = ResultTable("provenance", "Provenance", for_each(self.systems, record, "key"), folded=True)
        return Section("How the runs were made", "Without keys or local paths.", tables=[table])


def _estimates(system: Evaluation, names: list[str]) -> pd.DataFrame:
    values = [[system.scores[name + end] for end in SUFFIXES] for name in names]
    return pd.DataFrame(values, names, [f"value{end}" for end in SUFFIXES], dtype=float)
