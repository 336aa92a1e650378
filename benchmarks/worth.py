"""Simulated studies for `worth_raters`, `mean_correlation` and the two parts of `cramer`.

The studies are those of intervals.py. Their system knows each situation's level, and misses it by 0.3.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from intervals import Study, evaluated

from cogbench.analysis.comparison import paired_test
from cogbench.scoring.baselines import baseline
from cogbench.scoring.metrics import interval_of
from cogbench.scoring.uncertainty import Estimate

CHECKED = ("worth_raters", "mean_correlation", "cramer_removable", "cramer_remaining")
STUDIES = [Study(40, 5), Study(200, 5), Study(1200, 5, 1200), Study(200, 8, 100), Study(200, 10, 10), Study(40, 2, 2)]


def fresh_panel(people: int, situations: int, random: np.random.Generator) -> Estimate:
    """The `worth_raters` of a system whose prediction is how some more people rated."""
    survey, (run, _) = Study(situations, 5 + people).draw(random)
    fresh = np.arange(len(survey.points)) % (5 + people) >= 5
    shares = np.eye(5)[survey.points[fresh].reshape(situations, people, -1)].mean(axis=1).reshape(-1, 5)
    responses = survey.responses[~fresh].reset_index(drop=True)
    survey = replace(survey, responses=responses, profiles=responses[[]], points=survey.points[~fresh])
    return evaluated(survey, replace(run, values=shares), ["worth_raters"]).estimates()["worth_raters"]


def fresh_panels(people: int, repeats: int, random: np.random.Generator) -> dict[str, float]:
    found = [fresh_panel(people, 1000, random) for _ in range(repeats)]
    covered = [low <= people <= high for low, high in (interval_of("worth_raters", *one[:3]) for one in found)]
    return {"median worth_raters": np.median([one.value for one in found]), "coverage": np.mean(covered)}


def coverage(study: Study, repeats: int, random: np.random.Generator, truth: dict[str, float]) -> pd.Series:
    """How often each interval, where there is one, holds the truth. The two systems are worth the same."""
    # A correlation with a panel's mean depends on how noisy that is, so its truth needs this study's kind of panel.
    large, (run, _) = replace(study, situations=max(100 * repeats, study.situations)).draw(random)
    truth = truth | {"mean_correlation": evaluated(large, run, ["mean_correlation"]).estimates()["mean_correlation"][0]}
    rows = []
    for _ in range(repeats):
        survey, runs = study.draw(random)
        first, second = evaluated(survey, runs[0], CHECKED), evaluated(survey, runs[1], ["worth_raters"])
        found = first.estimates()
        ends = {name: interval_of(name, *one[:3]) for name, one in found.items() if one.stderr is not None}
        row = {name: low <= truth[name] <= high for name, (low, high) in ends.items()}
        row["no worth_raters"] = "worth_raters" not in ends
        row["false verdicts"] = (paired_test(first, second, "worth_raters")["p"] or 1) < 0.05
        rows.append(row | {"bias of remaining": found["cramer_remaining"].value - truth["cramer_remaining"]})
    return pd.DataFrame(rows, dtype=float).mean()


def signal_of_noise(study: Study, repeats: int, random: np.random.Generator) -> pd.Series:
    """For random predictions: the prior's `cramer_remaining` less theirs, and how often `compare` finds them better."""
    rows = []
    for _ in range(repeats):
        survey, (run, _) = study.draw(random)
        runs = replace(run, values=random.dirichlet(np.ones(5), len(run.values))), baseline(survey, "prior")
        test = paired_test(*(evaluated(survey, one, ["cramer_remaining"]) for one in runs), "cramer_remaining")
        rows.append({"prior": test["b"], "signal": test["difference"], "signal is found": test["low"] > 0})
    return pd.DataFrame(rows, dtype=float).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    random, truth = np.random.default_rng(options.seed), STUDIES[0].truth(100_000, CHECKED)
    tables = [
        {people: fresh_panels(people, options.repeats // 4, random) for people in (1, 3, 10)},
        {"truth": truth},
        {str(study): coverage(study, options.repeats, random, truth) for study in STUDIES},
        {size: signal_of_noise(Study(size, 5), options.repeats, random) for size in (12, 40, 200)},
    ]
    for table in tables:
        print(pd.DataFrame(table).T.to_string(float_format="{:.4f}".format), end="\n\n")


if __name__ == "__main__":
    main()
