import pytest

from cogbench import CogbenchError, load_task
from cogbench.prompting.profiles import describe

from helpers.studies import CSV, KEYS, study

INTRODUCTION = (
    "Put yourself in the shoes of the writer at the time when the event happened, and try to reconstruct how that "
    "[Situation] was perceived. How much do these statements apply?"
)
RATER = {"age": "28", "ethnicity": "African", "gender": "Female", "education": "College"}
TRAITS = {"open": "7", "conventional": "1", "dependable": "5.5", "disorganized": "5", "calm": "4", "anxious": "2"}


def test_the_vanilla_prompt_is_the_papers(tmp_path):
    system, user = next(study(tmp_path).prompts())["messages"]
    assert system == {"role": "system", "content": f'{INTRODUCTION} (1 means "Not at all" and 5 means "Extremely")'}
    assert user["content"] == (
        f"{INTRODUCTION} Please rate the situation according to the statements using the Likert scale. The scale "
        "ranges from 1 to 5 where 1 means 'Not at all' and 5 means 'Extremely'. Provide your rating in the following "
        'format: "Rating: [Score]". Do not add any explanation or elaboration to your answer.\n\n'
        "[Situation]\nThe bus left, without me.\n\n[Experiencer's Feeling]\nThe event was sudden or abrupt."
    )


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ({}, 'You are a 28 years old African female whose education level is "College".'),
        ({"age": "0", "education": "Don't know / not applicable"}, "You are an African female."),
        ({"age": "18.0", "gender": "Prefer not to answer", "education": ""}, "You are an 18 years old African person."),
        (
            {"age": "", "ethnicity": "European", "gender": "Non-binary", "education": ""},
            "You are a European non-binary person.",
        ),
        (dict.fromkeys(RATER, ""), ""),
    ],
)
def test_demographics(change, sentence):
    assert describe(RATER | change, ["demo"]) == sentence


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ({}, "You are an open, dependable, and calm person."),
        ({"open": "1", "anxious": "6"}, "You are a dependable and anxious person."),
        (dict.fromkeys(TRAITS, "4"), ""),
    ],
)
def test_traits(change, sentence):
    assert describe(TRAITS | change, ["traits"]) == sentence


def test_a_profile_opens_both_messages_once_per_rater():
    prompts = list(load_task("cogapp_sample_demo_traits").prompts(1))
    assert [prompt["rater"] for prompt in prompts] == [rater for rater in "abcde" for _ in range(7)]
    opening = (
        'You are a 24 years old female whose education level is "High school". You are an open and anxious person.'
    )
    assert all(message["content"].startswith(f"{opening} {INTRODUCTION}") for message in prompts[0]["messages"])


def test_any_profile_column_makes_a_sentence_and_skipped_ratings_are_not_asked(tmp_path):
    task = study(tmp_path, columns=KEYS["columns"] | {"profile": {"home_town": "rater"}}, profile="home_town")
    prompts = list(task.prompts(1))
    assert len(prompts) == 3
    assert prompts[2]["messages"][0]["content"].startswith('Your home town is "b". Put')


def test_missing_codes_never_reach_a_profile(tmp_path):
    table = "id,rater,text,suddenness,effort,Age,gender\n1,a,Hm.,1,1,-99,Male\n1,b,Hm.,1,1,30,#N/A\n"
    task = study(
        tmp_path, table, columns=KEYS["columns"] | {"profile": ["Age", "gender"]}, profile="demo", missing=[-99, "#N/A"]
    )
    openings = [prompt["messages"][0]["content"].partition(" Put")[0] for prompt in task.prompts()]
    assert openings[::2] == ["You are a male.", "You are a 30 years old person."]


def test_a_text_is_never_evaluated(tmp_path):
    text = "{{ 7 * 7 }} {% raw %} {statement} <b>&"
    assert text in next(study(tmp_path, CSV.replace("The bus left,", text)).prompts())["messages"][1]["content"]


def test_anchors_of_their_own_follow_the_question(tmp_path):
    prompts = list(
        study(tmp_path, dimensions={"suddenness": {"low": "Slow", "high": "Abrupt"}, "effort": None}).prompts(1)
    )
    assert prompts[0]["messages"][1]["content"].endswith("abrupt.\n(1 means 'Slow' and 5 means 'Abrupt')")
    assert prompts[0]["messages"][0] == prompts[1]["messages"][0]


def test_a_template_can_replace_one_block(tmp_path):
    (tmp_path / "own.j2").write_text('{% extends "zhou2025.j2" %}{% block instruction %}Lies mit.{% endblock %}')
    assert all(
        m["content"].startswith("Lies mit. ") for m in next(study(tmp_path, template="own.j2").prompts())["messages"]
    )


@pytest.mark.parametrize(
    ("template", "keys", "message"),
    [
        ("{{ text }}\n{{ statment }}", {}, r"own.j2, line 2: 'statment' is undefined.* statement"),
        ("{{ text }\n", {}, r"own.j2, line 1: unexpected"),
        ("{{ text.__class__ }}", {}, r"unsafe"),
        ('{% include "../ratings.csv" %}', {}, r"neither beside it nor built in"),
        ("{{ statement }}", {}, r"never shows \{\{ text }}"),
        ("{{ situation.item_id }} {{ statement }}", {}, r"never shows \{\{ text }}"),
        ("{{ text }} {{ dimension.low }}", {"dimensions": ["effort"]}, r"never shows \{\{ statement }}"),
        ("{{ text }} {{ statement }}", {"method": "pairrank"}, r"never shows \{\{ answer_format }}"),
        ('Stray {% call message("user") %}{{ text }}{% endcall %}', {}, r"'Stray' is outside every message"),
    ],
)
def test_template_errors(tmp_path, template, keys, message):
    (tmp_path / "own.j2").write_text(template)
    with pytest.raises(CogbenchError, match=message):
        next(study(tmp_path, template="own.j2", **keys).prompts())
