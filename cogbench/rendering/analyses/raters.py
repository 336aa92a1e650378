"""Where people agree, and how groups of them differ."""

import numpy as np
import pandas as pd

from cogbench.analysis import breakdowns
from cogbench.analysis.group_variances import FEWEST_RATERS, group_sizes, group_variances, rater_groups
from cogbench.rendering import figures
from cogbench.rendering.analyses.dimensions import with_intervals
from cogbench.rendering.analyses.part import PAPER, Part
from cogbench.rendering.figures import PEOPLE
from cogbench.rendering.glossary import meanings
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section, for_each, stacked


def consensus(part: Part) -> list[Section]:
    kinds = breakdowns.consensus(part.first).remove_unused_categories()
    if len(kinds.categories) < 2 or not (distance := part.distance):
        return []
    systems = part.systems | {"prior": part.prior}
    frame = for_each(systems, lambda system: breakdowns.scores_by(system, kinds), "agreement")
    rule = "four in five chose the same option, and split where none has a majority"
    if part.is_scale:
        rule = "their standard deviation is at most a quarter of the largest possible, and split from half of it"
    text = (
        f"People agree where {rule}. Cells are sorted by the very ratings that they are scored on, so compare systems "
        "within a kind of cell, and not the kinds with each other. prior is the baseline that ignores the text. "
        "Each line is a 95% interval."
    )
    drawn = with_intervals(frame, "agreement", distance, kinds.categories, f"{distance} (lower is better)", "consensus")
    table = ResultTable("consensus", "Scores by agreement", frame.rename(columns={"agreement": "people"}), folded=True)
    return [Section("Where people agree and split", text, [drawn], [table], terms=meanings([distance]))]


def variance_by_group(part: Part) -> list[Section]:
    kinds = rater_groups(part.first) if part.is_scale else {}
    return [_variances(part, kind, members) for kind, members in kinds.items() if members.shape[1] > 1]


def modality(part: Part) -> list[Section]:
    """Two modes need four raters and three options. In a panel of over twice the options, most are chosen twice."""
    survey = part.survey
    panel = np.median(survey.counts.sum(axis=2)[survey.rated])
    if survey.scale.size < 3 or not 4 <= panel <= 2 * survey.scale.size:
        return []
    text = (
        "The task's situations, by how many answers at least two people gave. With none, a cell is flat. A cell with "
        f"one rater is not counted. Compare Table A3 of {PAPER}."
    )
    frame = breakdowns.modality(survey).reset_index(names="dimension")
    return [
        Section("Modality", text, tables=[ResultTable("modality", "Modes of people's answers", frame, folded=True)])
    ]


def _variances(part: Part, kind: str, members: pd.DataFrame) -> Section:
    sizes = group_sizes(part.survey, members)
    variances = {PEOPLE: group_variances(part.first, members, people=True)}
    variances |= {name: group_variances(system, members) for name, system in part.systems.items()}
    shown = [PEOPLE, *(name for name, system in part.systems.items() if system.aligned.predictions.per_rater)]
    ends = np.nanquantile([variances[name] for name in shown], [0, 1])
    labels = [f"{group} ({raters:,})" for group, raters in sizes["raters"].items()]
    drawn = [
        figures.heat_map(f"{kind}_{number}", f"Variance by {kind}: {name}", frame.set_axis(labels).T, "variance", ends)
        for number, (name, frame) in enumerate(variances.items())
        if name in shown
    ]
    frame = stacked({name: pd.concat([sizes, own], axis=1) for name, own in variances.items()}, kind)
    text = (
        "The variance of all of a group's ratings, and of a system's in the same raters' places. It includes the "
        "differences between situations, and groups may have rated different ones. A system has a figure only if it "
        "was told who is rating. The number of raters is in brackets, and groups of fewer than "
        f"{FEWEST_RATERS} are pooled. Compare {'Figures 2 and 3' if kind == 'ethnicity' else 'Figure A3'} of "
        f"{PAPER}."
    )
    table = ResultTable(kind, f"Group sizes and variances by {kind}", frame, folded=True, ranked=False)
    return Section(f"Variance by {kind}", text, drawn, [table])
