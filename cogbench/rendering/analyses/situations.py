"""The situations that each system gets most wrong."""

import numpy as np
import pandas as pd

from cogbench.analysis import breakdowns
from cogbench.arrays import Floats
from cogbench.rendering import figures
from cogbench.rendering.analyses.distributions import histogram
from cogbench.rendering.analyses.part import Part
from cogbench.rendering.figures import HISTOGRAMS_IN_A_ROW, PEOPLE
from cogbench.rendering.glossary import meanings
from cogbench.rendering.option_words import option_names
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section

# The name of every exported file that can quote a text starts with this.
WORST = "worst"
_SITUATIONS = 5


def worst_situations(part: Part) -> list[Section]:
    if not (distance := part.distance):
        return []
    names, drawn, listed = part.survey.dimension_names, [], []
    for number, (name, system) in enumerate(part.systems.items(), 1):
        aligned, rows = system.aligned, []
        people, shares = breakdowns.human_shares(system), system.cells.pooled_probabilities()
        for mean, cells in breakdowns.worst_situations(system, _SITUATIONS, HISTOGRAMS_IN_A_ROW):
            situation = part.situations.iloc[aligned.position[cells[0]]].filter(["id", "text"]).to_dict()
            position = aligned.dimension[cells[0]]
            options = option_names(part.survey, position)
            answers = {"people": _leading(people[cells[0]], options), "predicted": _leading(shares[cells[0]], options)}
            listed.append({"system": name, **situation, distance: mean, "dimension": names[position], **answers})
            panels = [
                histogram(part, names[aligned.dimension[i]], pd.DataFrame({PEOPLE: people[i], name: shares[i]}))
                for i in cells
            ]
            rows.append((": ".join(situation.values()), panels))
        if part.is_scale:
            drawn.append(figures.histograms(f"{WORST}_{number}", f"Worst situations of {name}", rows))
    text = f"Each system's situations with the highest mean {distance}, each with its worst dimensions."
    title = "Each system's worst situations, and the commonest answers on the worst dimension of each"
    table = ResultTable(WORST, title, pd.DataFrame(listed), folded=bool(drawn), ranked=False)
    return [Section("Worst situations", text, drawn, [table], terms=meanings([distance]))]


def _leading(shares: Floats, options: list[str]) -> str:
    order = np.argsort(-shares, kind="stable")[:3]
    return ", ".join(f"{options[point]} ({shares[point]:.0%})" for point in order if shares[point] >= 0.005)
