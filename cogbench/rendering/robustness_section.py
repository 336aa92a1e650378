"""The section of a report on how much each system depends on the way it is asked."""

import pandas as pd

from cogbench.analysis.robustness import Robustness
from cogbench.predictions import NOISE_COLUMN, Predictions
from cogbench.rendering import figures
from cogbench.rendering.glossary import meanings
from cogbench.rendering.headings import Heading, metric_heading
from cogbench.rendering.result_table import ResultTable
from cogbench.rendering.sections import Section
from cogbench.task import Task

_TERMS = {
    "lowest, highest, mean, sd": "The range, the mean and the standard deviation of a system's scores over its runs.",
    "moved": (
        "The share of a prediction's probability that goes to other answers than in the first run: 0 for the same "
        "predictions, and 1 for no answer in common. The summary has its mean over the other runs."
    ),
    "average": "The score of one system whose prediction for each cell is the mean of the runs' predictions.",
    "change": "The run's score minus the first run's. Its interval is paired.",
    "mean_moved": "How far a predicted mean rating lies from that of the first run, in points of the scale.",
    "correlation": (
        "Pearson's r of the predicted mean ratings with those of the first run, within dimensions. On a reversed "
        "scale, a value below 0 means that the model keeps its numbers and ignores what they stand for."
    ),
}
_MOVED = "Moved is the share of probability that goes to other answers than in the first run."


def robustness_section(
    task: Task, titles: dict[str, str], metric: str, systems: dict[str, Robustness], warnings: list[str]
) -> Section:
    """`task` is the first of the variants, and `titles` says what tasks are called."""
    corpus, score, name = titles[task.name], metric_heading(metric), f"robustness_{task.name}"
    assert score
    total = len(task.survey.situations)
    partial = {system: one.situations for system, one in systems.items() if one.situations < total}
    covered = [
        f"Only {count:,} of {total:,} situations"
        + ("." if [*partial.values()].count(count) == len(systems) else f" for {', '.join(own)}.")
        for count in dict.fromkeys(partial.values())
        if (own := [system for system in partial if partial[system] == count])
    ]
    summary = ResultTable(
        name,
        f"Robustness on {corpus}",
        pd.DataFrame([{"system": system, **one.summary} for system, one in systems.items()]),
        headings={
            **{
                key: Heading(key.capitalize(), score.higher_is_better, score.title)
                for key in ("lowest", "highest", "mean")
            },
            "sd": Heading("SD", False, score.title),
            "moved": Heading("Moved", False),
            "average": Heading(f"{score.title} of the average", score.higher_is_better),
        },
        caption=" ".join(["Each run asks the same questions in another way.", _MOVED, *covered]),
    )
    rows = [
        {"system": system, "run": run, **own} for system, one in systems.items() for run, own in one.variants.items()
    ]
    frame = pd.DataFrame(rows).astype({"score": float})
    each_run = ResultTable(
        f"{name}_runs",
        f"Each run on {corpus}",
        frame.rename(columns=lambda column: column.replace("score", metric)),
        headings={"correlation": Heading("Corr.")},
        caption=" ".join(
            [
                f"Change is from the first run. {_MOVED}",
                "Mean moved is in points of the scale, and Corr. is that of the predicted means."
                * ("mean_moved" in frame),
                *covered,
            ]
        ),
    )
    scores = pd.DataFrame(
        {system: own.set_index("run")["score"] for system, own in frame.groupby("system", sort=False)}
    )
    better = "higher" if score.higher_is_better else "lower"
    return Section(
        f"Robustness on {corpus}",
        "These runs ask the same questions in other words, or show the options in another order. A system that "
        "understands the questions gives the same predictions in all of them. If two systems differ by less than "
        "their own spread, another prompt could rank them the other way.",
        [
            figures.dots(
                name, f"{metric} by run", scores.reindex(frame["run"].unique()), f"{metric}: {better} is better"
            )
        ],
        [summary, each_run],
        [*covered, *warnings],
        meanings([metric])
        | {key: text for key, text in _TERMS.items() if key in frame or key[:4] not in ("mean", "corr")},
    )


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
