"""A report's warnings: each caveat once, with the systems and the tasks that it is about."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from cogbench.errors import listing
from cogbench.scoring.caveats import run_caveats, study_caveats

# Scores, by what their task is called.
ByTask = Mapping[str, Mapping[str, Any]]


def run_warnings(systems: Mapping[str, ByTask], priors: ByTask) -> list[str]:
    """`priors` has the `prior` baseline on every task. Tasks are named only if a caveat does not hold for all."""
    subjects = defaultdict(list)
    for name, scores in systems.items():
        for note, tasks in _tasks_of_each(run_caveats, scores).items():
            subjects[note].append(f"{name}, on {tasks}" if tasks else name)
    of_systems = [f"{'; '.join(names)}: {note}" for note, names in subjects.items()]
    of_tasks = [f"{tasks}: {note}" if tasks else note for note, tasks in _tasks_of_each(study_caveats, priors).items()]
    return of_systems + of_tasks


def _tasks_of_each(caveats: Callable[[Mapping[str, Any]], list[str]], scores: ByTask) -> dict[str, str]:
    """For each caveat, the tasks that have it, or "" if all do."""
    tasks = defaultdict(list)
    for task, own in scores.items():
        for note in caveats(own):
            tasks[note].append(task)
    return {note: "" if len(own) == len(scores) else listing(own, 30) for note, own in tasks.items()}
