"""A run is tied to what it was asked: it is scored only on the same questions and the same texts."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cogbench.errors import CogbenchError
from cogbench.predictions import Predictions, resized
from cogbench.survey import Dimension, Option, Scale, Survey


def matched(survey: Survey, predictions: Predictions, *, reworded: bool = False) -> Predictions:
    """The part of a run that answers the survey. A run that was asked something else is refused.

    With `reworded`, other words for the same question pass, and the result carries the survey's words.
    """
    source = predictions.source
    _check_scales(predictions.scale, predictions.dimensions, survey, source)
    check_questions(predictions.dimensions, survey, source, reworded=reworded)
    _check_texts(survey, predictions)
    if not reworded:
        _check_fields(survey, predictions)
    else:
        wanted = {dimension.name: dimension for dimension in survey.dimensions}
        dimensions = tuple(wanted.get(one.name, one) for one in predictions.dimensions)
        predictions = replace(predictions, dimensions=dimensions, field_hashes=survey.field_hashes)

    # A run that records what it was asked may cover more than the task. In a plain table, an extra row is a mistake.
    rows, kept = predictions.rows, np.ones(len(predictions.rows), dtype=bool)
    if predictions.text_hashes.keys() - survey.text_hashes.keys():
        kept &= rows["item_id"].isin(survey.situations.index).to_numpy()
    if {dimension.name for dimension in predictions.dimensions} - set(survey.dimension_names):
        kept &= rows["dimension"].isin(survey.dimension_names).to_numpy()
    if not kept.any():
        return predictions
    part = predictions if kept.all() else predictions.take(np.flatnonzero(kept))
    # The run's other dimensions may have had more options. If the task's own use those columns, `align` says so.
    if part.scale != survey.scale and not part.values[:, survey.scale.size :].any():
        part = replace(part, scale=survey.scale, values=resized(part.values, survey.scale.size))
    if kept.all():
        return part
    return replace(part, partial=part.partial and part.rows["item_id"].nunique() < len(survey.situations))


def _check_scales(scale: Scale, asked: Sequence[Dimension], survey: Survey, source: str) -> None:
    """Refuse `source` if it has another scale for one of the survey's dimensions. Older files give one for them all."""
    known = {dimension.name: dimension.scale for dimension in asked if dimension.scale}
    if scale != survey.scale and not (known and scale == Scale.holding(known.values())):
        raise CogbenchError(f"{source} is on the scale {scale}, and the task on {survey.scale}.")
    for dimension, wanted in zip(survey.dimensions, survey.scales, strict=True):
        if dimension.ordered and (own := known.get(dimension.name, wanted)) != wanted:
            raise CogbenchError(f"{source} is on the scale {own}, and the task on {wanted}, for {dimension.name!r}.")


def check_made_for(
    survey: Survey, scale: Scale, names: list[str], asked: Sequence[Dimension], source: str, *, reworded: bool
) -> list[Dimension]:
    """Refuse a calibrator or an encoder that has learnt other options or questions. Returns its dimensions' options.

    One from release 0.2.0 stores only the dimensions' `names`, and they all had the ordered `scale`.
    """
    known, options = {one.name: one for one in asked if one.options}, tuple(map(Option, scale.ratings))
    learnt = {name: known.get(name) or Dimension(name, "", "", "", options=options) for name in names}
    _check_scales(scale, list(learnt.values()), survey, source)
    check_questions(asked, survey, source, reworded=reworded)
    if changed := [one.name for one in survey.dimensions if learnt.get(one.name, one).ordered != one.ordered]:
        raise CogbenchError(f"{source} was made for an ordered scale, and {changed[0]!r} has unordered options.")
    return list(learnt.values())


def check_questions(asked: Sequence[Dimension], survey: Survey, source: str, *, reworded: bool = False) -> None:
    """Refuse `source` if it was made for other questions than the survey has under the same names."""
    by_name = {dimension.name: dimension for dimension in asked}
    pairs = [(by_name[wanted.name], wanted) for wanted in survey.dimensions if wanted.name in by_name]
    for made_for, wanted in pairs:
        if _is_another_scale(made_for, wanted):
            other = "a reversed or reordered scale" if made_for.ordered and wanted.ordered else "other options"
            raise CogbenchError(
                f"{source} was made for {other} of {wanted.name!r}: its answers run "
                f"{_answers(made_for)}, and the task's run {_answers(wanted)}. That is no rewording. "
                "Make it again on this task, or use the task that it was made for."
            )
    for made_for, wanted in [] if reworded else pairs:
        for part, before, now in _wordings(made_for, wanted):
            if _plain(before) != _plain(now):
                raise CogbenchError(
                    f"{source} was made for another question: the {part} of {wanted.name!r} was {before or ''!r}, "
                    f"and in this task it is {now or ''!r}. Make it again on this task or, if this is only a "
                    "rewording, add --reworded (in Python, reworded=True)."
                )


def _check_texts(survey: Survey, predictions: Predictions) -> None:
    problem = f"{predictions.source} was made from other texts than this task has"
    if hashes := predictions.text_hashes:
        if not hashes.keys() & survey.text_hashes.keys():
            raise CogbenchError(f"{problem}: it is a run of {predictions.provenance.get('task', 'another task')}.")
        if changed := [item_id for item_id, own in survey.text_hashes.items() if hashes.get(item_id, own) != own]:
            raise CogbenchError(
                f"{problem}: the text of {changed[0]!r} differs ({len(changed):,} in all). Run the model on this task."
            )
    elif predictions.provenance.get("texts_sha256") not in (None, survey.texts_fingerprint):
        raise CogbenchError(f"{problem}. Run the model on this task.")


def _check_fields(survey: Survey, predictions: Predictions) -> None:
    for name, asked in predictions.field_hashes.items():
        for item_id, own in survey.field_hashes.get(name, {}).items():
            if asked.get(item_id, own) != own:
                raise CogbenchError(
                    f"{predictions.source} was made for another {name!r} of {item_id!r} (`columns.fields`). Run the "
                    "model on this task or, if the prompts mean the same, add --reworded (in Python, reworded=True)."
                )


def _wordings(first: Dimension, second: Dimension) -> Iterator[tuple[str, str | None, str | None]]:
    yield "statement", first.statement, second.statement
    yield "low anchor", first.low, second.low
    yield "middle anchor", first.middle, second.middle
    yield "high anchor", first.high, second.high
    # If only one of the two has labels, its ratings are merely stored as words, which is no other question.
    for one, other in zip(first.options, second.options, strict=False):
        if one.label and other.label:
            yield f"label for {one.value}", one.label, other.label


def _is_another_scale(first: Dimension, second: Dimension) -> bool:
    """Whether the same answer means something else: words changed their side of the scale, or their order."""
    values = [[option.value for option in one.options] for one in (first, second)]
    if (first.ordered, first.slider) != (second.ordered, second.slider) or (all(values) and values[0] != values[1]):
        return True
    before, now = _places(first), _places(second)
    if before == now:
        return False
    moves = [(old, new) for words, old in before for same, new in now if words == same]
    if not first.ordered:
        return any(old != new for old, new in moves)
    changed_side = any(old * new < 0 for old, new in moves)
    changed_order = any((one[0] - other[0]) * (one[1] - other[1]) < 0 for one, other in combinations(moves, 2))
    # Such as "Disagree" to "Agree", against "Strongly agree" to "Strongly disagree".
    crossed = _nested(first.low, second.high) and _nested(first.high, second.low)
    straight = _nested(first.low, second.low) and _nested(first.high, second.high)
    return changed_side or changed_order or (crossed and not straight)


def _places(dimension: Dimension) -> set[tuple[tuple[str, ...], float]]:
    """The words of each anchor and label, and where they stand, from -1 to 1."""
    labels = [option.label for option in dimension.options]
    placed = [(dimension.low, -1.0), (dimension.middle, 0.0), (dimension.high, 1.0)]
    placed += zip(labels, np.linspace(-1, 1, len(labels)).round(6).tolist(), strict=True)
    return {(_words(text), place) for text, place in placed if text}


def _nested(first: str, second: str) -> bool:
    one, other = set(_words(first)), set(_words(second))
    return one <= other or other <= one


def _words(text: str) -> tuple[str, ...]:
    """Without punctuation, unless that is all that there is, as in the anchors "--" and "++"."""
    return tuple(re.findall(r"[-+]?\d+|\w+", _plain(text, blank=" "))) or (_plain(text),)


def _plain(text: str | None, blank: str = "") -> str:
    return blank.join(unicodedata.normalize("NFKC", text or "").casefold().split())


def _answers(dimension: Dimension) -> str:
    labels = [option.label for option in dimension.options if option.label]
    ends = f"from {dimension.low!r} to {dimension.high!r}" if dimension.ordered else "in no order"
    return ends + (f" ({', '.join(labels)})" if labels else "")
