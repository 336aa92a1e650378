"""`cogbench new-task`: a task file for a user's table, written only once the table has been read."""

import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from cogbench.cli.doubts import doubts
from cogbench.cli.kinds import kinds_of_question
from cogbench.corpora.surveys import read_survey
from cogbench.drafting.draft import draft_task
from cogbench.drafting.given import Given
from cogbench.drafting.options import ANCHORS, labelled_scale
from cogbench.errors import CogbenchError, listing
from cogbench.files import write_text
from cogbench.spec.loading import TASK_CLASS, YAML_SUFFIXES, MergedYaml, yaml_named
from cogbench.spec.schema import PLACEHOLDER, TaskSpec
from cogbench.spec.yaml_files import builtin_files
from cogbench.survey import Survey
from cogbench.tables.writing import to_csv

_SCALE = re.compile(r"\s*([-+]?\d+)\s*(?:[-:\N{EN DASH}]|to|\.\.)\s*([-+]?\d+)\s*")
_COMMENTS = {
    "ratings": "Paths start at this file's folder.",
    "columns": "If people rated several texts each, add `rater: COLUMN`, or the intervals will be too narrow.",
    "keep_raters": "Only raters who meet these conditions count, in whichever of their rows the value stands.",
    "keep": "Only rows that meet these conditions count. `cogbench validate` says what each one removes.",
    "scale": "`low` and `high` are the words that the model is given for the two ends.",
    "dimensions": "Use your questionnaire's wording. Add `reverse: true` where the answers run the other way.",
    "template": "A prompt for any study. Without this key, the model is asked to take the writer's view.",
    "method": "exact, sampled, reasoned, avgconf, pairrank or verbalized.",
    "metadata": "Raise the version with any change that moves the scores.",
}
# A message about a table names the keys of a task file, which does not exist yet.
_OPTIONS = {
    "`ratings.encoding`": "--encoding",
    "`texts.encoding`": "--texts-encoding",
    "`ratings.sheet`": "--sheet",
    "`texts.sheet`": "--texts-sheet",
    "`ratings.member`": "--member",
    "`ratings.records`": "--records",
    "`ratings.wide`": "--wide",
    "`wide`": "--wide",
    "`bins`": "--bins",
    "`scale.labels`": "--labels",
    "`missing`": "--missing",
}


class _Quoted(str):
    """Written in quotes, so that a colon or a # that the user types in its place stays text."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(_Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))
_Dumper.add_representer(list, lambda dumper, items: dumper.represent_sequence("tag:yaml.org,2002:seq", items, True))


def write_task(name: str, given: Given, check: bool) -> str:
    """Returns what to tell the user."""
    suffix = Path(name).suffix if Path(name).suffix.lower() in YAML_SUFFIXES else ""
    name = name.removesuffix(suffix)
    path, texts_path = Path(f"{name}.yaml"), Path(f"{name}_texts.csv")
    if not re.fullmatch(r"\w[\w.-]*", name) or name in builtin_files():
        raise CogbenchError(f"{name!r} cannot name a task. Use letters, digits and underscores, and no built-in name.")
    if existing := path if path.exists() else yaml_named(Path(name)):
        raise CogbenchError(f"{existing} exists already. Choose another name, or delete the file.")
    with _in_terms_of_options("Nothing was written. See --help."):
        draft = draft_task(given)
    keys, report = draft.keys, []
    if draft.texts:
        if texts_path.exists():
            raise CogbenchError(f"{texts_path} exists already. Give it as --texts, or delete it.")
        write_text(texts_path, to_csv(pd.DataFrame(draft.texts.items(), columns=[keys["columns"]["id"], "text"])))
        keys = {"ratings": keys["ratings"], "texts": {"file": str(texts_path)}} | keys
        report.append(f"Wrote {texts_path}, from the questions' wordings. Check that each text is whole.")
    try:
        spec = MergedYaml.of({"task": name, "class": TASK_CLASS, **keys}, path).to_spec()
        with _in_terms_of_options(
            f"Nothing was written. See --help, or add --no-check to write {path} and set its keys."
        ):
            if check:
                report += _described(spec, given)
        write_text(path, _as_yaml(name, keys))
    except CogbenchError:
        if draft.texts:
            texts_path.unlink()
        raise
    heading = f"Wrote {path}."
    if suffix.lower() not in ("", ".yaml"):
        heading += " lm-eval finds only files that end in .yaml."
    return "\n".join([heading, *report, *draft.remarks, *_next_steps(name, path, keys["dimensions"])])


def _next_steps(name: str, path: Path, dimensions: dict[str, Any]) -> Iterator[str]:
    if unfilled := [dimension for dimension, keys in dimensions.items() if keys["statement"] == PLACEHOLDER]:
        yield f'Replace "{PLACEHOLDER}" in it with the statement for: {listing(unfilled)}.'
    yield f"Then: cogbench validate {path}"
    yield f"And:  lm_eval --include_path . --tasks {name} --model hf --model_args pretrained=MODEL"


@contextmanager
def _in_terms_of_options(ending: str) -> Iterator[None]:
    try:
        yield
    except CogbenchError as error:
        problem = re.sub("`[^`]+`", lambda key: _OPTIONS.get(key[0], key[0]), str(error))
        raise CogbenchError(f"{problem}\n{ending}") from None


def _described(spec: TaskSpec, given: Given) -> list[str]:
    survey = _read_without_repeating_notes(spec)
    raters = f" Raters: {survey.responses['rater'].nunique():,}." if survey.named_raters else ""
    lines = [f"Situations: {len(survey.situations):,}.{raters} Ratings: {survey.counts.sum():,}."]
    lines += _notes_worth_reading(spec, survey, given)
    lines += kinds_of_question(spec, survey)
    if not given.scale:
        lines.append(
            "The options are guessed from the answers. Check them, and their words, against your questionnaire."
        )
    return [*lines, *doubts(spec, survey)]


def _read_without_repeating_notes(spec: TaskSpec) -> Survey:
    """The report has the survey's notes. Reading logs some of them too, so only its other warnings are let through."""
    logger, held = logging.getLogger("cogbench"), BufferingHandler(capacity=sys.maxsize)
    handlers, propagate = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [held], False
    notes: tuple[str, ...] = ()
    try:
        survey = read_survey(spec, offline=True)
        notes = survey.notes
        return survey
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        for record in held.buffer:
            if not record.getMessage().endswith(notes):
                logger.handle(record)


def _notes_worth_reading(spec: TaskSpec, survey: Survey, given: Given) -> list[str]:
    """The draft has a filter for jsPsych's trials without a situation. That is news only if it costs something."""
    harmless = tuple(
        f"`keep` ({column} is not empty) removes {loss}."
        for column in spec.keep
        if column not in given.keep
        for loss in ("nothing", "0 answers")
    )
    return [note for note in survey.notes if not note.startswith(harmless)]


def _as_yaml(name: str, keys: dict[str, Any]) -> str:
    quoted = {name: own | {"statement": _Quoted(own["statement"])} for name, own in keys["dimensions"].items()}
    text = f"task: {json.dumps(name, ensure_ascii=False)}\nclass: !function {TASK_CLASS}\n"
    for key, value in (keys | {"dimensions": quoted}).items():
        names_raters = key == "columns" and "rater" in value
        if key in _COMMENTS and not names_raters:
            text += f"\n# {_COMMENTS[key]}\n"
        text += yaml.dump({key: value}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    return text


def split_names(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]


def table_keys(file: Path, encoding: str = "utf-8", **others: str | None) -> dict[str, Any]:
    """A path inside the current folder is written relative, so that the folder can be moved or shared."""
    if file.is_absolute() and file.is_relative_to(Path.cwd()):
        file = file.relative_to(Path.cwd())
    keys = {"file": file.as_posix(), "encoding": None if encoding == "utf-8" else encoding, **others}
    return {key: value for key, value in keys.items() if value}


def scale_keys(scale: str | None, labels: list[str], bins: int | None) -> dict[str, Any] | None:
    if not scale:
        if bins:
            raise CogbenchError("--bins cuts up the range of --scale. Give that too, such as --scale 0-100.")
        return labelled_scale(labels) if labels else None
    if not (match := _SCALE.fullmatch(scale)):
        raise CogbenchError(f"--scale takes the lowest and the highest rating, such as 1-7 or -3..3, not {scale!r}.")
    words = {"labels": labels} if labels else ANCHORS
    return {"min": int(match[1]), "max": int(match[2]), **({"bins": bins} if bins else {}), **words}
