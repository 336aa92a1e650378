"""What a task is called above its column: "FGE (paper)" for cogapp_fge_paper."""

from collections import Counter

from cogbench.rendering.board_texts import CORPORA
from cogbench.spec.yaml_files import builtin_files
from cogbench.task import Task


def task_titles(tasks: list[Task]) -> dict[str, str]:
    """By the task's name. No two are equal."""
    titles = {task.name: _title(task) for task in tasks}
    counts = Counter(titles.values())
    return {name: title if counts[title] == 1 else name for name, title in titles.items()}


def _title(task: Task) -> str:
    if builtin_files().get(task.name) != task.path:
        return task.spec.task_alias or task.name
    _, folder, *changes = task.name.split("_")
    changes += ["model-labelled"] * (folder == "sample")
    corpus = CORPORA[folder].name if folder in CORPORA else folder.capitalize()
    return f"{corpus} ({' '.join(changes)})" if changes else corpus
