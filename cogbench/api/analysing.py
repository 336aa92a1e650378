"""`cogbench.score`, `compare` and `calibrate`. They load no model."""

import dataclasses
from pathlib import Path

from cogbench.analysis import comparison
from cogbench.analysis.calibration import Calibrator
from cogbench.analysis.history import personalised
from cogbench.analysis.subgroup_gaps import compare_by, score_by
from cogbench.analysis.subgroups import Subgroups
from cogbench.api.arguments import TaskLike, as_task
from cogbench.argument_types import checks_types
from cogbench.errors import CogbenchError
from cogbench.outputs import Outputs
from cogbench.predictions import Predictions
from cogbench.rendering.by_group import ByGroup
from cogbench.rendering.verdict import Comparison
from cogbench.scoring.scores import Scores
from cogbench.scoring.summary import Evaluation
from cogbench.task import RunLike


@checks_types
def score(
    task: TaskLike, run: RunLike, temperature: float | None = None, *, by: str | None = None, reworded: bool = False
) -> Scores:
    """Score a run against the task's raters.

    Args:
        task: a built-in task's name, a YAML file, or a Task.
        run: Predictions; their file; lm-eval's output folder; a DataFrame or a table file with the columns
            item_id, dimension and p1..pK; or a baseline: "uniform", "majority" or "prior".
        temperature: replaces the run's own.
        by: a column of the raters' profiles or a field of the situations. Each of its groups is scored too.
        reworded: accept a run that was asked the same questions in other words.

    Returns:
        A dictionary of every metric, with its standard error as `NAME_stderr`. It prints as a table,
        and `to_frame()` gives a DataFrame. So do the groups' scores, which are under "by".

    Example:
        >>> import cogbench
        >>> scores = cogbench.score("cogapp_sample", "uniform")
        >>> round(scores["cramer"], 3)
        0.644
    """
    task = as_task(task)
    subgroups = None if by is None else Subgroups.of(task.survey, by)
    run = task.read_predictions(run, reworded=reworded)
    scores = task.score(run, temperature)
    if subgroups:
        as_scored = run if temperature is None else dataclasses.replace(run, temperature=temperature)
        scores["by"] = ByGroup(score_by(Evaluation(task.survey, as_scored), subgroups))
    return scores


@checks_types
def compare(
    task: TaskLike, a: RunLike, b: RunLike, metric: str | None = None, *, by: str | None = None, reworded: bool = False
) -> Comparison:
    """Test whether one system is really better than another.

    Args:
        task: as in `score`.
        a: a run, as in `score`.
        b: another. Differences are B minus A.
        metric: the one that decides. The default is "cramer", "brier" for unordered options, and "skill" for a mix.
        by: as in `score`. The two are then also compared in each group, under "by".
        reworded: as in `score`.

    Returns:
        A dictionary with a paired test for each metric under "overall", and for each dimension under "dimensions".
        It prints as a verdict with tables, and `to_frame()` gives a DataFrame.

    Example:
        >>> import cogbench
        >>> cogbench.compare("cogapp_sample", "uniform", "prior").verdict
        'No difference is shown in cramer (p = 0.1629).'
    """
    task = as_task(task)
    subgroups = None if by is None else Subgroups.of(task.survey, by)
    runs = [task.read_predictions(one, reworded=reworded) for one in (a, b)]
    names = {key: run.source for key, run in zip("ab", runs, strict=True)}
    found = Comparison(task=task.name, **names, **comparison.compare(task.survey, runs[0], runs[1], metric))
    if subgroups:
        found["by"] = ByGroup(compare_by(*comparison.on_shared_situations(task.survey, runs[0], runs[1]), subgroups))
    return found


@checks_types
def calibrate(
    task: TaskLike,
    run: RunLike,
    *,
    history: bool = False,
    calibrator: str | Path | None = None,
    save_calibrator: str | Path | None = None,
    reworded: bool = False,
    replace: bool = False,
) -> Predictions:
    """Correct a run's habits, such as too much certainty, by learning from the task's ratings.

    No situation is corrected with what was learnt from its own ratings.

    Args:
        task: as in `score`.
        run: as in `score`.
        history: predict each rater apart, from how they answered the other situations.
        calibrator: a saved calibrator to apply. None is fitted then.
        save_calibrator: a JSON file in which to keep the calibrator.
        reworded: as in `score`.
        replace: write over a `save_calibrator` file that is no calibrator.

    Returns:
        The calibrated Predictions. They have learnt from the raters, so report them as calibrated.

    Example:
        >>> import cogbench
        >>> calibrated = cogbench.calibrate("cogapp_sample", "uniform")
        >>> cogbench.score("cogapp_sample", calibrated)["calibrated"]
        True
    """
    if history and (calibrator or save_calibrator):
        raise CogbenchError("--history is fitted on each run anew. Leave out --calibrator and --save-calibrator.")
    task = as_task(task)
    run = task.read_predictions(run, reworded=reworded)
    if history:
        return personalised(task.survey, run, task.name)
    saved = Path(save_calibrator) if save_calibrator else None
    outputs = Outputs([*task.files, Path(run.source), Path(calibrator) if calibrator else None], replace=replace)
    outputs.check(saved, lambda path: bool(Calibrator.load(path)), "--save-calibrator")
    fitted = Calibrator.load(calibrator) if calibrator else Calibrator.fit(task.survey, run, task.name)
    calibrated = fitted.apply(task.survey, run, reworded=reworded)
    if saved:
        fitted.save(saved)
    return calibrated
