"""From a group, or names with commas between them, to the files of their tasks."""

import os
from pathlib import Path
from typing import Any

from cogbench.errors import CogbenchError, excerpt
from cogbench.spec.loading import find_task, group_members, yaml_named
from cogbench.spec.yaml_files import builtin_files, read_yaml


def task_paths(given: str | Path) -> list[Path]:
    """`given` is a task or a group, by name or as a file. Several may stand in one text, as in lm-eval's --tasks."""
    is_list = isinstance(given, str) and not os.path.isfile(given)  # noqa: PTH113 - a long list is no error
    names = [name.strip() for name in str(given).split(",")] if is_list else [given]
    return [path for name in names for path in _tasks_in(find_task(name), ())]


def _tasks_in(path: Path, parents: tuple[Path, ...]) -> list[Path]:
    if path.resolve() in parents:
        raise CogbenchError(f"The group {path} lists itself. Remove that line.")
    members = [_member_file(member, path) for member in group_members(path)]
    return [task for member in members for task in _tasks_in(member, (*parents, path.resolve()))] or [path]


def _member_file(member: Any, group: Path) -> Path:
    """A user's own task lies beside the group's file or below it, and wins over a built-in one, as in lm-eval."""
    name = member["task"] if isinstance(member, dict) and member.keys() == {"task"} else member
    if not isinstance(name, str):
        raise CogbenchError(
            f"{group}: {excerpt(member)} is not a task's name. Give that task a file, and list its name."
        )
    builtins = builtin_files()
    if group in builtins.values():
        return builtins[name]
    if own := yaml_named(group.parent / name):
        return own
    named = (path for path in sorted(group.parent.rglob("*.yaml")) if _defines(path, name))
    if not (found := builtins.get(name) or next(named, None)):
        raise CogbenchError(f"{group} lists {name!r}, which is neither built in nor in a YAML file in that folder.")
    return found


def _defines(path: Path, name: str) -> bool:
    try:
        config = read_yaml(path)
    except CogbenchError:  # The folder may hold other programs' files.
        return False
    return bool(config.get("group", config.get("task")) == name)
