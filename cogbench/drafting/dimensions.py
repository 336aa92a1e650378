"""Which questions become dimensions, and the keys of each."""

from collections.abc import Iterator

from cogbench.corpora.wording import known_statement
from cogbench.drafting import options
from cogbench.drafting.given import Given
from cogbench.drafting.layout import Keys, Layout
from cogbench.drafting.options import Answers
from cogbench.drafting.questions import Question, is_likely
from cogbench.errors import CogbenchError, listing
from cogbench.spec.schema import PLACEHOLDER
from cogbench.tables.values import folded


def chosen_questions(found: dict[str, Question], given: Given, layout: Layout) -> dict[str, Question]:
    """Those that the user named. Without --dimensions, the likely ones too."""
    by_name = {}
    for name, question in found.items():
        by_name[folded(question.column)] = question
        by_name[folded(name)] = question
    no_answers = Answers([], 0, {})
    named = {name: by_name.get(folded(name), Question(name, no_answers)) for name in given.dimensions + given.choices}
    if given.dimensions:
        return named
    likely = {name: one for name, one in found.items() if is_likely(one, layout) or one in named.values()}
    not_found = {name: one for name, one in named.items() if one not in likely.values()}
    return likely | not_found


def dimension_keys(
    questions: dict[str, Question], answers: dict[str, Answers], given: Given, source: str
) -> dict[str, Keys]:
    """For each question whose options are given or can be guessed. `answers` has only those that are ratings."""
    guesses = options.options_of(answers)
    dimensions = {}
    for name, question in questions.items():
        option_keys = _option_keys(name, question, answers[name], guesses.get(name), given)
        if option_keys:
            wording = {"statement": statement(name, question.wording)}
            dimensions[name] = _place_keys(name, question) | wording | option_keys
        elif given.dimensions or name in given.choices:
            raise CogbenchError(
                f"{source}: cannot tell the options of {name!r} from its answers "
                f"({listing(answers[name].values, 5) or 'there are none'}). Check the name, or give --scale."
            )
    if not dimensions:
        raise CogbenchError(f"{source}: found no column of ratings. Give --dimensions and --scale.")
    return dimensions


def remarks_on_options(name: str, keys: Keys, answers: Answers, given: Given) -> Iterator[str]:
    """What only the user can settle about a dimension with these keys."""
    if PLACEHOLDER in str(keys.get("choices")):
        yield (
            f"The export does not say what the options of {name} were called, or whether they have an order. "
            f'Replace "{PLACEHOLDER}" in its `choices` with their words, and add any that nobody chose. '
            "If they are a scale, run new-task again with --dimensions and with --scale or --labels."
        )
    scale = keys.get("scale")
    if not isinstance(scale, dict) or scale == given.scale or "recode" in keys:
        return
    if code := options.possible_code(answers, scale):
        yield (
            f"Warning: {name} has the answer {code} but no {code - 1}, and {code} is read as the top of its scale. "
            f"If it stands for no answer, list it in `missing` and lower the scale's `max`, "
            f"or run new-task again with --missing {code}."
        )


def statement(name: str, wording: str = "") -> str:
    is_sentence = " " in wording and folded(wording) != folded(name)
    if is_sentence:
        return " ".join(wording.split())
    return known_statement(name) or PLACEHOLDER


def _place_keys(name: str, question: Question) -> Keys:
    keys: Keys = {}
    if question.column and folded(question.column) != folded(name):
        keys["column"] = question.column
    if question.where:
        keys["where"] = question.where
    return keys


def _option_keys(name: str, question: Question, answers: Answers, guess: Keys | None, given: Given) -> Keys | None:
    """What the user said comes before the guess."""
    is_named_as_choice = any(folded(choice) in (folded(name), folded(question.column)) for choice in given.choices)
    # Buttons may offer anything. A --scale may be meant for other questions, unless --dimensions names this one.
    is_named_as_scale = given.scale and name in given.dimensions and not is_named_as_choice
    if question.has_buttons and answers.numbers and not is_named_as_scale:
        return options.unnamed_choices(answers)
    if is_named_as_choice and answers.values:
        return options.choices_of(answers)
    if given.scale and (given.dimensions or options.fits(answers, given.scale)):
        if question.from_zero:
            return options.counted_from_zero(given.scale, answers)
        return {"scale": given.scale}
    if guess and question.from_zero:
        return _as_positions(guess, answers)
    return guess


def _as_positions(guess: Keys, answers: Answers) -> Keys | None:
    """Correct a guess that took jsPsych's positions for the ratings themselves."""
    scale = guess.get("scale")
    if isinstance(scale, dict):
        from_one = scale | {"min": 1, "max": scale["max"] + 1}
        return options.counted_from_zero(from_one, answers)
    if scale == "yes/no" and answers.numbers:
        # The file does not say whether Yes came first.
        return options.unnamed_choices(answers)
    return guess
