"""The analyses of a report, section by section."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from markupsafe import Markup

from cogbench.analysis import breakdowns, groups
from cogbench.arrays import Floats
from cogbench.rendering import figures
from cogbench.rendering.figures import PEOPLE, Figure, Histogram
from cogbench.rendering.glossary import meanings_in
from cogbench.rendering.result_table import ResultTable
from cogbench.scoring.metrics import HEADLINE, METRICS
from cogbench.scoring.summary import Evaluation


@dataclass
class Section:
    """A heading on the page, and what stands under it.

    Attributes:
        terms: the meanings of names in the figures. A table's metrics are defined under it without being listed here.
        html: anything else to show, after the text.
    """

    title: str
    text: str
    figures: list[Figure] = field(default_factory=list)
    tables: list[ResultTable] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
    html: Markup = field(default_factory=Markup)

    def terms_of(self, table: ResultTable) -> dict[str, str]:
        """The meanings that this table needs, besides the section's `terms`."""
        return {name: meaning for name, meaning in meanings_in(table).items() if name not in self.terms}

    def of_part(self, part: str) -> Self:
        """With the part's name in its title, and in the names of its files."""
        drawn = [replace(one, name=f"{one.name}_{part}") for one in self.figures]
        tables = [replace(one, name=f"{one.name}_{part}") for one in self.tables]
        return replace(self, title=f"{part}: {self.title}", figures=drawn, tables=tables)

    def exports(self) -> dict[str, bytes]:
        items: list[Figure | ResultTable] = [*self.figures, *self.tables]
        return {f"{item.name}.{form}": data for item in items for form, data in item.exports().items()}


class Analyses:
    """The sections about dimensions that have the same options."""

    def __init__(self, systems: dict[str, Evaluation], prior: Evaluation) -> None:
        self.systems, self._prior, self.first = systems, prior, next(iter(systems.values()))
        self.survey, self._distance = prior.survey, breakdowns.distance_metric(prior.survey)

    def sections(self) -> list[Section]:
        if not self.survey.is_ordered:
            if self.first.scores["brier"] is None:
                return [self._shares()]
            sections = (self._dimensions, self._shares, self._modality, self._temperature, self._consensus)
            return [*(section() for section in sections), self._worst_choices()]
        return [
            self._moments(),
            self._dimensions(),
            self._distributions(),
            *self._groups(),
            self._modality(),
            self._temperature(),
            self._correlations(),
            self._consensus(),
            self._worst(),
        ]

    def _moments(self) -> Section:
        people = breakdowns.moments_by_dimension(self.first, people=True)
        frame = for_each(self.systems, breakdowns.moments_by_dimension, "dimension", **{PEOPLE: people})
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
        frame = for_each(
            self.systems, lambda system: breakdowns.scores_by(system, breakdowns.dimensions(system)), "dimension"
        )
        distances, ranks = _side_by_side(frame, "dimension", self._distance), {}
        for name, own in distances.items():
            ordered, count = own.sort_values().index, min(5, max(1, len(own) // 2))
            ends = pd.DataFrame([ordered[:count], ordered[::-1][:count]], ["best", "worst"])
            ranks[str(name)] = ends.rename(columns=lambda rank: f"rank {rank + 1}")
        return Section(
            "Best and worst dimensions",
            f"As Tables 5, A6 and A7, by {self._distance}."
            + " Its floor is higher where people disagree, so read cramer too." * self.survey.is_ordered,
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
        frame = for_each(self.systems, breakdowns.shares_by_dimension, "dimension", **{PEOPLE: people})
        return Section(
            "Distributions",
            "As Figures A1 and A2: the share of each rating over all situations, from the best dimension to the worst.",
            drawn,
            [ResultTable("distributions", "Share of each rating", frame, folded=True)],
        )

    def _shares(self) -> Section:
        shares = {PEOPLE: breakdowns.shares_by_dimension(self.first, people=True)}
        shares |= {name: breakdowns.shares_by_dimension(system) for name, system in self.systems.items()}
        drawn = [
            figures.dots(
                f"distributions_{number}",
                one,
                pd.DataFrame({name: own.loc[one] for name, own in shares.items()}),
                "share",
            )
            for number, one in enumerate(shares[PEOPLE].index, 1)
        ]
        # A row for each option, since an option may have the name of another column.
        rows = {(name, one): row.to_frame("share") for name, own in shares.items() for one, row in own.iterrows()}
        frame = pd.concat(rows, names=["system", "dimension", "option"]).reset_index()
        table = ResultTable("distributions", "Share of each option", frame, folded=True)
        return Section("Distributions", "The share of each option over all situations.", drawn, [table])

    def _groups(self) -> list[Section]:
        sections = []
        for kind, members in groups.rater_groups(self.first).items():
            sizes = groups.group_sizes(self.survey, members)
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
        frame = breakdowns.modality(self.survey).reset_index(names="dimension")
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
            tables=[
                ResultTable(
                    "correlations", "Correlations", for_each(self.systems, breakdowns.metric_correlations, "metrics")
                )
            ],
        )

    def _consensus(self) -> Section:
        title, kinds = "Where people agree and split", breakdowns.consensus(self.first)
        if kinds.isna().all():
            return Section(title, "No cell has two raters.")
        frames = {name: breakdowns.scores_by(one, kinds) for name, one in self.systems.items()}
        frames["prior"] = breakdowns.scores_by(self._prior, kinds)
        rule = "four in five chose the same option, and split where none has a majority"
        if self.survey.is_ordered:
            rule = "their standard deviation is at most a quarter of the largest possible, and split from half of it"
        return Section(
            title,
            f"People agree where {rule}. "
            "Cells are sorted by the very ratings that they are scored on, so compare systems within "
            "a kind of cell, and not the kinds with each other.",
            tables=[ResultTable("consensus", "Scores by kind of cell", _stacked(frames, "people"))],
        )

    def _worst(self) -> Section:
        survey, drawn, listed = self.survey, [], []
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

    def _worst_choices(self) -> Section:
        survey, options, listed = self.survey, breakdowns.option_names(self.survey), []
        for name, system in self.systems.items():
            people, shares = breakdowns.human_shares(system), system.cells.pooled_probabilities()
            for distance, (cell,) in breakdowns.worst_situations(system, 5, 1):
                situation = survey.situations.iloc[system.aligned.position[cell]]
                dimension = survey.dimension_names[system.aligned.dimension[cell]]
                chosen = _leading(people[cell], options), _leading(shares[cell], options)
                listed.append((name, situation.name, distance, situation["text"], dimension, *chosen))
        frame = pd.DataFrame(listed, columns=["system", "id", "brier", "text", "dimension", "people", "predicted"])
        text = "The situations with the highest mean brier, each with the likeliest options of its worst dimension."
        return Section("Worst situations", text, tables=[ResultTable("worst", "Their texts and options", frame)])


def for_each(
    systems: dict[str, Evaluation], analysis: Callable[[Evaluation], pd.DataFrame], index: str, **more: pd.DataFrame
) -> pd.DataFrame:
    return _stacked(more | {name: analysis(system) for name, system in systems.items()}, index)


def _leading(shares: Floats, options: list[str]) -> str:
    order = np.argsort(-shares, kind="stable")[:3]
    return ", ".join(f"{options[point]} {shares[point]:.0%}" for point in order if shares[point] >= 0.005)


def _stacked(frames: dict[str, pd.DataFrame], index: str) -> pd.DataFrame:
    return pd.concat(frames, names=["system", index]).reset_index(allow_duplicates=True)


def _side_by_side(frame: pd.DataFrame, index: str, column: str) -> pd.DataFrame:
    return pd.DataFrame({name: own.set_index(index)[column] for name, own in frame.groupby("system", sort=False)})


def _plotted(frame: pd.DataFrame, index: str) -> dict[str, pd.DataFrame]:
    """The metrics that get a figure, each with a column per system."""
    names = [name for name in frame.dropna(axis=1, how="all").columns if name in HEADLINE]
    return {name: _side_by_side(frame, index, name) for name in names if METRICS[name].is_cell_mean}
