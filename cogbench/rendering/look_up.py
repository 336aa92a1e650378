"""The report's look-up: any situation, with the answers of the people and of every system."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from cogbench.analysis import breakdowns
from cogbench.rendering.html import render
from cogbench.rendering.option_words import option_names
from cogbench.rendering.sections import Section
from cogbench.scoring.summary import Evaluation
from cogbench.survey import Survey

# A share is stored as a 16-bit number, of which this stands for 1.
_WHOLE = 60_000


def shown_situations(survey: Survey, *, texts: bool) -> pd.DataFrame:
    """What a report may show of each situation: its `id` and, with `texts`, its `text` and other `fields`."""
    situations, ids = survey.situations, [*map(str, survey.situations.index)]
    if texts:
        others = situations.drop(columns="text").to_dict("list")
        fields = [{str(name): str(own[row]) for name, own in others.items() if own[row]} for row in range(len(ids))]
        return pd.DataFrame({"id": ids, "text": situations["text"].tolist(), "fields": fields})
    # Some studies name a situation by its text, or by a few words of it.
    if any(
        len(one.split()) > 1 or text.lower() in one.lower() for one, text in zip(ids, situations["text"], strict=True)
    ):
        ids = [f"situation {number}" for number in range(1, len(ids) + 1)]
    return pd.DataFrame({"id": ids})


def look_up(systems: dict[str, Evaluation], situations: pd.DataFrame) -> Section:
    """`situations` are those of `shown_situations`."""
    first = next(iter(systems.values()))
    survey, scored = first.survey, np.unique(first.aligned.position)
    records: list[Any] = situations.iloc[scored].to_dict("records")
    raters = survey.counts[scored].sum(axis=2).tolist()
    for record, own, shares in zip(records, raters, _shares(systems), strict=True):
        record |= {"raters": own, "shares": b64encode(shares.tobytes()).decode()}
    data = {
        "whole": _WHOLE,
        "dimensions": [_dimension(survey, position) for position in range(len(survey.dimensions))],
        "situations": records,
        "systems": [{"worstFirst": _worst_first(one), "failed": _failed_cells(one)} for one in systems.values()],
    }
    text = "Each table gives the share of every answer, from the people and from each system."
    if any(one.aligned.predictions.per_rater for one in systems.values()):
        text += " A system that was told who is rating is averaged over the situation's raters."
    html = render("look_up.html", data=data, systems=[*systems], has_texts="text" in situations)
    return Section("Look up a situation", text, html=Markup(html))


def _shares(systems: dict[str, Evaluation]) -> np.ndarray:
    """Shape (situations, people and systems, all the dimensions' options one after another)."""
    first = next(iter(systems.values()))
    aligned, offered = first.aligned, first.survey.offered
    by_cell = [breakdowns.human_shares(first), *(one.cells.pooled_probabilities() for one in systems.values())]
    shares = np.zeros((aligned.situation.max() + 1, len(by_cell), *offered.shape), dtype="<u2")
    for source, own in enumerate(by_cell):
        shares[aligned.situation, source, aligned.dimension] = np.rint(own * _WHOLE)
    return shares[:, :, offered]


def _dimension(survey: Survey, position: int) -> dict[str, Any]:
    """`lowest` is the first option's number, where a mean rating makes sense."""
    dimension, scale = survey.dimensions[position], survey.scales[position]
    return {
        "name": dimension.name,
        "statement": dimension.statement,
        "options": option_names(survey, position),
        "lowest": scale.low if dimension.ordered and scale.size > 2 else None,
    }


def _worst_first(system: Evaluation) -> list[int]:
    """The situations by their mean distance. As in skill, each cell's is a share of the worst that its scale allows."""
    distances = pd.concat(breakdowns.cell_distances(part) / part.survey.worst_score for part in system.parts.values())
    return np.argsort(-distances.groupby(level=0).mean().to_numpy(), kind="stable").tolist()


def _failed_cells(system: Evaluation) -> list[int]:
    """Those without a valid reply, each as its situation times the number of dimensions, plus its dimension."""
    aligned = system.aligned
    cells = np.unique(aligned.cell[system.cells.failed_rows])
    return (aligned.situation[cells] * len(system.survey.dimensions) + aligned.dimension[cells]).tolist()
