"""`cogbench validate`: everything that a run would check, and what a maintainer wants to see."""

from pathlib import Path

from cogbench.annotation.agreement import krippendorff_alpha
from cogbench.cli.display import show_prompt, show_table
from cogbench.cli.doubts import doubts
from cogbench.cli.kinds import kinds_of_question
from cogbench.errors import CogbenchError, listing
from cogbench.scoring.baselines import BASELINES
from cogbench.scoring.panel_metrics import moments
from cogbench.spec.loading import find_task, group_members, yaml_named
from cogbench.spec.yaml_files import builtin_files
from cogbench.survey import Survey
from cogbench.task import Task, load_task
from cogbench.text_tables import figure


def validate_task(name: str, groups: tuple[Path, ...] = ()) -> None:
    path = find_task(name)
    if path.resolve() in groups:
        raise CogbenchError(f"The group {path} is its own member. Remove it from `task`.")
    if members := group_members(path):
        for member in map(str, members):
            beside = yaml_named(path.parent / member)
            validate_task(str(beside or member), (*groups, path.resolve()))
        for warning in _name_warnings(path):
            print(warning)
        return
    task = load_task(path, offline=True)
    prompts = task.prompts()
    example, count = next(prompts), 1 + sum(1 for _ in prompts)

    print(f"{task.name}, version {task.spec.metadata.version}. {task.spec.description}\n")
    if task.spec.ratings:
        _show_statistics(task.survey)
        _show_baselines(task)
    else:
        print(f"{len(task.survey.situations):,} texts and no ratings. To rate them: cogbench predict MODEL {name}")
    print("", *kinds_of_question(task.spec, task.survey), sep="\n")
    print(f"\nThe first of {count:,} prompts (method: {task.spec.method}):\n")
    show_prompt(example)
    # A built-in corpus is as its authors published it, and a user can do nothing about that.
    has_own_ratings = task.spec.ratings and path not in builtin_files().values()
    warnings = doubts(task.spec, task.survey, task.questionnaire) if has_own_ratings else []
    warnings += _name_warnings(path)
    print(*warnings, f"{task.name} is valid{', but see the warnings above' if warnings else ''}.", sep="\n\n")


def _show_baselines(task: Task) -> None:
    scores = {baseline: task.score(task.baseline(baseline)) for baseline in BASELINES}
    metrics = scores["prior"].metrics
    print()
    show_table(["baseline", *scores], ([name, *(figure(own[name]) for own in scores.values())] for name in metrics))


def _name_warnings(path: Path) -> list[str]:
    if path.suffix.lower() == ".yaml":
        return []
    return [f"Warning: lm-eval finds only files that end in .yaml. Rename {path} to {path.stem}.yaml for a run."]


def _show_statistics(survey: Survey) -> None:
    panels = survey.counts.sum(axis=2)[survey.rated]
    raters = f"{panels.min()}" if panels.min() == panels.max() else f"{panels.min()} to {panels.max()}"
    scale = f", scale {survey.scale}" if survey.is_one_scale else ""
    print(
        f"{len(survey.situations):,} situations, {len(survey.dimensions):,} dimensions{scale}.\n"
        f"{panels.sum():,} ratings in {len(panels):,} of {survey.rated.size:,} cells, with {raters} raters a cell.",
        *survey.notes,
        "",
        sep="\n",
    )
    for name, values in survey.profiles.items():
        print(f"Profile {name}: {listing((value or '(unknown)' for value in values.value_counts().index), 8)}")
    rows = []
    for one, own_scale, counts in zip(survey.dimensions, survey.scales, survey.counts.swapaxes(0, 1), strict=True):
        ratings, pooled = list(own_scale.ratings), counts.sum(axis=0)[: own_scale.size]
        mean, variance = moments(pooled @ ratings, (pooled * ratings) @ ratings, pooled.sum())
        spread = [f"{mean:.2f}", f"{abs(variance) ** 0.5:.2f}"] if one.ordered else ["", ""]
        rows.append([one.name, f"{pooled.sum():,}", *spread, figure(krippendorff_alpha(counts, one.ordered))])
    show_table(["dimension", "ratings", "mean", "sd", "agreement (Krippendorff's alpha)"], rows)
