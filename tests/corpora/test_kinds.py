"""Each dimension has its own options: how they are declared, read and put to a model."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from cogbench import CogbenchError

from helpers.studies import AGREEMENT, EMOTIONS, KINDS, mixed_study, mixed_table, study


def one_question(folder, answers, keys, **task_keys):
    table = pd.DataFrame({"id": range(len(answers)), "rater": "a", "text": "It rained.", "q": answers})
    return mixed_study(folder, table, {"q": {"statement": "So?", **keys}}, **task_keys)


def points(*arguments, **keys):
    return one_question(*arguments, **keys).survey.points[:, 0].tolist()


def prompts(task):
    return {one["dimension"]: one["messages"][-1]["content"] for one in task.prompts(1)}


def test_each_kind_is_read_in_wide_and_long_tables(tmp_path):
    table = mixed_table()
    survey = mixed_study(tmp_path, table).survey
    assert survey.part_dimensions == {"1to7": [0, 3], "emotion": [1], "0to100_5bins": [2], "0to1": [4]}
    assert repr(survey).endswith("ratings on 4 sets of options>")
    for position, options in {0: AGREEMENT, 1: EMOTIONS, 4: ["No", "Yes"]}.items():
        assert np.array([*options, ""])[survey.points[:, position]].tolist() == table[list(KINDS)[position]].tolist()
    assert survey.points[:, 2].tolist() == [min(int(one) // 20, 4) if one else -1 for one in table["intensity"]]
    assert not survey.counts[:, ~survey.offered].any()
    assert survey.parts["0to1"].counts.tolist() == survey.counts[:, 4:, :2].tolist()

    long = table.drop(columns="age").melt(["id", "rater", "text"])
    columns = {"id": "id", "text": "text", "rater": "rater", "dimension": "variable", "rating": "value"}
    assert mixed_study(tmp_path, long, columns=columns).survey.fingerprint == survey.fingerprint


@pytest.mark.parametrize(("low", "high", "bins"), [(0, 100, 5), (0, 1, 10), (-50, 50, 3), (1, 20, 11)])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_bin_holds_its_lower_edge(tmp_path, low, high, bins, reverse):
    places = [Fraction(step, 100) for step in range(101)]
    stored = [str(float(low + (1 - place if reverse else place) * (high - low))).replace(".", ",") for place in places]
    keys = {"scale": {"min": low, "max": high, "bins": bins}, "reverse": reverse}
    assert points(tmp_path, stored, keys) == [min(int(place * bins), bins - 1) for place in places]


def test_choices_may_be_stored_as_codes_or_look_like_no_answer(tmp_path):
    choices = {"choices": {1: "Anger", 2: "NA", 7: "Other", 8: "Other"}}
    assert points(tmp_path, ["1.0", "na", "8", "7", " ANGER", "1 - Anger"], choices) == [0, 1, 2, 2, 0, 0]


def test_recode_and_missing_belong_to_their_own_scale(tmp_path):
    assert points(tmp_path, [1, 0], {"scale": "yes/no"}, recode={1: 7}) == [1, 0]
    assert points(tmp_path, [1, 2], {"scale": "yes/no", "recode": {1: 1, 2: 0}}) == [1, 0]
    assert points(tmp_path, [99, 0], KINDS["intensity"] | {"missing": []}, missing=[99]) == [4, 0]
    assert points(tmp_path, [-99, 0], KINDS["intensity"], missing=[-99]) == [0]
    with pytest.raises(CogbenchError, match="`missing` lists '99', which is also an answer to q"):
        points(tmp_path, [99, 0], KINDS["intensity"], missing=[99])


@pytest.mark.parametrize(
    ("answer", "keys", "message"),
    [
        ("2", KINDS["emotion"], r"row 2: '2' in column 'q' is not one of the `choices` \(sad, "),
        ("joy,shame", KINDS["emotion"], "is not one of the `choices`"),
        ("1 - Joy", {"choices": {1: "Anger", 2: "Joy"}}, "disagree. Make `choices` follow"),
        ("100.5", KINDS["intensity"], "is not a number from 0 to 100"),
        ("1,500", {"scale": {"min": 0, "max": 2000, "bins": 4}}, "without a mark after the thousands"),
        ("2", KINDS["blame"], r"from 0 to 1 or a label \(No, Yes\)"),
        ("a", {"choices": ["a", "b"], "reverse": True}, "`dimensions.q`: `choices` have no order"),
        ("a", {"choices": ["a", "A "]}, "must differ in more than letter case"),
        ("1", {"choices": list(range(31))}, "2 to 30 options, and not 31"),
        ("1", {"scale": {"min": 0, "max": 100}}, "Cut a slider into `bins`"),
        ("1", {"scale": {"min": 0, "max": 1, "bins": 2, "labels": ["a", "b"]}}, "takes no `labels`"),
        ("1", {"scale": {"min": 0, "max": 1, "bin": 2}}, "unknown key `dimensions.q.scale.bin`. Did you mean 'bins'"),
    ],
)
def test_faults_are_named(tmp_path, answer, keys, message):
    with pytest.raises(CogbenchError, match=message):
        points(tmp_path, [answer], keys)


def test_a_task_needs_a_scale_only_for_dimensions_without_their_own(tmp_path):
    assert mixed_study(tmp_path, dimensions=["emotion", "blame"], scale=None).survey.scale.size == 4
    with pytest.raises(CogbenchError, match=r"`scale` is missing. .* to sudden, fair"):
        mixed_study(tmp_path, scale=None)


def test_pairrank_refuses_long_lists_by_name(tmp_path):
    with pytest.raises(CogbenchError, match="`pairrank` ranks at most 11 options, and q has 12"):
        one_question(tmp_path, [1], {"choices": list(range(12))}, method="pairrank")


def test_the_neutral_prompts_list_each_questions_options_after_the_text(tmp_path):
    asked = prompts(mixed_study(tmp_path, mixed_table(raters=9)))
    assert len({text.partition("[Question]")[0] for text in asked.values()}) == 1
    assert not any(word in text for text in asked.values() for word in ("writer", "Feeling", "  "))
    assert "1 means 'Strongly disagree', 2 means 'Disagree', " in asked["fair"]
    assert "Which emotion?\nChoose exactly one of these options: sad; sadness; shame; joy. " in asked["emotion"]
    assert "100 means 'Extremely'. Each rating stands for one answer: 1 for \"0 to under 20\"" in asked["intensity"]
    assert '5 for "80 to 100".' in asked["intensity"]
    assert '"Answer: Yes" or "Answer: No"' in asked["blame"]
    assert '"a; b"; "c".' in prompts(one_question(tmp_path, ["c"], {"choices": ["a; b", "c"]}))["q"]
    numbered = prompts(mixed_study(tmp_path, mixed_table(raters=9), method="verbalized"))
    assert '1 for "sad", 2 for "sadness"' in numbered["emotion"]
    assert '0 for "No", 1 for "Yes"' in numbered["blame"]


def test_one_scale_is_given_before_the_text_and_older_files_keep_their_prompts(tmp_path):
    assert "[Experiencer's Feeling]" in prompts(study(tmp_path))["effort"]
    before, _, after = prompts(study(tmp_path, template="neutral.j2"))["effort"].partition("[Text]")
    assert "where 1 means 'Not at all' and 5 means 'Extremely'. Provide your rating" in before
    assert "Rating" not in after


@pytest.mark.parametrize(
    ("name", "template", "message"),
    [
        ("emotion", "{{ text }} {{ statement }}", "does not list the options of emotion"),
        ("intensity", "{{ text }} {{ statement }}", "does not list the options of intensity"),
        ("emotion", '{% extends "zhou2025.j2" %}', "the `choices` of emotion have no order"),
    ],
)
def test_a_template_must_suit_the_options(tmp_path, name, template, message):
    (tmp_path / "own.j2").write_text(template)
    with pytest.raises(CogbenchError, match=message):
        prompts(mixed_study(tmp_path, dimensions=[name], template="own.j2"))
