"""`cogbench new-task`: a task file for a user's table, written only once the table has been read."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from cogbench.cli.doubts import doubts
from cogbench.corpora.surveys import read_survey
from cogbench.corpora.wording import known_statement
from cogbench.errors import CogbenchError, listing
from cogbench.spec.loading import TASK_CLASS, YAML_SUFFIXES, MergedYaml, yaml_named
from cogbench.spec.schema import PLACEHOLDER
from cogbench.spec.yaml_files import builtin_files

_SCALE = re.compile(r"\s*([-+]?\d+)\s*(?:[-:\N{EN DASH}]|to|\.\.)\s*([-+]?\d+)\s*")
_COMMENTS = {
    "ratings": "Paths start at this file's folder.",
    "columns": "If people rated several texts each, add `rater: COLUMN`, or the intervals will be too narrow.",
    "scale": "`low` and `high` are the words that the model is given for the two ends.",
    "dimensions": "Use your questionnaire's wording. Add `reverse: true` where the answers run the other way.",
    "method": "exact, sampled, reasoned, avgconf, pairrank or verbalized.",
    "metadata": "Raise the version with any change that moves the scores.",
}
# A message about a table names the keys of a task file, which does not exist yet.
_OPTIONS = {
    "`ratings.encoding`": "--encoding",
    "`texts.encoding`": "--texts-encoding",
    "`ratings.sheet`": "--sheet",
    "`texts.sheet`": "--texts-sheet",
    "`scale.labels`": "--labels",
    "`missing`": "--missing",
}


class _Quoted(str):
    """Written in quotes, so that a colon or a # that the user types in its place stays text."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(_Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))


def write_task(
    name: str,
    tables: dict[str, dict[str, str]],
    columns: dict[str, str | None],
    dimensions: str,
    scale: str,
    labels: str | None,
    missing: str | None,
    check: bool,
) -> str:
    """Returns what to tell the user."""
    suffix = Path(name).suffix if Path(name).suffix.lower() in YAML_SUFFIXES else ""
    name = name.removesuffix(suffix)
    path = Path(f"{name}.yaml")
    if not re.fullmatch(r"\w[\w.-]*", name) or name in builtin_files():
        raise CogbenchError(f"{name!r} cannot name a task. Use letters, digits and underscores, and no built-in name.")
    if existing := path if path.exists() else yaml_named(Path(name)):
        raise CogbenchError(f"{existing} exists already. Choose another name, or delete the file.")
    statements = {dimension: known_statement(dimension) or PLACEHOLDER for dimension in _split(dimensions)}
    sections = {
        **tables,
        "columns": {key: column for key, column in columns.items() if column},
        "scale": _scale(scale, labels),
        **({"missing": _split(missing)} if missing else {}),
        "dimensions": {dimension: {"statement": _Quoted(statement)} for dimension, statement in statements.items()},
        "method": "exact",
        "metadata": {"version": 1},
    }
    spec = MergedYaml.of({"task": name, "class": TASK_CLASS, **sections}, path).to_spec()
    try:
        survey = read_survey(spec, offline=True) if check else None
    except CogbenchError as error:
        problem = re.sub("`[^`]+`", lambda key: _OPTIONS.get(key[0], key[0]), str(error))
        raise CogbenchError(
            f"{problem}\nNothing was written. See --help, or add --no-check to write {path} and set its keys."
        ) from None

    text = f"task: {json.dumps(name, ensure_ascii=False)}\nclass: !function {TASK_CLASS}\n"
    for key, value in sections.items():
        text += f"\n# {_COMMENTS[key]}\n" if key in _COMMENTS else ""
        text += yaml.dump({key: value}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise CogbenchError(f"Cannot write {path} ({error.strerror}). Run this in another folder.") from None

    unfilled = [dimension for dimension, statement in statements.items() if statement == PLACEHOLDER]
    return "\n".join(
        [
            f"Wrote {path}." + " lm-eval finds only files that end in .yaml." * (suffix.lower() not in ("", ".yaml")),
            *(
                [
                    f"Situations: {len(survey.situations):,}. Ratings: {survey.counts.sum():,}.",
                    *survey.notes,
                    *doubts(spec, survey),
                ]
                if survey
                else []
            ),
            *([f'Replace "{PLACEHOLDER}" in it with the statement for: {listing(unfilled)}.'] if unfilled else []),
            f"Then: cogbench validate {path}",
            f"And:  lm_eval --include_path . --tasks {name} --model hf --model_args pretrained=MODEL",
        ]
    )


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


def table_keys(file: Path, encoding: str, sheet: str | None) -> dict[str, str]:
    """A path inside the current folder is written relative, so that the folder can be moved or shared."""
    if file.is_absolute() and file.is_relative_to(Path.cwd()):
        file = file.relative_to(Path.cwd())
    keys = {"file": file.as_posix(), "encoding": None if encoding == "utf-8" else encoding, "sheet": sheet}
    return {key: value for key, value in keys.items() if value}


def _scale(scale: str, labels: str | None) -> dict[str, Any]:
    if not (match := _SCALE.fullmatch(scale)):
        raise CogbenchError(f"--scale takes the lowest and the highest rating, such as 1-7 or -3..3, not {scale!r}.")
    words = {"labels": _split(labels)} if labels else {"low": "Not at all", "high": "Extremely"}
    return {"min": int(match[1]), "max": int(match[2]), **words}
