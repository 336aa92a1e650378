"""How much a system depends on the way it is asked: on the wording, and on the order of the options."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cogbench.analysis.comparison import paired_test
from cogbench.arrays import Floats
from cogbench.errors import CogbenchError, listing
from cogbench.files import json_hash
from cogbench.predictions import NOISE_COLUMN, Predictions
from cogbench.scoring.hard_labels import defined
from cogbench.scoring.metrics.cramer import model_noise
from cogbench.scoring.panels import Panels
from cogbench.scoring.summary import Evaluation
from cogbench.task import Task

AVERAGE = "their average"
# Variants may differ in these keys. The ratings and texts that some of them lead to are compared instead.
_FREE_KEYS = {
    *("task", "task_class", "task_alias", "description", "tag", "metadata", "include", "extends", "show_kappas"),
    *("ratings", "texts", "questions", "dimensions", "scale"),
    *("template", "option_order", "rating_label", "generation_kwargs"),
}
_LEAST_SPREAD = 1e-9

Figures = dict[str, Any]


@dataclass(frozen=True)
class Robustness:
    """One system's runs on variants of a task, on the situations that they share.

    Attributes:
        variants: for each run, and for `AVERAGE`: its `score`, and how it differs from the first run.
        summary: the spread of the scores, how far the predictions move, and the score of their `average`.
    """

    variants: dict[str, Figures]
    summary: Figures
    situations: int


def variant_groups(tasks: list[Task]) -> list[list[Task]]:
    """Tasks are variants of each other if they tell a model the same things, and differ only in how they ask."""
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        groups.setdefault(_what_is_asked(task), []).append(task)
    return list(groups.values())


def robustness(runs: dict[str, Evaluation], metric: str) -> Robustness:
    """`runs` are by the variant's name, and the others are held against the first."""
    runs = _on_shared_situations(runs)
    first, *others = runs.values()
    mean = Evaluation(first.survey, average(list(runs.values())))
    variants = {name: _against(first, run, metric) for name, run in (runs | {AVERAGE: mean}).items()}
    scores = pd.Series([variants[name]["score"] for name in runs], dtype=float)
    summary = {"runs": len(runs), "lowest": scores.min(), "highest": scores.max(), "mean": scores.mean()}
    summary |= {"sd": scores.std(), "moved": np.mean([probability_moved(first, other) for other in others])}
    summary |= {f"average{end}": variants[AVERAGE][f"score{end}"] for end in ("", "_stderr", "_df")}
    return Robustness(variants, summary, first.scores["situations"])


def average(runs: list[Evaluation]) -> Predictions:
    """The mean of the distributions that the runs are scored on. Their samples are taken to be independent."""
    first = runs[0].aligned.predictions
    rows = first.rows.filter(["item_id", "dimension", "rater"])
    rows = rows.assign(**{NOISE_COLUMN: sum(map(_noise, runs)) / len(runs) ** 2})
    values = np.mean([run.cells.probabilities for run in runs], axis=0)
    return replace(first, rows=rows, values=values, kind="probabilities", temperature=None, source=AVERAGE)


def probability_moved(first: Evaluation, other: Evaluation) -> float:
    """The share of a prediction's probability that goes to other options: the mean total variation distance."""
    return float(abs(first.cells.probabilities - other.cells.probabilities).sum(axis=1).mean() / 2)


def _against(first: Evaluation, run: Evaluation, metric: str) -> Figures:
    figures = {f"score{end}": run.scores[metric + end] for end in ("", "_stderr", "_df")}
    if run is first:
        return figures
    test = paired_test(first, run, metric)
    figures |= {"change": test["difference"], "change_stderr": test["stderr"], "change_df": test["df"]}
    figures["moved"] = probability_moved(first, run)
    if first.survey.is_one_scale:
        points = np.arange(first.survey.scale.size)
        means = pd.DataFrame({"first": first.cells.probabilities @ points, "own": run.cells.probabilities @ points})
        figures["mean_moved"] = float(abs(means["own"] - means["first"]).mean())
        # Within dimensions, or two runs that ignore the text would still agree on which statements get high ratings.
        centred = means - means.groupby(first.aligned.dimension[first.aligned.cell]).transform("mean")
        varies = centred.std().min() > _LEAST_SPREAD
        figures["correlation"] = defined(centred["first"].corr(centred["own"])) if varies else None
    return figures


def _noise(run: Evaluation) -> Floats:
    """For each row, what `cramer` or `brier` subtracts because the run has only a few samples or traces."""
    noise = np.zeros(len(run.cells.probabilities))
    if not run.aligned.predictions.per_rater:
        for name, part in run.parts.items():
            noise[run.cells_of(name)] = model_noise(Panels(part.survey, part.cells))
    return noise


def _on_shared_situations(runs: dict[str, Evaluation]) -> dict[str, Evaluation]:
    shared = reduce(np.intersect1d, (run.aligned.position for run in runs.values()))
    if not len(shared) or len({run.aligned.predictions.per_rater for run in runs.values()}) > 1:
        sources = listing(run.aligned.predictions.source for run in runs.values())
        raise CogbenchError(f"{sources} are variants of one task, but predict no cell in common. Report them apart.")
    return {
        name: run
        if run.scores["situations"] == len(shared)
        else Evaluation(run.survey, run.aligned.predictions.about(run.survey.situations.index[shared]))
        for name, run in runs.items()
    }


def _what_is_asked(task: Task) -> str:
    survey, spec = task.survey, task.spec
    ratings = [survey.fingerprint, survey.responses["rater"].tolist(), survey.points.tolist(), survey.part_dimensions]
    settings = spec.generation_kwargs.model_dump(exclude={"seed"})
    # A template that shows one more field, such as the writer's emotion, is no rewording.
    return json_hash([ratings, settings, task.questionnaire.fields_shown(), spec.model_dump_json(exclude=_FREE_KEYS)])
