"""The analyses of Zhou et al. 2025, as frames. `X_stderr` is the standard error of `X`.

Each takes a survey, or a system, whose dimensions all have the same options.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from cogbench.arrays import Floats, Ints
from cogbench.scoring.cell_scores import CellScores
from cogbench.scoring.metrics import Metric
from cogbench.scoring.panel_metrics import mean_and_variance
from cogbench.scoring.panels import Panels
from cogbench.scoring.summary import TEMPERATURES, Evaluation
from cogbench.scoring.uncertainty import flattened
from cogbench.survey import Survey


def scores_by(system: Evaluation, groups: pd.CategoricalIndex) -> pd.DataFrame:
    """The scores of each group of cells. `groups` names the group of every cell."""
    rows = {}
    for name in groups.remove_unused_categories().categories:
        cells = np.asarray(groups == name)
        rows[name] = {"cells": int(cells.sum()), **flattened(system.estimates(cells))}
    return pd.DataFrame.from_dict(rows, orient="index").astype(float).astype({"cells": int})


def dimension_scores(system: Evaluation) -> pd.DataFrame:
    """Each dimension's scores and, on ordered options, its `bias`: the system's mean rating minus the raters'."""
    scores = scores_by(system, dimensions(system))
    if not system.survey.is_ordered:
        return scores
    gaps, biases = Panels(system.survey, system.cells, system.design).measure(_mean_gap), []
    for name in scores.index:
        design, panels = system.design.within(np.asarray(dimensions(system) == name))
        biases.append(flattened({"bias": design.estimate(*design.ratio(gaps[panels], np.ones_like(gaps[panels])))}))
    return pd.concat([scores[["cells"]], pd.DataFrame(biases, scores.index, dtype=float), scores.iloc[:, 1:]], axis=1)


def dimensions(system: Evaluation) -> pd.CategoricalIndex:
    return _named(system.aligned.dimension, system.survey.dimension_names)


def consensus(system: Evaluation) -> pd.CategoricalIndex:
    """Sort the cells by how much their raters agree.

    Raters agree if their standard deviation is at most a quarter of the largest possible, and split if it is at least
    half of it. On two options, or on unordered ones, they agree if four in five chose the same, and split if none has
    a majority. A cell with one rater is in no group.
    """
    if system.survey.is_ordered and system.survey.scale.size > 2:
        spread = (_human_moments(system)[1] / ((system.survey.scale.size - 1) / 2) ** 2).round(9)
        agree, split = spread <= 1 / 4**2, spread >= 1 / 2**2
    else:
        most = human_shares(system).max(axis=1).round(9)
        agree, split = most >= 0.8, most <= 0.5
    codes = np.where(system.aligned.human.sum(axis=1) > 1, 1 - agree + split, -1)
    return _named(codes, ["agree", "between", "split"])


def human_shares(system: Evaluation) -> Floats:
    return np.asarray(system.aligned.human / system.aligned.human.sum(axis=1, keepdims=True))


def moments_by_dimension(system: Evaluation, *, people: bool = False) -> pd.DataFrame:
    """Figure 1: a panel's mean and variance, averaged over situations."""
    mean, variance = _human_moments(system) if people else system.cells.panel_moments()
    frame = pd.DataFrame({"mean": mean + system.survey.scale.low, "variance": variance})
    return frame.groupby(dimensions(system), observed=True).mean()


def shares_by_dimension(system: Evaluation, *, people: bool = False) -> pd.DataFrame:
    """Figures A1 and A2: the share of each point, averaged over situations."""
    shares = human_shares(system) if people else system.cells.pooled_probabilities()
    return pd.DataFrame(shares).groupby(dimensions(system), observed=True).mean()


def cell_distances(system: Evaluation) -> pd.Series:
    """Each cell's `ranking_metric`, by the position of its situation in the survey. NaN where it has none."""
    metric = system.ranking_metric
    return pd.Series(system.per_cell[metric] if metric else np.nan, system.aligned.position)


def modality(survey: Survey) -> pd.DataFrame:
    """Table A3: situations by how many ratings were chosen at least twice. With none, a cell is flat."""
    modes = np.where(survey.counts.sum(axis=2) > 1, (survey.counts > 1).sum(axis=2), -1)
    names = {count: f"{count} mode{'s' * (count > 1)}" for count in range(1, modes.max() + 1)} | {0: "flat"}
    return pd.DataFrame({name: (modes == count).sum(axis=0) for count, name in names.items()}, survey.dimension_names)


def temperature_curve(system: Evaluation) -> pd.DataFrame:
    """Table A5: the scores at each temperature."""
    rows, metrics = [], _cell_means(system)
    for value in TEMPERATURES:
        panels = Panels(system.survey, CellScores(system.aligned, value))
        per_cell = {name: panels.measure(metric.per_cell, metric.fewest_raters) for name, metric in metrics.items()}
        rows.append(pd.DataFrame(per_cell).mean())
    return pd.DataFrame(rows, TEMPERATURES)


def metric_correlations(system: Evaluation) -> pd.DataFrame:
    """Table A9. The paper does not say whether it correlates over dimensions or cells, so this gives both."""
    cells = pd.DataFrame(system.per_cell, columns=list(_cell_means(system)))
    by_dimension = cells.groupby(system.aligned.dimension).mean()
    over = {"over dimensions": by_dimension.corr(min_periods=3), "over cells": cells.corr()}
    pairs = list(combinations(cells.columns[::-1], 2))
    values = {name: [matrix.loc[pair] for pair in pairs] for name, matrix in over.items()}
    return pd.DataFrame(values, [" with ".join(pair) for pair in pairs])


def worst_situations(system: Evaluation, situations: int, cells_each: int) -> list[tuple[float, Ints]]:
    """The situations with the highest mean distance. Returns that mean and the worst cells of each."""
    distances = cell_distances(system).reset_index(drop=True)
    means = distances.groupby(system.aligned.situation).mean().dropna().nlargest(situations)
    return [
        (mean, distances[system.aligned.situation == situation].dropna().nlargest(cells_each).index.to_numpy())
        for situation, mean in means.items()
    ]


def _cell_means(system: Evaluation) -> dict[str, Metric]:
    return {name: metric for name, metric in system.metrics.items() if metric.is_cell_mean}


def _mean_gap(panels: Panels) -> Floats:
    points = np.arange(panels.human.shape[1])
    return np.asarray(panels.predicted @ points - panels.human @ points / panels.size)


def _human_moments(system: Evaluation) -> Floats:
    return mean_and_variance(system.aligned.human).T


def _named(codes: Ints, names: list[str]) -> pd.CategoricalIndex:
    return pd.CategoricalIndex(pd.Categorical.from_codes(codes, pd.Index(names)))
