"""From a task's name or file to a checked TaskSpec."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cogbench.errors import CogbenchError, suggestion
from cogbench.spec.schema import TaskSpec
from cogbench.spec.yaml_files import Function, builtin_files, read_yaml

TASK_CLASS = "cogbench.harness.AppraisalTask"


@dataclass
class Config:
    """A task's keys once its parents are merged in, and the file that each key came from."""

    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, children: tuple[Path, ...] = ()) -> Self:
        if path.resolve() in children:
            raise CogbenchError(f"{path} includes itself. Remove one `include`.")
        return cls.of(read_yaml(path), path, children)

    @classmethod
    def of(cls, own: dict[str, Any], path: Path, children: tuple[Path, ...] = ()) -> Self:
        config = cls(path)
        for parent in _parents(own, path):
            inherited = cls.read(parent, (*children, path.resolve()))
            config.values |= inherited.values
            config.origins |= inherited.origins
        if own.get("extends"):
            # They describe the built-in task, and would mislabel this one's results.
            for key in ("task", "class", "task_alias", "description"):
                if config.origins.get(key) in builtin_files().values():
                    del config.values[key], config.origins[key]
        config.values |= own
        config.origins |= dict.fromkeys(own, path)
        return config

    def to_spec(self) -> TaskSpec:
        values = {key: _anchored(key, value, self._origin(key).parent) for key, value in self.values.items()}
        try:
            return TaskSpec.model_validate(values)
        except ValidationError as error:
            raise CogbenchError("\n".join(self._explain(details) for details in error.errors())) from None

    def _origin(self, key: object) -> Path:
        return self.origins.get(str(key), self.path)

    def _explain(self, error: ErrorDetails) -> str:
        return f"{self._origin(error['loc'][0])}: {explain(error, TaskSpec)}"


def find_task(name_or_path: str | Path) -> Path:
    name, builtins = str(name_or_path), builtin_files()
    if name in builtins:
        return builtins[name]
    if Path(name).suffix in (".yaml", ".yml"):
        return Path(name)
    if Path(f"{name}.yaml").is_file():
        return Path(f"{name}.yaml")
    raise CogbenchError(f"There is no task {name!r}. Give a name or a YAML file. {suggestion(name, builtins)}")


def group_members(path: Path) -> list[str]:
    """The tasks of a group, or nothing if the file is a task."""
    config = read_yaml(path)
    return list(config.get("task", [])) if "group" in config else []


def load_spec(path: Path) -> TaskSpec:
    if members := group_members(path):
        raise CogbenchError(f"{path.stem} is a group. Name one of its tasks: {', '.join(map(str, members))}.")
    config = Config.read(path)
    task_class = config.values.get("class")
    if not isinstance(task_class, Function) or task_class != TASK_CLASS:
        raise CogbenchError(f"{path}: lm-eval needs this line in the task: class: !function {TASK_CLASS}")
    return config.to_spec()


def explain(error: ErrorDetails, root: type[BaseModel]) -> str:
    """One of pydantic's errors, in the terms of the YAML."""
    *parents, last = error["loc"]
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    if error["type"] == "extra_forbidden":
        return f"unknown key `{key}`. {suggestion(str(last), _keys_under(root, parents))}"
    if error["type"] == "missing":
        return f"the key `{key}` is missing. Add it."
    if error["type"] == "string_type" and isinstance(error["input"], bool):
        return f"`{key}`: YAML reads a bare yes, no, on, off, true or false as a switch. Put the word in quotes."
    if error["type"] == "model_type":
        return f"`{key}` holds keys of its own, not {error['input']!r}: {', '.join(_keys_under(root, error['loc']))}."
    if error["type"] == "value_error":
        return f"`{key}`: {error['ctx']['error']}."
    return f"`{key}`: {error['msg']}, not {error['input']!r}."


def _keys_under(model: type[BaseModel], location: Any) -> list[str]:
    for part in location:
        if part in model.model_fields:
            model = _section_in(model.model_fields[part].annotation) or model
    return [info.alias or name for name, info in model.model_fields.items()]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _parents(config: dict[str, Any], path: Path) -> list[Path]:
    includes = config.get("include") or []
    parents = [path.parent / str(name) for name in (includes if isinstance(includes, list) else [includes])]
    if (base := config.get("extends")) is None:
        return parents
    if str(base) not in builtin_files():
        raise CogbenchError(f"{path}: `extends` takes a built-in task. {suggestion(str(base), builtin_files())}")
    return [builtin_files()[base], *parents]


def _anchored(key: str, value: Any, folder: Path) -> Any:
    """Tie a relative path to the file that names it, so that the working directory does not matter."""
    if key == "template" and isinstance(value, str):
        return folder / Path(value).expanduser()
    if key in ("ratings", "texts", "questions") and isinstance(value, dict) and not value.get("url"):
        if isinstance(value.get("file"), str):
            return value | {"file": folder / Path(value["file"]).expanduser()}
        if isinstance(value.get("dataset"), str) and (folder / value["dataset"]).is_dir():
            return value | {"dataset": str(folder / value["dataset"])}
    return value
