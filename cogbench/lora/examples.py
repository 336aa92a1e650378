"""The examples of a recipe's splits, each with the questions that the exact method asks about it."""

from dataclasses import dataclass

from cogbench.finetune.splits import Example, Splits
from cogbench.prompting.questionnaire import Question, Questionnaire
from cogbench.spec.schema import TaskSpec


@dataclass(frozen=True, kw_only=True)
class AskedExample(Example):
    """Has a question for each dimension with ratings, under that dimension's position."""

    questions: dict[int, Question]


def exact_spec(splits: Splits, profile: list[str]) -> TaskSpec:
    """The training task, as it is asked by the exact method."""
    return splits.task.spec.model_copy(update={"method": "exact", "profile": profile})


def asked_examples(splits: Splits, spec: TaskSpec) -> tuple[list[AskedExample], list[AskedExample]]:
    """The training and the validation examples that have any rating."""
    survey = splits.survey
    questionnaire = Questionnaire(spec, survey)
    positions = {name: position for position, name in enumerate(survey.dimension_names)}
    used = survey.situations.index.isin({one.item_id for one in (*splits.train, *splits.validation)})
    questions: dict[tuple[str, str | None], dict[int, Question]] = {}
    for situation in used.nonzero()[0].tolist():
        for question in questionnaire.about(situation):
            questions.setdefault((question.item_id, question.rater), {})[positions[question.dimension]] = question

    def asked(examples: list[Example]) -> list[AskedExample]:
        rated = [one for one in examples if one.counts.any()]
        return [AskedExample(**vars(one), questions=questions[one.item_id, one.rater]) for one in rated]

    return asked(splits.train), asked(splits.validation)
