"""Which rated examples a prompt shows: other people's answers (few-shot), or the rater's own (history).

No example has the text that is being predicted, so none of that text's ratings reaches its own prompts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from cogbench.corpora.surveys import read_survey
from cogbench.corpora.unrated import read_unrated_survey
from cogbench.corpora.wording import read_dimensions
from cogbench.errors import CogbenchError, counted, excerpt, listing
from cogbench.files import json_hash
from cogbench.prompting.examples import RatedExample
from cogbench.spec.loading import find_task, load_spec
from cogbench.spec.schema import TaskSpec
from cogbench.survey import MISSING, Survey
from cogbench.tables.values import folded, letters_of

# Thai, Lao, Japanese and Chinese have no blanks between words, so each of their characters counts as one.
_WORD = r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|\w+|\S"
# Similarities are rounded, so that every machine finds the same ties and writes the same prompts.
_DECIMALS = 9


class ExamplePool:
    """The responses that a task may show, in the order that its seed gives them.

    Args:
        own: the task's survey, if it has ratings.
    """

    def __init__(self, spec: TaskSpec, own: Survey | None, *, offline: bool) -> None:
        self._spec, keys = spec, spec.examples
        unseen = [_survey_of(name, offline) for name in keys.holdout]
        if keys.task:
            survey = _training_survey(spec, keys.task, offline)
            unseen += [own] if own else []
        else:
            assert own, "The schema demands `ratings` or `examples.task`."
            survey = own
        if spec.history:
            survey.require_histories("`history`")
        self._survey, self._raters = survey, survey.responses["rater"].tolist()
        self._situations: list[Any] = survey.situations.to_dict("records")
        self._keys = [letters_of(text) for text in survey.situations["text"]]
        held_out = {letters_of(text) for one in unseen for text in one.situations["text"]}
        usable = [situation for situation, key in enumerate(self._keys) if key not in held_out]
        self._order = sorted(usable, key=lambda situation: json_hash([keys.seed, self._keys[situation]]))

    def choose(self, text: str, rater: str | None) -> list[RatedExample]:
        spec, key = self._spec, letters_of(text)
        candidates: Iterable[int] = self._rated_by[rater] if spec.history else self._distinct
        if candidates and spec.examples.choice == "similar":
            candidates = self._most_similar_first(text, np.fromiter(candidates, int))
        chosen = list(islice((one for one in candidates if self._keys[one] != key), spec.num_fewshot))
        if len(chosen) < spec.num_fewshot and not spec.history:
            raise CogbenchError(
                f"`num_fewshot` is {spec.num_fewshot}, and there are {counted(len(chosen), 'other text')} to show for "
                f"{excerpt(text)}. Ask for fewer, or name more in `examples.task`, whose texts must not be this task's."
            )
        return [self._example(situation, rater) for situation in chosen]

    def _example(self, situation: int, rater: str | None) -> RatedExample:
        """Of several raters, each dimension shows the first in the seed's order who answered it."""
        survey = self._survey
        responses: Sequence[int] = survey.responses_to(situation)
        if self._spec.history:
            responses = [one for one in responses if self._raters[one] == rater]
        drawn = [self._spec.examples.seed, self._keys[situation]]
        points: dict[str, int] = {}
        for response in sorted(responses, key=lambda one: json_hash([*drawn, self._raters[one]])):
            for name, point in zip(survey.dimension_names, survey.points[response].tolist(), strict=True):
                if point != MISSING:
                    points.setdefault(name, point)
        return RatedExample(self._situations[situation], points)

    @cached_property
    def _distinct(self) -> list[int]:
        """One situation for each text."""
        return list({self._keys[situation]: situation for situation in self._order}.values())

    @cached_property
    def _rated_by(self) -> dict[str | None, list[int]]:
        situations: dict[str | None, list[int]] = defaultdict(list)
        raters = self._survey.responses.groupby("situation")["rater"].agg(list).tolist()
        for situation in self._order:
            for rater in raters[situation]:
                situations[rater].append(situation)
        return situations

    def _most_similar_first(self, text: str, candidates: np.ndarray) -> Iterable[int]:
        """By the cosine of the words' TF-IDF weights."""
        vectorizer, vectors = self._index
        similarity = (vectors @ vectorizer.transform([text]).toarray()[0])[candidates].round(_DECIMALS)
        return map(int, candidates[np.argsort(-similarity, kind="stable")])

    @cached_property
    def _index(self) -> tuple[Any, Any]:
        from sklearn.feature_extraction.text import TfidfVectorizer

        texts = self._survey.situations["text"]
        vectorizer = TfidfVectorizer(preprocessor=folded, token_pattern=_WORD, sublinear_tf=True)
        return vectorizer, vectorizer.fit(texts.iloc[self._order]).transform(texts)


def _survey_of(name: str, offline: bool) -> Survey:
    spec = load_spec(find_task(name))
    return (read_survey if spec.ratings else read_unrated_survey)(spec, offline=offline)


def _training_survey(spec: TaskSpec, name: str, offline: bool) -> Survey:
    """Its raters must have been asked what the task asks."""
    survey = _survey_of(name, offline)
    if survey.responses.empty:
        raise CogbenchError(f"`examples.task`: {name} has no `ratings` to show. Name a task that has.")
    if other := [one.name for one in read_dimensions(spec, offline=offline) if one not in survey.dimensions]:
        raise CogbenchError(
            f"`examples.task`: {name} does not ask {listing(other)} as this task does. "
            "Give both tasks the same statements, anchors and options."
        )
    return survey
