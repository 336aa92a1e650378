"""How rated examples are put into a prompt.

Their texts come before the situation, where all of its prompts share them. Only their answers to the one question
follow that question.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, product
from string import ascii_uppercase
from typing import Any

from cogbench.errors import CogbenchError
from cogbench.prompting.templates import Message, Template
from cogbench.resources import PROMPTS
from cogbench.spec.schema import TaskSpec

NO_EXAMPLES: dict[str, Any] = {"examples": (), "example_texts": "", "example_answers": ""}


@dataclass(frozen=True)
class RatedExample:
    """A situation's text and fields, and one person's point on each dimension that has a rating, by its name."""

    situation: Mapping[str, str]
    points: Mapping[str, int]


Choose = Callable[[str, str | None], Sequence[RatedExample]]
"""The examples for a text and, where each rater is asked apart, for a rater."""


class ExampleWriter:
    """Gives a template its variables about the examples.

    Args:
        fields: those that the prompt shows of a situation, such as whose feelings are meant. Examples show them too.
    """

    def __init__(self, spec: TaskSpec, choose: Choose, fields: Sequence[str]) -> None:
        self._history, self._answers, self._fields = spec.history, spec.answers, fields
        self._templates = {name: Template(PROMPTS / "examples" / f"{name}.j2") for name in ("texts", "answers")}
        # The prompts about one text and rater follow each other.
        self._about = lru_cache(maxsize=8)(lambda text, rater: self._for_each_dimension(choose(text, rater)))

    def variables(self, text: str, rater: str | None, dimension: str) -> dict[str, Any]:
        return self._about(text, rater)[dimension]

    def check(self, template: Template, variables: dict[str, Any]) -> None:
        """Refuse a template that ignores the examples, since its run would still pass for few-shot."""
        dimension = variables["dimension"].name

        def messages(text: str, point: int) -> list[Message]:
            example = RatedExample({**variables["situation"], "text": text}, {dimension: point})
            return template.messages(variables | self._for_each_dimension([example])[dimension])

        if messages("?", 0) in (messages("!", 0), messages("?", 1)):
            raise CogbenchError(
                f"{template.path} does not show the examples. Put {{{{ example_texts }}}} before the text, and "
                "{{ example_answers }} after the statement."
            )

    def _for_each_dimension(self, chosen: Sequence[RatedExample]) -> dict[str, dict[str, Any]]:
        if not chosen:
            return dict.fromkeys(self._answers, NO_EXAMPLES)
        described = [self._described(one, label) for one, label in zip(chosen, _labels(), strict=False)]
        texts, variables = self._rendered("texts", examples=described), {}
        for name, answers in self._answers.items():
            given = (answers.spellings[one.points[name]] if name in one.points else None for one in chosen)
            examples = [own | {"answer": answer} for own, answer in zip(described, given, strict=True)]
            line = self._rendered("answers", examples=examples, words=answers.words)
            variables[name] = {
                "examples": examples,
                "example_texts": f"{texts}\n\n",
                "example_answers": line and f"\n{line}",
            }
        return variables

    def _described(self, example: RatedExample, label: str) -> dict[str, Any]:
        situation = example.situation
        if absent := [name for name in self._fields if name not in situation]:
            raise CogbenchError(
                f"The prompt shows a situation's {absent[0]!r}, and the examples have none. "
                "Add it to the `columns.fields` of `examples.task`."
            )
        fields = {name: situation[name] for name in self._fields if situation[name]}
        return {"label": label, "text": situation["text"], "fields": fields}

    def _rendered(self, name: str, **variables: Any) -> str:
        return self._templates[name].text(variables | {"history": self._history})


def _labels() -> Iterator[str]:
    """A to Z, AA, AB and so on. Numbers would be taken for ratings."""
    return ("".join(letters) for length in count(1) for letters in product(ascii_uppercase, repeat=length))
