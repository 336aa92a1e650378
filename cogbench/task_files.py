"""The files that a task is read from, so that no command writes over them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jinja2 import Environment, TemplateSyntaxError, meta

from cogbench.errors import CogbenchError
from cogbench.files import read_text
from cogbench.resources import PROMPTS, TASK_CONFIGS
from cogbench.spec.loading import example_tasks
from cogbench.spec.schema import TableSource, TaskSpec
from cogbench.spec.yaml_files import read_yaml
from cogbench.tables.opening import paths_of


def task_files(spec: TaskSpec, path: Path) -> Iterator[Path]:
    """A folder stands for all that is in it. The built-in folders cover whatever the task extends."""
    yield from (TASK_CONFIGS, PROMPTS, *_data_files(spec, path))
    with suppress(CogbenchError):  # Scoring needs no examples.
        for other_path, other in example_tasks(spec).items():
            yield from _data_files(other, other_path)
    if spec.template:
        yield from _template_files(spec.template)


def _data_files(spec: TaskSpec, path: Path) -> Iterator[Path]:
    yield from _yaml_files(path)
    for table in spec.tables:
        yield from table_files(table)


def _yaml_files(path: Path) -> Iterator[Path]:
    """A YAML file that has been loaded, and so has no circle of includes, with all that it includes."""
    yield path
    includes = read_yaml(path).get("include") or []
    for name in includes if isinstance(includes, list) else [includes]:
        yield from _yaml_files(path.parent / str(name))


def table_files(table: TableSource) -> Iterator[Path]:
    if table.dataset:
        yield Path(table.dataset)
    else:
        with suppress(CogbenchError):  # A table that is not there cannot be lost.
            yield from paths_of(table, offline=True).values()


def _template_files(template: Path) -> list[Path]:
    found = [template]
    for path in found:
        # Scoring needs no template, so a missing or faulty one is no error here.
        with suppress(CogbenchError, TemplateSyntaxError):
            names = meta.find_referenced_templates(Environment().parse(read_text(path)))
            found += {folder / name for name in names if name for folder in (template.parent, PROMPTS)} - set(found)
    return found
