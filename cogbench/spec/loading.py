"""From a task's name or file to a checked TaskSpec."""

import os
import reprlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cogbench.errors import CogbenchError, listing, suggestion
from cogbench.resources import PROMPTS
from cogbench.spec import yaml_limits
from cogbench.spec.schema import TaskSpec
from cogbench.spec.yaml_files import Function, builtin_files, read_yaml

TASK_CLASS = "cogbench.harness.AppraisalTask"
YAML_SUFFIXES = (".yaml", ".yml")
_MOST_PROBLEMS = 10
_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring = 2, 60

Builtins = dict[str, Path]
Model = TypeVar("Model", bound=BaseModel)


@dataclass
class MergedYaml:
    """A file's keys once its parents are merged in, and the file that each key came from."""

    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Path] = field(default_factory=dict)
    inherited_files: int = 0

    @classmethod
    def read(cls, path: Path, builtins: Builtins | None = None, children: tuple[Path, ...] = ()) -> Self:
        """`extends` names one of `builtins`, by default a task."""
        if path.resolve() in children:
            raise CogbenchError(f"{path} includes itself. Remove one `include`.")
        _check_file_count(path, len(children))
        return cls.of(read_yaml(path), path, builtins, children)

    @classmethod
    def of(
        cls, own: dict[str, Any], path: Path, builtins: Builtins | None = None, children: tuple[Path, ...] = ()
    ) -> Self:
        yaml_limits.check_values(own, path)
        config, builtins, children = cls(path), builtins or builtin_files(), (*children, path.resolve())
        if (base := own.get("extends")) is not None:
            if str(base) not in builtins:
                raise CogbenchError(f"{path}: `extends` takes a built-in name. {suggestion(str(base), builtins)}")
            # These describe the built-in file, and would mislabel this one's results.
            config._inherit(
                cls.read(builtins[base], builtins, children), ("task", "class", "task_alias", "description")
            )
        includes = own.get("include") or []
        for name in includes if isinstance(includes, list) else [includes]:
            config._inherit(cls.read(path.parent / str(name), builtins, children))
        config.values |= own
        config.origins |= dict.fromkeys(own, path)
        return config

    def to_spec(self) -> TaskSpec:
        return self.validated(TaskSpec)

    def validated(self, model: type[Model]) -> Model:
        values = {key: _anchored(key, value, self._origin(key).parent) for key, value in self.values.items()}
        try:
            return model.model_validate(values)
        except ValidationError as error:
            faults = error.errors()
            lines = [f"{self._origin(one['loc'][0])}: {explain(one, model)}" for one in faults[:_MOST_PROBLEMS]]
            more = [f"And {len(faults) - len(lines):,} more."] if len(faults) > len(lines) else []
            raise CogbenchError("\n".join(lines + more)) from None

    def anchored(self, key: str, name: str) -> str:
        """`name` as a path, if it is one beside the file that holds `key`."""
        local = _path_from(self._origin(key).parent, name)
        return str(local.resolve()) if local.exists() else name

    def _inherit(self, parent: "MergedYaml", but: tuple[str, ...] = ()) -> None:
        self.inherited_files += 1 + parent.inherited_files
        _check_file_count(self.path, self.inherited_files)
        for key in parent.values:
            if key not in but:
                self.values[key], self.origins[key] = parent.values[key], parent.origins[key]

    def _origin(self, key: object) -> Path:
        return self.origins.get(str(key), self.path)


def _check_file_count(path: Path, count: int) -> None:
    if count > yaml_limits.MAX_FILES:
        raise CogbenchError(f"{path}: `include` brings in more than {yaml_limits.MAX_FILES} files. Merge some.")


def yaml_named(stem: Path) -> Path | None:
    """The file that is `stem` with .yaml or .yml, in any letter case."""
    files = [path for path in stem.parent.glob("*.[yY]*") if path.stem == stem.name and path.is_file()]
    files = [path for path in files if path.suffix.lower() in YAML_SUFFIXES]
    return min(files, key=lambda path: (path.suffix != ".yaml", path), default=None)


def find_task(name_or_path: str | Path) -> Path:
    name, builtins = str(name_or_path), builtin_files()
    if name in builtins:
        return builtins[name]
    if Path(name).suffix.lower() in YAML_SUFFIXES:
        return Path(name)
    if path := yaml_named(Path(name)):
        return path
    raise CogbenchError(f"There is no task {name!r}. Give a name or a YAML file. {suggestion(name, builtins)}")


def group_members(path: Path) -> list[str]:
    """The tasks of a group, or nothing if the file is a task."""
    config = read_yaml(path)
    members = config.get("task", []) if "group" in config else []
    return members if isinstance(members, list) else [members]


def load_spec(path: Path) -> TaskSpec:
    if members := group_members(path):
        raise CogbenchError(f"{path.stem} is a group. Name one of its tasks: {listing(members, 30)}.")
    config = MergedYaml.read(path)
    task_class = config.values.get("class")
    if not isinstance(task_class, Function) or task_class != TASK_CLASS:
        raise CogbenchError(f"{path}: lm-eval needs this line in the task: class: !function {TASK_CLASS}")
    if config.origins.get("task", path) != path:
        raise CogbenchError(f"{path} has the name of the file it includes, so lm-eval would skip it. Add: task: NAME")
    return config.to_spec()


def example_tasks(spec: TaskSpec) -> dict[Path, TaskSpec]:
    """The other tasks that this one's examples need, by their files."""
    paths = map(find_task, spec.examples.tasks if spec.num_fewshot else [])
    return {path: load_spec(path) for path in paths}


def explain(error: ErrorDetails, root: type[BaseModel]) -> str:
    """One of pydantic's errors, in the terms of the YAML."""
    *parents, last = error["loc"]
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    given = _SHORT.repr(error["input"])
    if error["type"] == "extra_forbidden":
        return f"unknown key `{key}`. {suggestion(str(last), _keys_under(root, parents))}"
    if error["type"] == "missing":
        return f"the key `{key}` is missing. Add it."
    if error["type"] == "string_type" and isinstance(error["input"], bool):
        return f"`{key}`: YAML reads a bare true or false as a switch. Put the word in quotes."
    if error["type"] == "model_type":
        return f"`{key}` holds keys of its own, not {given}: {', '.join(_keys_under(root, error['loc']))}."
    if error["type"] == "value_error":
        return f"`{key}`: {error['ctx']['error']}."
    return f"`{key}`: {error['msg']}, not {given}."


def _keys_under(model: type[BaseModel], location: Any) -> list[str]:
    for part in location:
        if part in model.model_fields:
            model = _section_in(model.model_fields[part].annotation) or model
    return [info.alias or name for name, info in model.model_fields.items()]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """Tie a relative path to the file that names it, so that the working directory does not matter."""
    if key == "template" and isinstance(value, str):
        beside = _path_from(folder, value)
        return PROMPTS / value if not beside.exists() and (PROMPTS / value).is_file() else beside
    if key == "examples" and isinstance(value, dict):
        return value | {name: _anchored_tasks(value[name], folder) for name in ("task", "holdout") if name in value}
    if key in ("ratings", "texts", "raters", "questions") and isinstance(value, dict) and not value.get("url"):
        if isinstance(value.get("file"), str):
            return value | {"file": _path_from(folder, value["file"])}
        if isinstance(value.get("dataset"), str) and (folder / value["dataset"]).is_dir():
            return value | {"dataset": str(folder / value["dataset"])}
    return value


def _anchored_tasks(names: Any, folder: Path) -> Any:
    if isinstance(names, list):
        return [_anchored_tasks(name, folder) for name in names]
    return str(_path_from(folder, names)) if isinstance(names, str) and names not in builtin_files() else names


def _path_from(folder: Path, name: str) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111 - Path raises for a name such as ~draft.csv
