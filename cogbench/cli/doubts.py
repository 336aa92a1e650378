"""What `new-task` and `validate` point out: a study may be so on purpose, but it is more often a slip."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from cogbench.arrays import Ints
from cogbench.drafting.options import seems_ordered
from cogbench.errors import counted, excerpt, listing
from cogbench.prompting.questionnaire import Questionnaire
from cogbench.spec.schema import TaskSpec
from cogbench.survey import Survey
from cogbench.tables.values import folded

# One dimension may well be lopsided. But ratings thin out towards an end: they do not pile up and then stop.
_PILE_RATINGS, _PILE_SHARE = 10, 0.1
_EMOTIONS = {"anger", "angry", "disgust", "fear", "guilt", "happiness", "happy", "joy", "pride", "sad", "sadness"}
_EMOTIONS |= {"afraid", "relief", "shame", "surprise"}
_HTML = r"</(?:p|div|span|b|i|em|strong)>|<br ?/?>"


def doubts(spec: TaskSpec, survey: Survey, questionnaire: Questionnaire | None = None) -> list[str]:
    found = [*_equal_texts(spec, survey), *_unused_ends(spec, survey), *_wrong_kinds(survey), *_markup(survey)]
    if questionnaire:
        found += [*_hidden_fields(survey, questionnaire), *_equal_statements(survey, questionnaire)]
    return [f"Warning: {doubt}" for doubt in found]


def _equal_texts(spec: TaskSpec, survey: Survey) -> Iterator[str]:
    situations = survey.situations
    if groups := _equal(tuple(map(folded, values)) for values in situations.to_numpy()):
        first = groups[0]
        yield (
            f"{sum(map(len, groups)):,} of {len(situations):,} ids have the same text as another, such as "
            f"{listing(situations.index[first], 5)}: {excerpt(situations['text'].iloc[first[0]])}. "
            "They get the same prompt, but each is scored against its own ratings. If they are one situation, "
            f"give them one id: the column {spec.columns.id!r} may only number the rows. If something else tells "
            "them apart, name its column in `columns.fields`, and show it in a `template` as {{ situation.NAME }}."
        )


def _hidden_fields(survey: Survey, questionnaire: Questionnaire) -> Iterator[str]:
    situations = survey.situations
    if len(situations.columns) == 1:
        return
    for group in _equal(folded(questionnaire.wording(position, 0)) for position in range(len(situations))):
        hidden = [name for name in situations if situations[name].iloc[group].map(folded).nunique() > 1]
        if hidden and (survey.counts[group] != survey.counts[group[0]]).any():
            yield (
                f"The ids {listing(situations.index[group], 5)} get the same prompt, but have other ratings. "
                f"They differ in {listing(hidden)} (`columns.fields`), which the prompt does not show. "
                f"Give the task a `template` with {{{{ situation.{hidden[0]} }}}}."
            )
            return


def _equal_statements(survey: Survey, questionnaire: Questionnaire) -> Iterator[str]:
    for group in _equal(folded(questionnaire.wording(0, position)) for position in range(len(survey.dimensions))):
        names = listing(survey.dimension_names[position] for position in group)
        yield f"The dimensions {names} get the same prompt, but each has its own ratings. Give each its `statement`."


def _unused_ends(spec: TaskSpec, survey: Survey) -> Iterator[str]:
    specs = spec.dimension_specs
    for part in survey.parts.values():
        if part.is_ordered:
            reverse = np.array([specs[name].reverse for name in part.dimension_names])
            counts = part.counts.sum(axis=0)
            whose = "" if part is survey else f" of {listing(part.dimension_names, 5)}"
            yield from _unused_on_one_scale(part, np.where(reverse[:, None], counts[:, ::-1], counts), whose)


def _unused_on_one_scale(survey: Survey, stored: Ints, whose: str) -> Iterator[str]:
    """`stored` has a row of counts for each dimension, before any `reverse`."""
    scale, slider = survey.scale, survey.dimensions[0].slider
    runs = f"The slider{whose} is cut into the bins {scale}" if slider else f"The scale{whose} runs from {scale}"
    cure = "If the raters had another scale, correct `scale`, or map their answers with `recode`."
    used = np.flatnonzero(stored.sum(axis=0)) + scale.low
    if ends := [str(end) for end in (scale.low, scale.high) if end not in used]:
        yield f"{runs}, but the ratings only from {used[0]} to {used[-1]}: nobody chose {' or '.join(ends)}. {cure}"
        return
    for name, own in zip(survey.dimension_names, stored, strict=True):
        first, last = np.flatnonzero(own)[[0, -1]]
        inner = [point for point, end in ((first, 0), (last, scale.size - 1)) if point != end]
        if first < last and any(own[point] >= max(_PILE_RATINGS, _PILE_SHARE * own.sum()) for point in inner):
            yield (
                f"{runs}, but the ratings of {name} only from {first + scale.low} to {last + scale.low}. "
                "If it had another scale, give it a `scale` of its own."
            )


def _wrong_kinds(survey: Survey) -> Iterator[str]:
    for one in survey.dimensions:
        labels = [option.label or "" for option in one.options]
        names_emotions = len(_EMOTIONS.intersection(map(folded, labels))) > 2
        if one.ordered and (names_emotions or (folded(one.statement).startswith("which ") and len(labels) > 2)):
            yield (
                f"{one.name} is scored as an ordered scale, but looks like a choice among options without an order. "
                "If it is, list them as its `choices`, or give new-task's --choices."
            )
        elif not one.ordered and all(label.isdigit() for label in labels):
            yield (
                f"The model is offered bare numbers for {one.name}. Give each code its words, "
                "as in `choices: {1: Anger, 2: Fear}`."
            )
        elif not one.ordered and seems_ordered(labels):
            yield (
                f"The `choices` of {one.name} are scored without an order, but look like a scale. "
                "If they are, give them as `scale.labels`, or as new-task's --labels, lowest first."
            )


def _markup(survey: Survey) -> Iterator[str]:
    texts = survey.situations["text"]
    if len(marked := texts[texts.str.contains(_HTML)]):
        yield (
            f"The model is shown the HTML in {counted(len(marked), 'text')}, such as {excerpt(marked.iloc[0])}. "
            "Give the plain texts in a table of their own, as `texts`."
        )


def _equal(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions of each key that occurs more than once."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return [group for group in positions.values() if len(group) > 1]
