"""How people and systems answer, over all situations."""

from typing import TypeVar

import pandas as pd

from cogbench.analysis import breakdowns
from cogbench.rendering import figures
from cogbench.rendering.analyses.part import PAPER, Part
from cogbench.rendering.figures import HISTOGRAMS_IN_A_ROW, PEOPLE, Histogram
from cogbench.rendering.option_words import option_names, scale_in_words, shared_names
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section, for_each, side_by_side, stacked

_ROWS_IN_A_FIGURE = 4

T = TypeVar("T")


def moments(part: Part) -> list[Section]:
    if not part.survey.is_ordered:
        return []
    people = breakdowns.moments_by_dimension(part.first, people=True)
    frame = for_each(part.systems, breakdowns.moments_by_dimension, "dimension", **{PEOPLE: people})
    means, variances = (side_by_side(frame, "dimension", key).loc[part.ranked_dimensions] for key in people.columns)
    if part.is_scale:
        names, scale = shared_names(part.survey), part.survey.scale
        label = f"mean rating ({names[0]}, {names[-1]})" if names else f"mean rating, from {scale}"
        title, drawn = "Mean", [figures.dots("mean", "Mean rating", means, label)]
        text = "The mean rating of a situation, averaged over situations."
    else:
        title, shares = f"Share of {part.upper_option}", means - part.survey.scale.low
        drawn = [figures.dots("mean", title, shares, f"share of {part.upper_option}", percent=True)]
        text = f"The share of {part.upper_option} in a situation, averaged over situations."
    if part.has_panels:
        title += " and variance"
        drawn.append(figures.dots("variance", "Variance within a situation", variances, "variance of the answers"))
        text += (
            " The variance says how much a situation's raters disagree, and how much as many answers from a system "
            f"would. Compare Figure 1 of {PAPER}."
        )
    else:
        frame = frame.drop(columns="variance")
    return [Section(title, text, drawn, [ResultTable("moments", f"{title} by dimension", frame, folded=True)])]


def distributions(part: Part) -> list[Section]:
    shares = {PEOPLE: breakdowns.shares_by_dimension(part.first, people=True)}
    shares |= {name: breakdowns.shares_by_dimension(system) for name, system in part.systems.items()}
    if not part.survey.is_ordered:
        return [_of_choices(part, shares)]
    # On two points, the mean says it all.
    return [_of_ratings(part, shares)] if part.is_scale else []


def histogram(part: Part, dimension: str, shares: pd.DataFrame) -> Histogram:
    """`shares` has a row for each point, and a column for the people and for some of the systems."""
    words = scale_in_words(part.survey, part.survey.dimension_names.index(dimension))
    placed = shares.reindex(columns=[PEOPLE, *part.systems])
    return Histogram(dimension, placed.set_axis(part.survey.scale.ratings), words)


def _of_ratings(part: Part, shares: dict[str, pd.DataFrame]) -> Section:
    panels = [histogram(part, one, _of_dimension(shares, one)) for one in part.ranked_dimensions]
    rows = [("", own) for own in _in_groups(panels, HISTOGRAMS_IN_A_ROW)]
    drawn = [
        figures.histograms(f"distributions_{number}", "Share of each rating", own)
        for number, own in enumerate(_in_groups(rows, _ROWS_IN_A_FIGURE), 1)
    ]
    survey, names = part.survey, shared_names(part.survey)
    columns = names or [*map(str, survey.scale.ratings)]
    frame = stacked({name: own.set_axis(columns, axis=1) for name, own in shares.items()}, "dimension")
    if not names:
        words = {name: scale_in_words(survey, position) for position, name in enumerate(survey.dimension_names)}
        frame["words"] = [words[name] for name in frame["dimension"]]
    text = f"The share of each rating, averaged over situations. Compare Figures A1 and A2 of {PAPER}."
    table = ResultTable("distributions", "Share of each rating", frame, folded=True)
    return Section("Distributions", text, drawn, [table])


def _of_choices(part: Part, shares: dict[str, pd.DataFrame]) -> Section:
    names = option_names(part.survey, 0)
    shares = {name: own.set_axis(names, axis=1) for name, own in shares.items()}
    drawn = []
    for number, one in enumerate(shares[PEOPLE].index, 1):
        values = _of_dimension(shares, one).sort_values(PEOPLE, ascending=False, kind="stable")
        title = f"{one}: share of each option"
        drawn.append(figures.dots(f"distributions_{number}", title, values, "share of answers", percent=True))
    # A row for each option, since an option may have the name of another column.
    rows = {
        (name, one): pd.DataFrame(
            {"share": row, "bias": None if name == PEOPLE else row - shares[PEOPLE].loc[str(one)]}
        )
        for name, own in shares.items()
        for one, row in own.iterrows()
    }
    frame = pd.concat(rows, names=["system", "dimension", "option"]).astype(float).reset_index()
    table = ResultTable("distributions", "Share and bias of each option", frame, folded=True)
    terms = {"bias": "The system's share of an option minus the raters'. Above 0, it chooses that option too often."}
    return Section("Distributions", "The share of each option, averaged over situations.", drawn, [table], terms=terms)


def _of_dimension(shares: dict[str, pd.DataFrame], dimension: str) -> pd.DataFrame:
    return pd.DataFrame({name: own.loc[dimension] for name, own in shares.items()})


def _in_groups(items: list[T], size: int) -> list[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
