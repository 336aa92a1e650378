"""What a run says after lm-eval's table: what the scores mean, where the Predictions are, and what to do next."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from cogbench.predictions import Predictions
from cogbench.scoring.caveats import caveats
from cogbench.scoring.metrics import HEADLINE, METRICS, main_metric
from cogbench.scoring.scores import Scores
from cogbench.scoring.summary import FOLDS
from cogbench.spec.loading import group_members
from cogbench.spec.yaml_files import builtin_files
from cogbench.task import Task
from cogbench.text_tables import figure


def closing_words(task: Task, run: Predictions, scores: Scores, path: Path, selected: Sequence[object]) -> str:
    """`selected` holds the tasks and groups that the user named, if their runs have a folder of their own."""
    prior = task.score(task.baseline("prior").about(set(run.rows["item_id"])))
    main = main_metric(task.survey)
    lines = [
        f"{name} is {figure(scores[name])}, and {METRICS[name].better} is better. "
        f"The baseline `prior`, which ignores the text, has {figure(prior[name])}."
        for name in HEADLINE
        if METRICS[name].is_cell_mean and None not in (prior[name], scores[name]) and main != "skill"
    ]
    if not lines and scores["skill"] is not None:
        lines += [f"skill is {figure(scores['skill'])}, where 0 is ignoring the text and 1 is perfect."]
    lines = [*scores.worth_in_words(), *lines]
    if (remaining := scores.get(f"{main}_remaining")) is not None:
        lines += [_signal_in_words(main, scores[main], remaining, prior[main])]
    lines += ["In the table, ± is one standard error.", *caveats(scores)]
    if task.spec.method == "exact" and main != "brier" and scores["situations"] < FOLDS:
        lines += [f"The _tuned figures are blank, because tuning needs {FOLDS} situations."]
    lines += [f"The Predictions are in {path}", f"Next: {next_command(task, path, selected)}"]
    return "\n  ".join([f"{task.name}:", *lines])


def next_command(task: Task, path: Path, selected: Sequence[object]) -> str:
    """A task that ran as part of a built-in group is reported with the rest of it."""
    builtins = builtin_files()
    if builtins.get(task.name) != task.path:
        return shlex.join(["cogbench", "report", str(task.path), str(path)])
    groups = [name for name, file in builtins.items() if name in selected and task.name in group_members(file)]
    return shlex.join(["cogbench", "report", *([groups[0], str(path.parent)] if groups else [task.name, str(path)])])


def _signal_in_words(metric: str, score: float, remaining: float, prior: float) -> str:
    """It speaks of each dimension alone, since `cogbench calibrate` also reads the others and can do better."""
    if round(remaining, 4) >= round(prior, 4):
        return (
            f"The predictions show no signal: recalibrating each dimension alone would not beat the prior's {metric}."
        )
    if remaining >= score:
        return f"Recalibrating each dimension alone is not expected to lower {metric}."
    return f"Recalibrating each dimension alone could bring {metric} to about {figure(remaining)}."
