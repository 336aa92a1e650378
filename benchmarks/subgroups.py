"""How often `--by` finds a gap between groups that are alike, and between groups that are not.

The simulated studies are those of intervals.py. With --envent, EnVent's own columns are shuffled instead.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from intervals import CHOICES, Study

from cogbench import Predictions, Survey, load_task
from cogbench.analysis.subgroup_gaps import compare_by, score_by
from cogbench.analysis.subgroups import Subgroups
from cogbench.scoring.summary import Evaluation

RESULTS = Path(__file__).parent.parent / "results" / "cogapp_envent"
# The chance that a rating (a row) becomes each other one (a column).
HIGHER = 0.6 * np.eye(5) + 0.4 * np.eye(5)[[1, 2, 3, 4, 4]]
NOISIER = 0.6 * np.eye(5) + 0.4 / 5


@dataclass(frozen=True)
class Groups:
    """A study whose raters, or situations, are dealt into groups with these `shares`.

    Without shares, the last group has exactly one rater in each cell. It can rate `higher` than the system expects,
    or be `noisier`. In that case the system is told who is rating, and is right about every group.
    """

    study: Study
    shares: tuple[float, ...] = ()
    of: Literal["raters", "situations"] = "raters"
    last: Literal["alike", "higher", "noisier"] = "alike"

    def __str__(self) -> str:
        shares = " ".join(f"{share:.0%}" for share in self.shares) or "one in each cell"
        return f"{self.study} | {self.of}: {shares} | {self.last}"

    def draw(self, random: np.random.Generator) -> tuple[Survey, list[Predictions], Subgroups]:
        survey, runs = self.study.draw(random)
        unit = pd.factorize(survey.responses["rater" if self.of == "raters" else "situation"])[0]
        group = (unit % self.study.panel == 0).astype(int)
        if self.shares:
            dealt = np.searchsorted(np.cumsum(self.shares), (np.arange(unit.max() + 1) + 0.5) / (unit.max() + 1))
            group = random.permutation(dealt)[unit]
        if self.last != "alike":
            is_last, change = group == group.max(), HIGHER if self.last == "higher" else NOISIER
            survey.points[is_last] = random.multinomial(1, change[survey.points[is_last]]).argmax(axis=-1)
            runs = [_for_each_rater(survey, run, is_last) for run in runs] if self.last == "noisier" else runs
        return survey, runs, Subgroups("group", self.of == "raters", [*map(str, range(group.max() + 1))], group)


def _for_each_rater(survey: Survey, run: Predictions, is_noisier: np.ndarray) -> Predictions:
    raters = survey.responses.assign(item_id=survey.responses["situation"].astype(str), noisier=is_noisier)
    rows = run.rows.reset_index().merge(raters)
    values = run.values[rows["index"]]
    values[rows["noisier"]] @= NOISIER
    return replace(run, rows=rows[["item_id", "dimension", "rater"]], values=values)


def has_gap(found: dict[str, Any]) -> bool:
    return any(own["gap"]["significant"] for own in found["groups"].values())


def simulate(groups: Groups, repeats: int, seed: int, truth: float | None = None) -> pd.Series:
    """Shares of the repeats, and the mean scores of the first group and the last. Alike groups score `truth`."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(repeats):
        survey, runs, subgroups = groups.draw(random)
        found = score_by(Evaluation(survey, runs[0]), subgroups)
        first, *_, last = found["groups"].values()
        row = {"a gap is found": has_gap(found), "first group": first["value"], "last group": last["value"]}
        if truth is not None:
            row["last is covered"] = last["low"] <= truth <= last["high"]
            row["by compare"] = has_gap(compare_by(*(Evaluation(survey, run) for run in runs), subgroups))
        rows.append(row)
    return pd.DataFrame(rows, dtype=float).mean()


def shuffle_envent(system: str, column: str, repeats: int, seed: int) -> float:
    """How often a gap is found when the column's values are dealt out again among the raters or the situations."""
    survey, random = load_task("cogapp_envent").survey, np.random.default_rng(seed)
    run, real = Evaluation(survey, Predictions.load(RESULTS / f"{system}.parquet")), Subgroups.of(survey, column)
    units = survey.responses["rater" if real.of_raters else "situation"]
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    shuffled = (replace(real, group=random.permutation(real.group[first])[unit]) for _ in range(repeats))
    return float(np.mean([has_gap(score_by(run, one)) for one in shuffled]))


UNEVEN = (0.6, 0.2, 0.1, 0.05, 0.05)
ALIKE = [
    Groups(Study(200, 5), (0.5, 0.5)),
    Groups(Study(200, 5)),
    Groups(Study(200, 2)),
    Groups(Study(200, 5, 200), UNEVEN),
    Groups(Study(200, 5, 200, dimensions=CHOICES), UNEVEN),
    Groups(Study(40, 30, 30), (0.7, 0.3)),
    Groups(Study(200, 10, 10), (0.5, 0.5)),
    Groups(Study(200, 5, 200), UNEVEN, "situations"),
    Groups(Study(200, 10, 10), (0.5, 0.5), "situations"),
]
UNLIKE = [
    Groups(Study(200, 5, shift=0), last="noisier"),
    Groups(Study(200, 5, 200, shift=0), (0.8, 0.2), last="noisier"),
    Groups(Study(200, 5, shift=0), last="higher"),
    Groups(Study(200, 5, 200, shift=0), (0.8, 0.2), last="higher"),
    Groups(Study(200, 5, 200, shift=0), (0.8, 0.2), "situations", "higher"),
]
ENVENT = [
    ("one_pass", "gender"),
    ("one_pass", "ethnicity"),
    ("one_pass", "emotion"),
    ("SmolLM2-135M-Instruct", "age"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--envent", action="store_true")
    options = parser.parse_args()
    if options.envent:
        for system, column in ENVENT:
            print(f"{system} by {column}: {shuffle_envent(system, column, options.repeats, options.seed):.3f}")
        return
    truths = {one: next(iter(one.study.truth(20_000).values())) for one in ALIKE}
    results = {str(one): simulate(one, options.repeats, options.seed, truths.get(one)) for one in [*ALIKE, *UNLIKE]}
    print(pd.DataFrame(results).T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
