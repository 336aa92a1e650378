"""The keys of a new task: what the user gave, and for the rest what the export shows."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from cogbench.corpora.wording import known_statement
from cogbench.drafting import checks, groups, options
from cogbench.drafting.layout import Layout
from cogbench.drafting.questions import Question, is_likely, questions_in
from cogbench.errors import CogbenchError, listing
from cogbench.prompting.questionnaire import NEUTRAL_TEMPLATE
from cogbench.spec.schema import PLACEHOLDER, Columns
from cogbench.tables.values import folded

Keys = dict[str, Any]


@dataclass(frozen=True)
class Given:
    """What the user said, in a task file's keys. `choices` names the dimensions whose options have no order."""

    tables: dict[str, Keys]
    columns: Keys
    dimensions: list[str]
    scale: Keys | None
    choices: list[str]
    missing: list[str]
    keep: Keys

    @property
    def is_whole(self) -> bool:
        return bool({"id", "text"} <= self.columns.keys() and self.dimensions and self.scale and not self.choices)


@dataclass
class Draft:
    """`texts` are by id, and need a file, if the export holds them only in its wordings."""

    keys: Keys
    remarks: list[str] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)


def draft_task(given: Given) -> Draft:
    layout = Layout(deepcopy(given.tables), dict(given.columns), given.dimensions)
    try:
        with _quietly():
            layout.complete()
    except CogbenchError:
        if not given.is_whole:
            raise
        # Reading the table by the user's own keys will say best what is wrong with it.
        as_given = {name: {"statement": _statement(name, ""), "scale": given.scale} for name in given.dimensions}
        return Draft(_keys(given.tables, given.columns, {"keep": given.keep}, given.missing, as_given))
    draft = Draft({})
    found = questions_in(layout)
    questions = _chosen(found, given, layout)
    non_answers = {
        name: [] if given.scale else one.answers.without(given.missing).non_answers for name, one in questions.items()
    }
    answers = {name: one.answers.without([*given.missing, *non_answers[name]]) for name, one in questions.items()}
    dimensions = _dimensions(questions, answers, given, layout)
    guessed_missing = list(dict.fromkeys(word for name in dimensions for word in non_answers[name]))
    if guessed_missing:
        draft.remarks.append(f"Read as no rating: {listing(guessed_missing)}. `missing` lists them.")
    missing = [*given.missing, *guessed_missing]
    for name, own in dimensions.items():
        # One question's code for no answer may be a rating on another's slider.
        if answers[name].without(guessed_missing).values != answers[name].values:
            own["missing"] = [*given.missing, *non_answers[name]]
    used = {question.column for name, question in questions.items() if name in dimensions}
    unused = [name for name, one in found.items() if one.column not in used and one.answers.without(()).is_plain]
    if unused and not given.dimensions:
        draft.remarks.append(f"Not taken for questions: {listing(unused)}. --dimensions names the ones to use.")
    if layout.groups and "texts" not in layout.tables and "text" not in layout.columns:
        draft.texts = groups.texts_in_wordings(layout.groups, list(dimensions), layout.rows.wordings)
        if not draft.texts:
            raise CogbenchError(
                f"{layout.rows.source} does not hold the situations' texts. Give --texts, a table with the columns "
                f"id and text, and a row for each of: {listing(layout.groups)}."
            )
        layout.columns["text"] = "text"
    filters = _filters(layout, given, draft.remarks)
    draft.keys = _keys(layout.tables, layout.columns, filters, missing, dimensions)
    return draft


@contextmanager
def _quietly() -> Iterator[None]:
    """The task is read again once it is drafted, which would repeat every warning."""
    logger = logging.getLogger("cogbench.tables")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _chosen(found: dict[str, Question], given: Given, layout: Layout) -> dict[str, Question]:
    by_name = {folded(name): one for own, one in found.items() for name in (one.column, own)}
    absent = options.Answers([], 0, {})
    named = {name: by_name.get(folded(name), Question(name, absent)) for name in (*given.dimensions, *given.choices)}
    if given.dimensions:
        return named
    likely = {name: one for name, one in found.items() if is_likely(one, layout) or one in named.values()}
    return likely | {name: one for name, one in named.items() if one not in likely.values()}


def _dimensions(
    questions: dict[str, Question], answers: dict[str, options.Answers], given: Given, layout: Layout
) -> dict[str, Keys]:
    guessed, dimensions = options.options_of(answers), {}
    for name, question in questions.items():
        scale = guessed.get(name, {}).get("scale")
        if {folded(name), folded(question.column)} & set(map(folded, given.choices)) and answers[name].values:
            own = options.choices_of(answers[name])
        elif given.scale and (given.dimensions or options.fits(answers[name], given.scale)):
            own = (
                options.counted_from_zero(given.scale, answers[name]) if question.from_zero else {"scale": given.scale}
            )
        elif question.from_zero and isinstance(scale, dict):
            own = options.counted_from_zero(scale | {"min": 1, "max": scale["max"] + 1}, answers[name])
        elif question.from_zero and scale and answers[name].numbers:
            own = {"choices": dict(options.TWO_POSITIONS)}
        elif name in guessed:
            own = guessed[name]
        elif given.dimensions or name in given.choices:
            raise CogbenchError(
                f"{layout.rows.source}: cannot tell the options of {name!r} from its answers "
                f"({listing(answers[name].values, 5) or 'there are none'}). Check the name, or give --scale."
            )
        else:
            continue
        place = {
            "column": question.column if folded(question.column) != folded(name) else None,
            "where": question.where,
        }
        dimensions[name] = {key: value for key, value in place.items() if value}
        dimensions[name] |= {"statement": _statement(name, question.wording), **own}
    if not dimensions:
        raise CogbenchError(f"{layout.rows.source}: found no column of ratings. Give --dimensions and --scale.")
    return dimensions


def _statement(name: str, wording: str) -> str:
    is_sentence = " " in wording and folded(wording) != folded(name)
    return " ".join(wording.split()) if is_sentence else known_statement(name) or PLACEHOLDER


def _filters(layout: Layout, given: Given, remarks: list[str]) -> dict[str, Keys]:
    frame, keep = layout.rows.frame, {}
    if layout.is_survey or layout.is_jspsych or layout.groups:
        taken = {*map(folded, given.keep), *(folded(one) for own in layout.groups.values() for one in own.values())}
        others = [column for column in map(str, frame) if folded(column) not in taken]
        keep = checks.export_filters(layout.rows, others, remarks)
    keep |= given.keep
    if not layout.is_jspsych or not (id_column := layout.column(layout.columns["id"])):
        return {"keep": keep}
    # A check is a trial of its own, so it removes its rater and not its row.
    rated = frame[frame[id_column] != ""]
    apart = {name for name in keep if (column := layout.column(name)) and (rated[column] == "").any()}
    return {
        "keep_raters": {name: keep[name] for name in keep if name in apart},
        "keep": {id_column: {"not": ""}} | {name: keep[name] for name in keep if name not in apart},
    }


def _keys(
    tables: dict[str, Keys], columns: Keys, filters: dict[str, Keys], missing: list[str], dimensions: dict[str, Keys]
) -> Keys:
    """The options that most dimensions have become the task's."""
    own_options: dict[str, Keys] = {
        name: {key: own[key] for key in ("scale", "recode") if key in own} for name, own in dimensions.items()
    }
    counts = Counter(repr(own) for own in own_options.values() if own)
    shared = max(own_options.values(), key=lambda own: counts[repr(own)])
    for name, own in dimensions.items():
        if own_options[name] == shared:
            dimensions[name] = {key: value for key, value in own.items() if key not in shared}
    is_ours = all(known_statement(name) for name in dimensions)
    columns = {key: columns[key] for key in Columns.model_fields if key in columns}
    keys: Keys = {**tables, "columns": columns, **filters, **shared, "missing": missing, "dimensions": dimensions}
    keys |= {"template": None if is_ours else NEUTRAL_TEMPLATE, "method": "exact", "metadata": {"version": 1}}
    return {key: value for key, value in keys.items() if value}
