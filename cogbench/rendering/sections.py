"""What a report says, section by section."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cogbench.analysis import breakdowns, groups
from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions
from cogbench.publishing.bundles import board_of
from cogbench.publishing.ranking import reported
from cogbench.publishing.row_names import remarks_on
from cogbench.publishing.systems import provenance_of, public, track_of
from cogbench.rendering import figures
from cogbench.rendering.figures import PEOPLE, Figure, Histogram
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.score_table import READING_THE_SCORES, score_table
from cogbench.scoring.baselines import BASELINES
from cogbench.scoring.caveats import caveats
from cogbench.scoring.hard_labels import label_metrics
from cogbench.scoring.metrics import HEADLINE, METRICS
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import SUFFIXES
from cogbench.task import Task


@dataclass
class Section:
    title: str
    text: str
    figures: list[Figure] = field(default_factory=list)
    tables: list[ResultTable] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def exports(self) -> dict[str, bytes]:
        items: list[Figure | ResultTable] = [*self.figures, *self.tables]
        return {f"{item.name}.{form}": data for item in items for form, data in item.exports().items()}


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
        return [
            self._scores(),
            self._moments(),
            self._dimensions(),
            self._distributions(),
            *self._groups(),
            self._modality(),
            self._temperature(),
            self._correlations(),
            self._consensus(),
            self._worst(),
            self._provenance(),
        ]

    def _each(self, analysis: Callable[[Evaluation], pd.DataFrame], index: str, **more: pd.DataFrame) -> pd.DataFrame:
        return _stacked(more | {name: analysis(system) for name, system in self.systems.items()}, index)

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
        meanings = {name: METRICS[name].meaning for name in tables[0].header if name in METRICS}
        meanings |= {name.split("_")[0]: metric.meaning for name, metric in of_labels.items()}
        frame = pd.DataFrame(meanings.items(), columns=["metric", "meaning"])
        tables.append(ResultTable("metrics", "The metrics", frame, folded=True))
        if of_labels:
            frame = self._each(lambda system: _estimates(system, list(of_labels)), "metric")
            title = "Hard labels against the majority and each annotator"
            tables.append(ResultTable("labels", title, frame, folded=True))
        return Section("Scores", READING_THE_SCORES, tables=tables, warnings=warnings)

    def _moments(self) -> Section:
        people = breakdowns.moments_by_dimension(self.first, people=True)
        frame = self._each(breakdowns.moments_by_dimension, "dimension", **{PEOPLE: people})
        labels = {"mean": "mean rating", "variance": "variance within a situation"}
        return Section(
            "Mean and variance",
            "As the paper's Figure 1: a panel's mean and variance, averaged over situations. A system's panel is as "
            "large as the people's.",
            [
                figures.dots(key, label.capitalize(), _side_by_side(frame, "dimension", key), label)
                for key, label in labels.items()
            ],
            [ResultTable("moments", "Mean and variance by dimension", frame, folded=True)],
        )

    def _dimensions(self) -> Section:
        frame = self._each(lambda system: breakdowns.scores_by(system, breakdowns.dimensions(system)), "dimension")
        distances, ranks = _side_by_side(frame, "dimension", "wasserstein"), {}
        for name, own in distances.items():
            ordered, count = own.sort_values().index, min(5, max(1, len(own) // 2))
            ends = pd.DataFrame([ordered[:count], ordered[::-1][:count]], ["best", "worst"])
            ranks[str(name)] = ends.rename(columns=lambda rank: f"rank {rank + 1}")
        return Section(
            "Best and worst dimensions",
            "As Tables 5, A6 and A7, by wasserstein. Its floor is higher where people disagree, so read cramer too.",
            [
                figures.dots(f"dimensions_{key}", f"{key} by dimension", own, f"{key}: {METRICS[key].better} is better")
                for key, own in _plotted(frame, "dimension").items()
            ],
            [
                ResultTable("best_and_worst", "The ends of each system's ranking", _stacked(ranks, "end")),
                ResultTable("dimensions", "Scores by dimension", frame, folded=True),
            ],
        )

    def _distributions(self) -> Section:
        people, drawn = breakdowns.shares_by_dimension(self.first, people=True), []
        for number, (name, system) in enumerate(self.systems.items(), 1):
            shares = breakdowns.shares_by_dimension(system)
            distances = pd.Series(system.per_cell["wasserstein"]).groupby(breakdowns.dimensions(system), observed=True)
            ranked = distances.mean().sort_values().index
            panels = [Histogram(one, people.loc[one].to_numpy(), shares.loc[one].to_numpy()) for one in ranked]
            rows = [("", panels[start : start + 3]) for start in range(0, len(panels), 3)]
            drawn.append(figures.histograms(f"distributions_{number}", name, rows, system.survey.scale.ratings))
        frame = self._each(breakdowns.shares_by_dimension, "dimension", **{PEOPLE: people})
        return Section(
            "Distributions",
            "As Figures A1 and A2: the share of each rating over all situations, from the best dimension to the worst.",
            drawn,
            [ResultTable("distributions", "Share of each rating", frame, folded=True)],
        )

    def _groups(self) -> list[Section]:
        sections = []
        for kind, members in groups.rater_groups(self.first).items():
            sizes = groups.group_sizes(self.task.survey, members)
            variances = {PEOPLE: groups.group_variances(self.first, members, people=True)}
            variances |= {name: groups.group_variances(system, members) for name, system in self.systems.items()}
            ends = np.nanquantile([*variances.values()], [0, 1])
            labels = [f"{group} ({raters:,})" for group, raters in sizes["raters"].items()]
            drawn = [
                figures.heat_map(f"{kind}_{number}", name, frame.set_axis(labels).T, "variance", ends)
                for number, (name, frame) in enumerate(variances.items())
            ]
            frame = _stacked({name: pd.concat([sizes, own], axis=1) for name, own in variances.items()}, kind)
            text = (
                f"As {'Figures 2 and 3' if kind == 'ethnicity' else 'Figure A3'}: the variance of all of a group's "
                "ratings, and of a system's in the same raters' places. It includes the differences between "
                "situations, and groups rated different ones. Only a profile task tells a system who is rating. The "
                f"number of raters is in brackets, and groups of fewer than {groups.FEWEST_RATERS} are pooled."
            )
            table = ResultTable(kind, f"Group sizes and variances by {kind}", frame, folded=True)
            sections.append(Section(f"Variance by {kind}", text, drawn, [table]))
        return sections or [Section("Variance by group", "This task has no raters' ethnicity or traits.")]

    def _modality(self) -> Section:
        frame = breakdowns.modality(self.task.survey).reset_index(names="dimension")
        return Section(
            "Modality",
            "As Table A3, over the whole task: situations by how many ratings at least two people chose. With none, a "
            "cell is flat. A cell with one rater is not counted. The rule suits small panels only.",
            tables=[ResultTable("modality", "Modes of the people's ratings", frame)],
        )

    def _temperature(self) -> Section:
        curves = {
            name: breakdowns.temperature_curve(system)
            for name, system in self.systems.items()
            if system.aligned.predictions.temperature is not None
        }
        text = "As Table A5. Only an exact run, an encoder or a CSV can be given another temperature afterwards."
        if not curves:
            return Section("Temperature", text)
        frame = _stacked(curves, "temperature")
        drawn = [
            figures.curves(f"temperature_{key}", f"{key} by temperature", values, "temperature", key)
            for key, values in _plotted(frame, "temperature").items()
        ]
        table = ResultTable("temperature", "Scores by temperature", frame, folded=True)
        return Section("Temperature", text, drawn, [table])

    def _correlations(self) -> Section:
        return Section(
            "Correlations between metrics",
            "As Table A9: Pearson's r. The paper does not say whether its points are dimensions or cells.",
            tables=[ResultTable("correlations", "Correlations", self._each(breakdowns.metric_correlations, "metrics"))],
        )

    def _consensus(self) -> Section:
        title, kinds = "Where people agree and split", breakdowns.consensus(self.first)
        if kinds.isna().all():
            return Section(title, "No cell has two raters.")
        frames = {name: breakdowns.scores_by(one, kinds) for name, one in self.systems.items()}
        frames["prior"] = breakdowns.scores_by(self.baselines["prior"], kinds)
        return Section(
            title,
            "People agree where their standard deviation is at most a quarter of the largest possible, and split "
            "from half of it. Cells are sorted by the very ratings that they are scored on, so compare systems within "
            "a kind of cell, and not the kinds with each other.",
            tables=[ResultTable("consensus", "Scores by kind of cell", _stacked(frames, "people"))],
        )

    def _worst(self) -> Section:
        survey, drawn, listed = self.task.survey, [], []
        for number, (name, system) in enumerate(self.systems.items(), 1):
            aligned, rows = system.aligned, []
            people, shares = breakdowns.human_shares(system), system.cells.pooled_probabilities()
            for distance, cells in breakdowns.worst_situations(system, 5, 3):
                situation = survey.situations.iloc[aligned.position[cells[0]]]
                panels = [Histogram(survey.dimension_names[aligned.dimension[i]], people[i], shares[i]) for i in cells]
                rows.append((f"{situation.name}: {situation['text']}", panels))
                listed.append((name, situation.name, distance, situation["text"]))
            drawn.append(figures.histograms(f"worst_{number}", name, rows, survey.scale.ratings))
        frame = pd.DataFrame(listed, columns=["system", "id", "wasserstein", "text"])
        return Section(
            "Worst situations",
            "The situations with the highest mean wasserstein, each with its worst dimensions.",
            drawn,
            [ResultTable("worst", "Their whole texts", frame, folded=True)],
        )

    def _provenance(self) -> Section:
        def record(system: Evaluation) -> pd.DataFrame:
            made = public(system.aligned.predictions.provenance) or {"source": "a table, which does not say"}
            return pd.json_normalize(made).T.dropna().astype(str).set_axis(["value"], axis=1)

        table = ResultTable("provenance", "Provenance", self._each(record, "key"), folded=True)
        return Section("How the runs were made", "Without keys or local paths.", tables=[table])


def _stacked(frames: dict[str, pd.DataFrame], index: str) -> pd.DataFrame:
    return pd.concat(frames, names=["system", index]).reset_index(allow_duplicates=True)


def _side_by_side(frame: pd.DataFrame, index: str, column: str) -> pd.DataFrame:
    return pd.DataFrame({name: own.set_index(index)[column] for name, own in frame.groupby("system", sort=False)})


def _plotted(frame: pd.DataFrame, index: str) -> dict[str, pd.DataFrame]:
    """The metrics that get a figure, each with a column per system."""
    names = [name for name in frame.dropna(axis=1, how="all").columns if name in HEADLINE]
    return {name: _side_by_side(frame, index, name) for name in names if METRICS[name].is_cell_mean}


def _estimates(system: Evaluation, names: list[str]) -> pd.DataFrame:
    values = [[system.scores[name + end] for end in SUFFIXES] for name in names]
    return pd.DataFrame(values, names, [f"value{end}" for end in SUFFIXES], dtype=float)
