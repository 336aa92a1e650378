"""Free replies: none is misread, most are read, and none is slow."""

import json
import re
import time
from functools import cache

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cogbench import load_task
from cogbench.engines.thinking import mark_thinking
from cogbench.methods import METHODS
from cogbench.methods.method import SamplingMethod
from cogbench.methods.replies import final_answer
from cogbench.resources import TASK_CONFIGS
from cogbench.spec.schema import ScaleSpec, Settings

from helpers.studies import ROOT

CASE_FILES = sorted((ROOT / "tests/inputs/replies").glob("*.json"))
SPEC = load_task("cogapp_sample").spec


def read(reply, method="sampled", scale=(1, 5), label="Rating", words=None, **_):
    """What the reply means, in the terms of the case files."""
    low, high = (0, len(words) - 1) if words else scale
    parsed = parser(method, low, high, label, words and tuple(words))(final_answer(reply))
    if parsed is None:
        return None
    if method == "sampled":
        return words[parsed] if words else parsed + low
    if method == "avgconf":
        return [parsed[0] + low, round(parsed[1], 9)]
    return [point + low for point in parsed] if method == "pairrank" else [round(share, 9) for share in parsed]


@cache
def parser(method, low, high, label, words):
    scale = ScaleSpec(min=low, max=high, labels=words and list(words), answer_in_words=bool(words))
    return METHODS[method](SPEC.model_copy(update={"scale": scale, "rating_label": label}), Settings()).parse


@pytest.mark.parametrize("path", CASE_FILES, ids=lambda path: path.stem)
def test_no_reply_is_misread_and_most_are_read(path):
    cases = json.loads(path.read_text(encoding="utf-8"))
    assert [case for case in cases if read(**case) not in (None, case["expected"])] == []
    readable = [case for case in cases if case["expected"] is not None]
    assert sum(read(**case) is not None for case in readable) >= 0.85 * len(readable)


def written(method, scale, rating):
    """A well-formed reply that favours the rating. Replies for different ratings disagree."""
    ratings = range(scale[0], scale[1] + 1)
    return {
        "sampled": f"Rating: {rating}",
        "avgconf": f"Rating: {rating}, Confidence: 0.{rating - scale[0] + 11}",
        "pairrank": "Ranking: " + " > ".join(map(str, sorted(ratings, key=lambda other: other != rating))),
        "verbalized": "Shares: " + ", ".join(f"{other}: {100 * (other == rating)}%" for other in ratings),
    }[method]


@st.composite
def two_answers(draw):
    """Two well-formed replies that disagree, and the options that `read` needs for them."""
    method = draw(st.sampled_from(["sampled", "avgconf", "pairrank", "verbalized", "words"]))
    if method == "words":
        words = draw(st.sampled_from([["No", "Yes"], ["Never", "Not often", "Often", "Very often"]]))
        return *(f"Answer: {word}" for word in draw(st.permutations(words))[:2]), {"words": words, "label": "Answer"}
    scale = draw(st.sampled_from([(1, 5), (0, 10), (-3, 3), (1, 7), (0, 1)]))
    ratings = draw(st.permutations(range(scale[0], scale[1] + 1)))[:2]
    return *(written(method, scale, rating) for rating in ratings), {"method": method, "scale": scale}


REASONING = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<reasoning>", "</reasoning>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel>thought\n", "<channel|>"),
    # No list holds these.
    ("<acme:inner_thoughts>", "</acme:inner_thoughts>"),
    ("<|reasoning_start|>", "<|reasoning_end|>"),
]


@pytest.mark.parametrize(
    "form",
    [
        "{other}\nFinal answer: {answer}",
        "Draft: {other}\n{answer}",
        "{other}\nWait, that is wrong.\n{answer}",
        "~~{other}~~ {answer}",
        'For example, "{other}".\n{answer}',
        "{answer}\nIf it had been planned, {other}",
        "{answer}\n\n**{answer}**",
        "Final answer: {answer}\n(My first impulse was {other})",
    ],
)
@given(two_answers())
def test_the_committed_answer_counts_in_every_method(form, answers):
    answer, other, options = answers
    assert read(form.format(answer=answer, other=other), **options) == read(answer, **options) is not None


@pytest.mark.parametrize(
    "form", ["{}\n{}", "Final answer: {}\nFinal answer: {}", "Final answer: {}\n{}", "If so, {}. If not, {}."]
)
@given(two_answers())
def test_answers_that_conflict_are_invalid_in_every_method(form, answers):
    *both, options = answers
    assert read(form.format(*both), **options) is None


@pytest.mark.parametrize(("start", "end"), REASONING)
@given(two_answers())
def test_an_answer_inside_reasoning_never_counts(start, end, answers):
    answer, other, options = answers
    thought = f"Final answer: {other}"
    for reply in (start + thought + end + answer, thought + end + answer):
        assert read(reply, **options) == read(mark_thinking(reply, end), **options) == read(answer, **options)
    assert read(start + thought, **options) is read(start + thought + end, **options) is None


@given(st.text(), st.sampled_from(["", "Rating: ", "Rating: 4", "Ranking: 1 > ", "Shares: 1: ", "| a |\n|-|\n|"]))
def test_any_text_is_read_on_the_scale_or_rejected(text, opening):
    assert read(opening + text) in (None, 1, 2, 3, 4, 5)
    assert read(opening + text, words=["No", "Yes"]) in (None, "No", "Yes")
    assert read(opening + text, "pairrank") is read(opening + text, "verbalized") is None


REPEATED = [
    *("1", "1 ", "1,", "1.\n", " ", "\n", "(", "<", "~~a", ', "', "a", "|", "1-5 ", "1 > ", "1: 1% ", "Yes, ", "if "),
    *("Rating: 4 ", "Rating ", "rating of a ", "I rate a a a a 4. ", "<think>", "Rating: 4, Confidence: 0.5\n"),
]


@pytest.mark.parametrize("piece", REPEATED)
def test_a_reply_of_100_kb_is_read_in_seconds(piece):
    """Work that grew with the square of the length would take minutes."""
    reply = "Rating: " + piece * (100_000 // len(piece)) + "x"
    started = time.process_time()
    for method in ("sampled", "avgconf", "pairrank", "verbalized"):
        read(reply, method)
    read(reply, words=["No", "Yes"])
    assert time.process_time() - started < 10


def test_tasks_that_parse_replies_are_past_version_1_as_are_their_groups():
    """Version 1 read replies by other rules. A variant inherits the version of the task that it includes."""
    files = [yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader) for path in TASK_CONFIGS.rglob("*.yaml")]
    specs = {file["task"]: load_task(file["task"]).spec for file in files if "group" not in file}
    parsing = {name for name, spec in specs.items() if issubclass(METHODS[spec.method], SamplingMethod)}
    groups = [file for file in files if "group" in file and parsing.intersection(file["task"])]
    came_later = re.compile("reasoned|_emotion|xenvent|fewshot|history")
    parsing = {name for name in parsing if not came_later.search(name)}
    assert parsing and groups
    assert [group["group"] for group in groups if float(group["metadata"]["version"]) < 2] == []
    assert [name for name in parsing if specs[name].metadata.version < 2] == []
