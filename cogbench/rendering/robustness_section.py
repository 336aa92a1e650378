"""The section of a report on how much each system depends on the way it is asked."""

from collections import defaultdict

import pandas as pd
from markupsafe import Markup

from cogbench.analysis.robustness import Robustness
from cogbench.predictions import NOISE_COLUMN, Predictions
from cogbench.rendering import figures
from cogbench.rendering.glossary import meanings
from cogbench.rendering.headings import Heading, metric_heading
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section, side_by_side
from cogbench.task import Task

_TEXT = (
    "These runs ask the same questions in other words, or show the options in another order. A system that "
    "understands the questions gives the same predictions in all of them. If two systems differ by less than "
    "their own spread, another prompt could rank them the other way."
)
_TERMS = {
    "lowest, highest, mean, sd": "The range, the mean and the standard deviation of a system's scores over its runs.",
    "moved": (
        "The share of a prediction's probability that goes to other answers than in the first run: 0 for the same "
        "predictions, and 1 for no answer in common. The summary has its mean over the other runs."
    ),
    "average": "The score of one system whose prediction for each cell is the mean of the runs' predictions.",
    "change": "The run's score minus the first run's. Its interval is paired.",
}
_TERMS_OF_ONE_SCALE = {
    "mean_moved": "How far a predicted mean rating lies from that of the first run, in points of the scale.",
    "correlation": (
        "Pearson's r of the predicted mean ratings with those of the first run, within dimensions. On a reversed "
        "scale, a value below 0 means that the model keeps its numbers and ignores what they stand for."
    ),
}
_MOVED = "Moved is the share of probability that goes to other answers than in the first run."
_OF_ONE_SCALE = "Mean moved is in points of the scale, and Corr. is the correlation of the predicted means."


def robustness_section(
    task: Task, corpus: str, metric: str, systems: dict[str, Robustness], warnings: list[str]
) -> Section:
    """`task` is the first of the variants, and `corpus` is what it is called."""
    name, title, one_scale = f"robustness_{task.name}", f"Robustness on {corpus}", task.survey.is_one_scale
    score, covered = metric_heading(metric) or Heading(metric), _coverage(task, systems)
    summary = ResultTable(
        name,
        title,
        pd.DataFrame([{"system": system, **one.summary} for system, one in systems.items()]),
        headings=_summary_headings(score),
        caption=" ".join(["Each run asks the same questions in another way.", _MOVED, *covered]),
    )
    runs = pd.DataFrame(
        {"system": system, "run": run, **own} for system, one in systems.items() for run, own in one.variants.items()
    )
    runs = runs.astype({"score": float}).rename(columns=lambda column: column.replace("score", metric))
    each_run = ResultTable(
        f"{name}_runs",
        f"Each run on {corpus}",
        runs,
        headings={"correlation": Heading("Corr.")},
        caption=" ".join(["Change is from the first run.", _MOVED, _OF_ONE_SCALE * one_scale, *covered]),
    )
    scores = side_by_side(runs, "run", metric).loc[runs["run"].unique()]
    label = f"{metric} ({'higher' if score.higher_is_better else 'lower'} is better)"
    figure = figures.dots(name, f"{metric} by run", scores, label)
    terms = meanings([metric]) | _TERMS | (_TERMS_OF_ONE_SCALE if one_scale else {})
    findings = Markup().join(Markup("<p>{}</p>").format(_finding(*pair, metric)) for pair in systems.items())
    section = Section(title, _TEXT, [figure], [summary, each_run], [*covered, *warnings], terms, findings)
    return section.about(". ".join([task.name, *covered]))


def sampling_warning(system: str, runs: list[Predictions]) -> list[str]:
    """A warning if these runs of one system are sampled, and otherwise nothing."""
    if not any("samples" in run.provenance for run in runs):
        return []
    warning = f"{system} is sampled, so its predictions also move by chance."
    seeds = [run.provenance.get("seed") for run in runs]
    if len(set(seeds)) < len(seeds) and any(run.kind == "counts" or NOISE_COLUMN in run.rows for run in runs):
        warning += (
            " Some of its runs share a seed, so their samples are alike, and the score of their average is a little "
            "too poor. Give each task its own `generation_kwargs.seed`."
        )
    return [warning]


def _finding(system: str, found: Robustness, metric: str) -> str:
    summary = found.summary
    if summary["average"] is None:
        return f"{system} has no {metric} on these situations."
    return (
        f"Over {summary['runs']} ways of asking, the {metric} of {system} runs from {summary['lowest']:z.3f} to "
        f"{summary['highest']:z.3f}. Another way moves {summary['moved']:.0%} of a prediction's probability to other "
        f"answers. The average of the predictions scores {summary['average']:z.3f}."
    )


def _summary_headings(score: Heading) -> dict[str, Heading]:
    of_scores = {key: Heading(key.capitalize(), score.higher_is_better) for key in ("lowest", "highest", "mean")}
    of_scores["sd"] = Heading("SD", higher_is_better=False)
    return {key: heading._replace(above=score.title) for key, heading in of_scores.items()} | {
        "moved": Heading("Moved", higher_is_better=False),
        "average": Heading(f"{score.title} of the average", score.higher_is_better),
    }


def _coverage(task: Task, systems: dict[str, Robustness]) -> list[str]:
    total, by_count = len(task.survey.situations), defaultdict(list)
    for system, one in systems.items():
        by_count[one.situations].append(system)
    return [
        f"Only {count:,} of {total:,} situations" + f" for {'; '.join(names)}" * (len(by_count) > 1) + "."
        for count, names in by_count.items()
        if count < total
    ]
