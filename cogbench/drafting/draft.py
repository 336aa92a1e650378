"""The keys of a new task: what the user gave, and for the rest what the export shows."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field

from cogbench.corpora.wording import known_statement
from cogbench.drafting import checks, groups
from cogbench.drafting.completion import complete_layout
from cogbench.drafting.dimensions import chosen_questions, dimension_keys, remarks_on_options, statement
from cogbench.drafting.given import Given
from cogbench.drafting.layout import Keys, Layout
from cogbench.drafting.questions import Question, questions_in
from cogbench.errors import CogbenchError, listing
from cogbench.prompting.questionnaire import NEUTRAL_TEMPLATE
from cogbench.spec.schema import Columns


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
            complete_layout(layout)
    except CogbenchError:
        if not given.is_whole:
            raise
        # Reading the table by the user's own keys will say best what is wrong with it.
        as_given = {name: {"statement": statement(name), "scale": given.scale} for name in given.dimensions}
        return Draft(_task_keys(given.tables, given.columns, {"keep": given.keep}, given.missing, as_given))
    remarks: list[str] = []
    found = questions_in(layout)
    questions = chosen_questions(found, given, layout)
    dimensions, missing = _dimensions_and_missing(questions, given, layout.rows.source, remarks)
    if not given.dimensions:
        _remark_on_unused(found, {questions[name].column for name in dimensions}, remarks)
    texts = {}
    if layout.groups and "texts" not in layout.tables and "text" not in layout.columns:
        texts = _texts_in_wordings(layout, list(dimensions))
        layout.columns["text"] = "text"
    filters = checks.filter_keys(layout, given.keep, remarks)
    return Draft(_task_keys(layout.tables, layout.columns, filters, missing, dimensions), remarks, texts)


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


def _dimensions_and_missing(
    questions: dict[str, Question], given: Given, source: str, remarks: list[str]
) -> tuple[dict[str, Keys], list[str]]:
    """The task's keys `dimensions` and `missing`."""
    non_answers, answers = {}, {}
    for name, question in questions.items():
        non_answers[name] = [] if given.scale else question.answers.without(given.missing).non_answers
        answers[name] = question.answers.without(given.missing + non_answers[name])
    dimensions = dimension_keys(questions, answers, given, source)
    guessed_missing = list(dict.fromkeys(word for name in dimensions for word in non_answers[name]))
    if guessed_missing:
        remarks.append(f"Read as no rating: {listing(guessed_missing)}. `missing` lists them.")
    for name, keys in dimensions.items():
        remarks.extend(remarks_on_options(name, keys, answers[name], given))
        # One question's code for no answer may be a rating on another's slider.
        if answers[name].without(guessed_missing).values != answers[name].values:
            keys["missing"] = given.missing + non_answers[name]
    return dimensions, given.missing + guessed_missing


def _remark_on_unused(found: dict[str, Question], used_columns: set[str], remarks: list[str]) -> None:
    unused = [
        name for name, one in found.items() if one.column not in used_columns and one.answers.without(()).is_plain
    ]
    if unused:
        remarks.append(f"Not taken for questions: {listing(unused)}. --dimensions names the ones to use.")


def _texts_in_wordings(layout: Layout, questions: list[str]) -> dict[str, str]:
    texts = groups.texts_in_wordings(layout.groups, questions, layout.rows.wordings)
    if not texts:
        raise CogbenchError(
            f"{layout.rows.source} does not hold the situations' texts. Give --texts, a table with the columns "
            f"id and text, and a row for each of: {listing(layout.groups)}."
        )
    return texts


def _task_keys(
    tables: dict[str, Keys], columns: Keys, filters: dict[str, Keys], missing: list[str], dimensions: dict[str, Keys]
) -> Keys:
    """In the order in which they are written, and without the empty ones."""
    shared_scale = _commonest_scale(dimensions)
    are_appraisals = all(known_statement(name) for name in dimensions)
    keys: Keys = {
        **tables,
        "columns": {role: columns[role] for role in Columns.model_fields if role in columns},
        **filters,
        **shared_scale,
        "missing": missing,
        "dimensions": {name: _without_shared(own, shared_scale) for name, own in dimensions.items()},
        "template": None if are_appraisals else NEUTRAL_TEMPLATE,
        "method": "exact",
        "metadata": {"version": 1},
    }
    return {key: value for key, value in keys.items() if value}


def _scale_keys(dimension: Keys) -> Keys:
    return {key: dimension[key] for key in ("scale", "recode") if key in dimension}


def _commonest_scale(dimensions: dict[str, Keys]) -> Keys:
    """The scale that most dimensions have is written once, as the task's."""
    scales = [_scale_keys(dimension) for dimension in dimensions.values()]
    counts = Counter(repr(scale) for scale in scales if scale)
    return max(scales, key=lambda scale: counts[repr(scale)])


def _without_shared(dimension: Keys, shared_scale: Keys) -> Keys:
    if _scale_keys(dimension) != shared_scale:
        return dimension
    return {key: value for key, value in dimension.items() if key not in shared_scale}
