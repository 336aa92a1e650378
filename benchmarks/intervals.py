"""Simulated studies: how often a 95% interval covers the truth, and how often `compare` tells equal systems apart.

A rating is a situation's level, a rater's lean (a tenth of the variance) and noise, cut into five points. Two systems
know each level and miss it by +0.3 and by -0.3, so they are equally good.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cogbench import Predictions, Survey
from cogbench.analysis.comparison import paired_test
from cogbench.scoring.hard_labels import label_scores
from cogbench.scoring.summary import Evaluation
from cogbench.scoring.uncertainty import Estimate, margin
from cogbench.survey import MISSING, Dimension, Option, Scale

FIVE_POINTS, YES_OR_NO = (-1.5, -0.5, 0.5, 1.5), (0.5,)
LEVEL, LEAN, NOISE = np.sqrt([0.45, 0.1, 0.45])
DIMENSIONS = tuple(Dimension(f"d{number}", "It was so.", "no", "yes") for number in range(4))
CHOICES = tuple(replace(one, options=tuple(map(Option, range(5), "abcde")), ordered=False) for one in DIMENSIONS)
CHECKED = ("cramer", "brier", "wasserstein", "skill")


@dataclass(frozen=True)
class Study:
    """Each situation gets `panel` raters from a `pool` or, without one, fresh raters."""

    situations: int
    panel: int
    pool: int | None = None
    missing: float = 0
    shift: float = 0.3
    cuts: tuple[float, ...] = FIVE_POINTS
    dimensions: tuple[Dimension, ...] = DIMENSIONS

    def __str__(self) -> str:
        raters = f"the same {self.pool}" if self.pool == self.panel else f"{self.panel} each of {self.pool or 0:,}"
        raters = raters if self.pool else f"{self.panel} fresh each"
        notes = f", {self.missing:.0%} missing" * bool(self.missing) + ", yes or no" * (self.cuts == YES_OR_NO)
        return f"{self.situations:,}; {raters}{notes}" + ", unordered" * (self.dimensions == CHOICES)

    def draw(self, random: np.random.Generator) -> tuple[Survey, list[Predictions]]:
        size = self.situations * self.panel
        situation, rater = np.arange(self.situations).repeat(self.panel), np.arange(size)
        if self.pool:
            rater = np.concatenate([random.choice(self.pool, self.panel, False) for _ in range(self.situations)])
        levels = random.normal(0, LEVEL, (self.situations, len(DIMENSIONS)))
        latent = random.normal(levels[situation] + random.normal(0, LEAN, (rater.max() + 1, 1))[rater], NOISE)
        points = np.where(random.random(latent.shape) < self.missing, MISSING, np.searchsorted(self.cuts, latent))
        texts = pd.DataFrame({"text": ""}, pd.Index(np.arange(self.situations).astype(str), name="item_id"))
        responses = pd.DataFrame({"situation": situation, "rater": rater.astype(str)})
        scale = Scale(0, len(self.cuts))
        survey = Survey(scale, self.dimensions, texts, responses, responses[[]], points.astype(np.int8), (), True)
        rows = pd.MultiIndex.from_product([texts.index, survey.dimension_names], names=["item_id", "dimension"])
        systems = [
            np.diff(ndtr((self.cuts - levels.reshape(-1, 1) - shift) / np.hypot(LEAN, NOISE)), prepend=0, append=1)
            for shift in (self.shift, -self.shift)
        ]
        return survey, [Predictions(survey.scale, rows.to_frame(False), one, temperature=None) for one in systems]

    def truth(self, situations: int, checked: Sequence[str] = CHECKED) -> dict[str, float]:
        """The first system's scores on many situations with fresh raters."""
        survey, systems = replace(self, situations=situations, pool=None).draw(np.random.default_rng(0))
        found = estimates(evaluated(replace(survey, named_raters=False), systems[0], checked))
        return {name: one.value for name, one in found.items() if one.value is not None}


def evaluated(survey: Survey, predictions: Predictions, checked: Sequence[str] = CHECKED) -> Evaluation:
    """Without the metrics that are not checked, which would take most of the time."""
    system = Evaluation(survey, predictions)
    system.metrics = {name: system.metrics[name] for name in checked if name in system.metrics}
    return system


def estimates(system: Evaluation) -> dict[str, Estimate]:
    if system.survey.scale.size > 2:
        return system.estimates()
    return system.estimates() | {"f1_micro": label_scores(system.survey, system.aligned, system.cells)["f1_micro"]}


def simulate(study: Study, repeats: int, seed: int, truth_situations: int = 100_000) -> pd.Series:
    """Shares of the repeats, and the median width of the first metric's interval over that by situation alone."""
    random, truth, rows = np.random.default_rng(seed), study.truth(truth_situations), []
    deciding, by_situation = next(iter(truth)), margin(1, study.situations - 1)
    for _ in range(repeats):
        survey, systems = study.draw(random)
        first, second = (evaluated(survey, one) for one in systems)
        # An interval that is undefined covers nothing.
        found = pd.DataFrame(estimates(first), Estimate._fields, dtype=float)[list(truth)].T
        errors = abs(found["value"] - pd.Series(truth))
        margins = found["stderr"] * [margin(1, df) for df in found["df"]]
        narrow, test = found["stderr_fixed_raters"] * by_situation, paired_test(first, second, deciding)
        row = {
            "by situation: coverage": errors[deciding] <= narrow[deciding],
            "by situation: false verdicts": abs(test["difference"]) > test["stderr_fixed_raters"] * by_situation,
            **(errors <= margins),
            "false verdicts": test["p"] < 0.05,
            "width": margins[deciding] / narrow[deciding],
        }
        rows.append(row)
    table = pd.DataFrame(rows)
    if study.cuts == YES_OR_NO:  # The cut is off centre, so the two systems are not equally good.
        table = table.drop(columns=table.filter(like="false verdicts").columns)
    return pd.concat([table.drop(columns="width").mean(), table[["width"]].median()])


STUDIES = [
    Study(100, 5),
    Study(1200, 5, 1200),
    Study(200, 8, 100),
    Study(40, 30, 30),
    Study(200, 10, 10),
    Study(1000, 3, 3),
    Study(40, 2, 2),
    Study(1000, 2, 2),
    Study(300, 2, 12),
    Study(300, 1, 6),
    Study(200, 6, 6, missing=0.4),
    Study(1000, 3, 3, cuts=YES_OR_NO),
    Study(200, 10, 10, cuts=YES_OR_NO),
    Study(200, 8, 100, dimensions=CHOICES),
    Study(200, 10, 10, dimensions=CHOICES),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    results = {str(study): simulate(study, options.repeats, options.seed) for study in STUDIES}
    print(pd.DataFrame(results).T.to_string(float_format="{:.3f}".format))
