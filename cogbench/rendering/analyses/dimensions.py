"""On which dimensions is a system close to people, and which way does it err?"""

import numpy as np
import pandas as pd

from cogbench.rendering import figures
from cogbench.rendering.analyses.part import PAPER, Part
from cogbench.rendering.canvas import Figure
from cogbench.rendering.glossary import meanings
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section, side_by_side, stacked
from cogbench.scoring.uncertainty import margin


def dimensions(part: Part) -> list[Section]:
    frame, distance, several = part.by_dimension, part.distance, len(part.ranked_dimensions) > 1
    if distance is None or not (several or part.survey.is_ordered):
        return []
    frame, order = _in_order(frame, distance), part.ranked_dimensions
    drawn = [with_intervals(frame, "dimension", distance, order, f"{distance} (lower is better)")]
    terms, text = meanings([distance]), "Each line is a 95% interval."
    if part.survey.is_ordered:
        label, terms["bias"] = _bias_in_words(part)
        drawn.append(with_intervals(frame, "dimension", "bias", order, label))
    tables = [ResultTable("dimensions", "Scores by dimension", frame, folded=True)]
    if several:
        text = f"The figures run from the best dimension to the worst, by the {distance} of {part.leader}. {text}"
        tables.append(
            _ends("best_and_worst", f"Each system's best and worst dimensions by {distance}", frame, distance)
        )
        if part.is_scale and distance != "wasserstein":
            title = f"The best and worst dimensions by wasserstein, as in Tables 5, A6 and A7 of {PAPER}"
            tables.append(_ends("best_and_worst_wasserstein", title, frame, "wasserstein"))
            terms |= meanings(["wasserstein"])
    return [Section("Dimensions", text, drawn, tables, terms=terms)]


def with_intervals(frame: pd.DataFrame, index: str, key: str, order: pd.Index, label: str, name: str = "") -> Figure:
    """The column `key` of a stacked frame of scores, with its rows in this order."""
    frame = frame.assign(margin=np.vectorize(margin)(frame[f"{key}_stderr"], frame[f"{key}_df"]))
    values, margins = (side_by_side(frame, index, column).loc[order] for column in (key, "margin"))
    return figures.dots(name or f"dimensions_{key}", f"{key} by {index}", values, label, margins=margins, zero=True)


def _bias_in_words(part: Part) -> tuple[str, str]:
    """The label of its axis, and its meaning."""
    if not part.is_scale:
        share = f"share of {part.upper_option}"
        return f"{share}, minus people's", f"The system's {share} minus the raters'. Above 0, it gives it too often."
    unit = part.unit
    meaning = f"The system's mean rating minus the raters', in {unit}. Above 0 it rates too high, and below 0 too low."
    return f"{unit} below (\N{MINUS SIGN}) or above (+) people", meaning


def _in_order(frame: pd.DataFrame, distance: str) -> pd.DataFrame:
    """Each system's rows from its best dimension to its worst."""
    return pd.concat(own.sort_values(distance, kind="stable") for _, own in frame.groupby("system", sort=False))


def _ends(name: str, title: str, frame: pd.DataFrame, distance: str) -> ResultTable:
    ranks = {}
    for system, own in side_by_side(frame, "dimension", distance).items():
        ordered = own.dropna().sort_values(kind="stable").index
        count = min(5, max(1, len(ordered) // 2))
        ends = pd.DataFrame([ordered[:count], ordered[::-1][:count]], ["best", "worst"])
        ranks[str(system)] = ends.rename(columns=lambda rank: f"rank {rank + 1}")
    return ResultTable(name, title, stacked(ranks, "end"), folded=True)
