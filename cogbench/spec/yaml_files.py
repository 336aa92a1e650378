"""Reading task YAML strictly, and finding the built-in files."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cogbench.errors import CogbenchError
from cogbench.files import read_text
from cogbench.resources import TASK_CONFIGS
from cogbench.spec import yaml_limits

_LONGEST_NUMBER = 100


class Function(str):
    """The name after lm-eval's `!function` tag. It is never imported here."""


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML keeps the last of two equal keys without a word.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _as_typed(loader: _Loader, node: yaml.ScalarNode) -> Any:
    """YAML reads No as False, 010 as 8 and 1.10 as 1.1, which would name other labels and columns."""
    if len(node.value) > _LONGEST_NUMBER:
        return node.value
    value = yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
    return value if str(value).lower() == node.value.lower() else node.value


for _kind in ("bool", "int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _as_typed)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor("!function", lambda _, node: Function(node.value))


def parse_yaml(text: str, source: object) -> Any:
    try:
        yaml_limits.check_text(text, source)
        return yaml.load(text, Loader=_Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet its own limit first.
            raise CogbenchError(f"{source}{line}: {yaml_limits.TOO_DEEP}") from None
        raise CogbenchError(
            f"{source}{line}: this is not valid YAML: {error.problem}. "
            "Indent with spaces, write each key once, and put quotes around text that holds a colon or a brace."
        ) from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise CogbenchError(f"{source} is not valid YAML: {error}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > yaml_limits.MAX_BYTES:
        raise CogbenchError(f"{path} is larger than {yaml_limits.MAX_BYTES:,} bytes. Keep data in a table.")
    config = parse_yaml(read_text(path), path)
    if not isinstance(config, dict):
        raise CogbenchError(f"{path} holds no `key: value` lines. `cogbench new-task` writes a task file.")
    return config


@cache
def builtin_files() -> dict[str, Path]:
    """By name: each file is named after its task or group."""
    return {path.stem: path for path in sorted(TASK_CONFIGS.rglob("cogapp*.yaml"), key=lambda path: path.stem)}


@cache
def known_statements() -> dict[str, str]:
    return read_yaml(TASK_CONFIGS / "statements.yml")
