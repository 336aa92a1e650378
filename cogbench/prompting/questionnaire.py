"""The questions that a task puts to a model."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from cogbench.errors import CogbenchError, listing
from cogbench.files import json_hash
from cogbench.prompting import profiles
from cogbench.prompting.examples import NO_EXAMPLES, Choose, ExampleWriter
from cogbench.prompting.reordering import as_shown, check_numbers_can_move
from cogbench.prompting.templates import Message, Template
from cogbench.resources import PROMPTS
from cogbench.spec.schema import PLACEHOLDER, TaskSpec
from cogbench.survey import MISSING, Answers, Dimension, Survey

# For a study whose questions are not appraisals of the writer's feelings.
NEUTRAL_TEMPLATE = "neutral.j2"


@dataclass(frozen=True)
class Question:
    """One prompt, and how many people's ratings its answer is compared with. An encoder reads `text` and `profile`."""

    item_id: str
    dimension: str
    rater: str | None
    messages: list[Message]
    panel_size: int
    answers: Answers
    text: str = ""
    profile: str = ""

    @property
    def key(self) -> dict[str, str]:
        rater = {} if self.rater is None else {"rater": self.rater}
        return {"item_id": self.item_id, "dimension": self.dimension, **rater}

    @property
    def label(self) -> str:
        rater = "" if self.rater is None else f", rater {self.rater!r}"
        return f"situation {self.item_id!r}, dimension {self.dimension!r}{rater}"


def prompts_hash(questions: Iterable[Question]) -> str:
    return json_hash([question.messages for question in questions])


class Questionnaire:
    """A question per rated cell or, with profiles or histories, per rating. An unrated text has one profile."""

    def __init__(self, spec: TaskSpec, survey: Survey, choose_examples: Choose | None = None) -> None:
        if unfilled := [one.name for one in survey.dimensions if PLACEHOLDER in one.statement or not one.statement]:
            raise CogbenchError(f"Write what the model should rate in the `statement` of: {listing(unfilled)}.")
        if unfilled := [one.name for one in survey.dimensions if PLACEHOLDER in str(one.options)]:
            raise CogbenchError(f'Put the raters\' own options in place of "{PLACEHOLDER}" for: {listing(unfilled)}.')
        profiles.check_available(spec.profile, survey.profiles.columns.tolist())
        self._survey, self._per_rater = survey, spec.per_rater and not survey.responses.empty
        self._has_prompts = True
        self._examples: ExampleWriter | None = None
        self._situations = survey.situations.reset_index().to_dict("records")
        self._raters = survey.responses["rater"].tolist()
        self._profiles: list[Any] = survey.profiles.to_dict("records") if spec.profile else []
        self._descriptions = [self._describe(response, spec.profile) for response in range(len(self._profiles))]
        if spec.profile and not any(self._descriptions):
            raise CogbenchError(
                "`profile` asks for profiles, but nothing is known of any rater. Check `columns.profile`."
            )
        self.template = Template(spec.template or PROMPTS / _default_template(spec, survey))
        self._answers, self._of_dimension = spec.answers, _dimension_variables(spec, survey)
        self._check_template()
        self._check_options()
        if spec.option_order:
            self._check_order(_dimension_variables(spec.model_copy(update={"option_order": None}), survey))
        if spec.profile:
            columns = survey.profiles.columns.tolist()
            profiles.check_used(spec.profile, columns, [column for column in columns if self._reads(column)])
        if choose_examples:
            self._examples = ExampleWriter(spec, choose_examples, self.fields_shown())
            variables = self._variables(0, survey.dimensions[0], 0 if self._per_rater else None)
            self._examples.check(self.template, variables)

    def narrowed(self, survey: Survey, *, has_prompts: bool = True) -> Self:
        """For the same texts on some of the dimensions. Each prompt stays as it is in the whole task.

        An encoder reads no prompts, and need not wait for them to be rendered.
        """
        narrow = copy(self)
        narrow._survey, narrow._has_prompts = survey, has_prompts  # noqa: SLF001 - a copy of this very object
        return narrow

    def count(self, situation: int) -> int:
        survey = self._survey
        return int(survey.counts[situation].sum() if self._per_rater else survey.asked[situation].sum())

    def keys(self, situations: Sequence[int]) -> pd.DataFrame:
        """The `key` of each question about these situations, in the survey's order."""
        survey = self._survey
        owner = survey.responses["situation"].to_numpy() if self._per_rater else np.arange(len(survey.situations))
        rated = survey.points != MISSING if self._per_rater else survey.asked
        unit, dimension = np.nonzero(rated & np.isin(owner, situations)[:, None])
        keys = {
            "item_id": survey.situations.index[owner[unit]],
            "dimension": pd.Index(survey.dimension_names)[dimension],
        }
        return pd.DataFrame(keys | ({"rater": pd.Index(self._raters)[unit]} if self._per_rater else {}))

    def about(self, situation: int) -> Iterator[Question]:
        survey, item_id = self._survey, self._situations[situation]["item_id"]
        for response in survey.responses_to(situation) if self._per_rater else [None]:
            asked = survey.asked[situation] if response is None else survey.points[response] != MISSING
            sizes = np.maximum(survey.counts[situation].sum(axis=1), 1) if response is None else asked
            rater = None if response is None else self._raters[response]
            for position in np.flatnonzero(asked):
                dimension = survey.dimensions[position]
                variables = self._variables(situation, dimension, response)
                text, profile = variables["text"], variables["profile"]
                # Stored work is found by the text and the messages, so the profile has to be among those.
                messages = self.template.messages(variables) if self._has_prompts else [{"content": profile}]
                size, answers = int(sizes[position]), self._answers[dimension.name]
                yield Question(item_id, dimension.name, rater, messages, size, answers, text, profile)

    def fingerprint(self, situations: Iterable[int]) -> str:
        """What a run on these situations records as `prompts_sha256`."""
        return json_hash([prompts_hash(self.about(situation)) for situation in situations])

    def wording(self, situation: int, dimension: int) -> str:
        """A cell's prompt as one text. In a profile task it has the first rater's profile, whoever rated the cell."""
        variables = self._variables(situation, self._survey.dimensions[dimension], 0 if self._per_rater else None)
        return "\n".join(message["content"] for message in self.template.messages(variables))

    def fields_shown(self) -> list[str]:
        """Those of the situations' other fields that the template shows."""
        variables = self._variables(0, self._survey.dimensions[0], 0 if self._per_rater else None)
        messages, situation = self.template.messages(variables), variables["situation"]
        fields = self._survey.situations.columns.drop("text")
        changed = {name: variables | {"situation": situation | {name: "?"}} for name in fields}
        return [name for name, own in changed.items() if self.template.messages(own) != messages]

    def _reads(self, column: str) -> bool:
        """Whether the template itself uses this part of a rater's profile."""
        variables = self._variables(0, self._survey.dimensions[0], 0)
        without = {name: value for name, value in variables["rater"].items() if name != column}
        try:
            return self.template.messages(variables | {"rater": without}) != self.template.messages(variables)
        except CogbenchError:
            return True

    def _describe(self, response: int, kinds: list[str]) -> str:
        try:
            return profiles.describe(self._profiles[response], kinds)
        except CogbenchError as error:
            owner = self._raters[response] if self._per_rater else self._situations[response]["item_id"]
            raise CogbenchError(f"For {'rater' if self._per_rater else 'the text'} {owner!r}, {error}") from None

    def _variables(self, situation: int, dimension: Dimension, response: int | None) -> dict[str, Any]:
        person, text = situation if response is None else response, self._situations[situation]["text"]
        rater = self._raters[person] if self._per_rater else None
        return {
            **self._of_dimension[dimension.name],
            **(self._examples.variables(text, rater, dimension.name) if self._examples else NO_EXAMPLES),
            "text": text,
            "situation": self._situations[situation],
            "profile": self._descriptions[person] if self._profiles else "",
            "rater": self._profiles[person] if self._profiles else {},
        }

    def _check_template(self) -> None:
        """A template that ignores what the task varies would still give numbers, and they would mean nothing."""
        first, situation = self._survey.dimensions[0], self._situations[0]
        variables = self._variables(0, first, 0 if self._per_rater else None)
        changes: dict[str, dict[str, Any]] = {
            "text": {"text": "?", "situation": dict.fromkeys(situation, "?") | {"item_id": situation["item_id"]}},
            "statement": {"statement": "?", "dimension": replace(variables["dimension"], name="?", statement="?")},
        }
        if self._profiles:
            changes["profile"] = {"profile": "?", "rater": dict.fromkeys(variables["rater"], "0")}
        if variables["method"] not in ("exact", "sampled"):
            changes["answer_format"] = {"answer_format": "?", "method": "exact"}
        messages = self.template.messages(variables)
        for name, change in changes.items():
            if self.template.messages(variables | change) == messages:
                raise CogbenchError(
                    f"{self.template.path} never shows {{{{ {name} }}}}, which this task needs. Add it."
                )

    def _check_options(self) -> None:
        """The model must be told every option that it cannot guess, and no order where there is none."""
        for dimension in self._survey.dimensions:
            if dimension.ordered and not dimension.slider:
                continue
            variables = self._variables(0, dimension, 0 if self._per_rater else None)
            messages, as_given = self.template.messages(variables), variables["dimension"]
            shown = "\n".join(message["content"] for message in messages)
            # A bin can be described in many ways, so a slider's prompt need only depend on its options.
            blind = variables | {"answer_format": "?", "dimension": replace(as_given, options=as_given.options[::-1])}
            is_listed = all(str(option.label) in shown for option in dimension.options)
            if not (is_listed or (dimension.slider and self.template.messages(blind) != messages)):
                raise CogbenchError(
                    f"{self.template.path} does not list the options of {dimension.name}. "
                    "Show {{ answer_format }}, or each `label` in `dimension.options`."
                )
            with_anchors = variables | {"dimension": replace(as_given, low="?", high="?")}
            if not dimension.ordered and self.template.messages(with_anchors) != messages:
                raise CogbenchError(
                    f"{self.template.path} shows the ends of a scale, and the `choices` of {dimension.name} have no "
                    f"order. Use `template: {NEUTRAL_TEMPLATE}`, or show the ends only if `dimension.ordered`."
                )

    def _check_order(self, in_own_order: dict[str, dict[str, Any]]) -> None:
        """Answers are read in the new order, so a prompt that kept the old one would give wrong predictions."""
        for dimension in self._survey.dimensions:
            if not (answers := self._answers[dimension.name]).order:
                continue
            variables = self._variables(0, dimension, 0 if self._per_rater else None)
            if self.template.messages(variables) == self.template.messages(variables | in_own_order[dimension.name]):
                raise CogbenchError(
                    f"{self.template.path} gives {dimension.name} the same prompt with and without `option_order`. "
                    "Show a scale's ends as {{ dimension.low }} and {{ dimension.high }}, and other options with "
                    "{{ answer_format }} or `dimension.options`."
                )
            if not answers.words:
                check_numbers_can_move(self.template, dimension, answers.scale)


def _dimension_variables(spec: TaskSpec, survey: Survey) -> dict[str, dict[str, Any]]:
    """What a template is told of each dimension, by its name."""
    answers, specs, template = spec.answers, spec.dimension_specs, cache(Template)
    # `option_order` changes the order and nothing else, so it does not count here.
    options = {
        (one.low, one.middle, one.high, one.options, replace(answers[one.name], order=())) for one in survey.dimensions
    }
    variables = {}
    for dimension in survey.dimensions:
        shown, scale = as_shown(dimension, answers[dimension.name]), specs[dimension.name].scale
        words = [option.label for option in shown.options] if answers[dimension.name].words else None
        own: dict[str, Any] = {
            "method": spec.method,
            "label": spec.rating_label,
            "same_options": len(options) == 1,
            "statement": dimension.statement,
            "dimension": shown,
            "scale": answers[dimension.name].scale,
            "words": words,
        }
        formats: list[str] = [spec.method]
        if words and spec.method != "reasoned":
            formats = ["words" if dimension.ordered else "choice"]
        if not scale or scale.bins or (scale.answer_in_words and not words):
            formats.insert(0, "options")
        own["answer_format"] = " ".join(template(PROMPTS / "formats" / f"{name}.j2").text(own) for name in formats)
        variables[dimension.name] = own
    return variables


def _default_template(spec: TaskSpec, survey: Survey) -> str:
    """The paper's prompt is for one scale. It gives the anchors before the text, so they must be the same too."""
    has_own_options = any(own and (own.scale or own.choices) for own in spec.dimensions.values())
    if has_own_options or survey.dimensions[0].slider:
        return NEUTRAL_TEMPLATE
    anchors = {(dimension.low, dimension.middle, dimension.high) for dimension in survey.dimensions}
    return "zhou2025.j2" if len(anchors) == 1 and survey.dimensions[0].middle is None else "anchored.j2"
