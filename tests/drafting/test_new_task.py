"""`new-task` works out an export's keys, and says what it assumed."""

import json
import re
import shlex
import shutil
import subprocess
from functools import partialmethod

import pandas as pd
import pytest
import yaml

from cogbench import load_task

from helpers import exports
from helpers.exports import LABELS, LAYOUTS, counts_in, counts_of
from helpers.studies import ROOT

TIDY = exports.tidy()
SEVEN = [*LABELS[:2], "Somewhat disagree", LABELS[2], "Somewhat agree", *LABELS[3:]]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    for name in ("qualtrics_wide.csv", "vignettes.csv", "keyed.json"):
        shutil.copy(ROOT / "tests/inputs/studies" / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_recognised(tmp_path, cli, name):
    exports.write_layout(tmp_path, name, TIDY)
    cli("new-task", "own", "--data", name, *["--texts", "texts.csv"] * name.startswith(("wide", "coded")))
    task = load_task("own.yaml")
    assert counts_in(task) == counts_of(TIDY)
    assert task.survey.named_raters
    assert task.survey.responses["rater"].nunique() == 4


def drafted(cli, answers, *options):
    """The dimension that a column of these answers becomes, and what new-task says."""
    table = pd.DataFrame({"id": 1, "text": "It rained.", "rater": range(2 * len(answers)), "q": answers * 2})
    table.to_csv("r.csv", index=False)
    report = cli("new-task", "own", "--data", "r.csv", *options)
    return load_task("own.yaml").survey, report


@pytest.mark.parametrize(
    ("answers", "shown", "counts"),
    [
        ([2, 7, 1], "in this order: 1 < 2 < 3 < 4 < 5 < 6 < 7", [1, 1, 0, 0, 0, 0, 1]),
        (["1 - Calm", "2", "3 - Upset", "-99"], "in this order: 1 < 2 < 3", [1, 1, 1]),
        (["agree", "Somewhat agree", "Don't know"], " < ".join(SEVEN), [0, 0, 0, 0, 1, 1, 0]),
        (["Often", "Never"], "Never < Rarely < Sometimes < Often < Always", [1, 0, 0, 1, 0]),
        (["Not at all\n1", "2", "3\nVery"], "in this order: 1 < 2 < 3", [1, 1, 1]),
        ([1, 2, 3, -9, "Refused"], "Read as no rating: -9, Refused.", [1, 1, 1]),
        ([-10, -9, 0, 10], "a slider from -10 to 10", [2, 0, 1, 0, 1]),
        (["Positive", "Neutral", "Negative"], "in this order: Negative < Neutral < Positive", [1, 1, 1]),
        (["Fair", "Unfair"], "in this order: Unfair < Fair", [1, 1]),
        (["Yes", "no", "Yes"], "in this order: No < Yes", [1, 2]),
        ([True, False, True], "in this order: No < Yes", [1, 2]),
        ([3, 55.5, 80], "a slider from 0 to 100", [1, 0, 1, 0, 1]),
        (["Joy", "Anger", "Guilt"], "choices in no order: Anger, Guilt, Joy", [1, 1, 1]),
    ],
)
def test_kinds_of_question(cli, answers, shown, counts):
    survey, report = drafted(cli, answers)
    assert shown in report
    assert (survey.counts[0, 0] / 2).tolist() == counts


@pytest.mark.parametrize("odd", ["about 3", "#DIV/0!", 9, 99])
def test_one_odd_answer_does_not_change_the_kind(cli, odd):
    with pytest.raises(SystemExit, match=f"row 7: '{odd}' in column 'q'"):
        drafted(cli, [1, 2, 3, 4, 5, odd])
    with pytest.raises(SystemExit, match=f"row 7: '{odd}' in column 'q'.* --missing"):
        drafted(cli, [*LABELS, odd])


def test_one_questions_code_for_no_answer_is_a_rating_on_a_slider(cli):
    table = pd.DataFrame({"id": 1, "text": "It rained.", "rater": range(4), "mood": [-10, -9, 0, 10]})
    table.assign(fair=[1, 2, 3, -9]).to_csv("r.csv", index=False)
    cli("new-task", "own", "--data", "r.csv")
    assert load_task("own.yaml").survey.counts[0].tolist() == [[2, 0, 1, 0, 1], [1, 1, 1, 0, 0]]


def test_a_labelled_refusal_is_not_the_top_of_the_scale(cli):
    import pyreadstat

    table = pd.DataFrame({"id": 1, "text": "It rained.", "rater": range(8), "q": [1, 2, 3, 4, 5, 6, 7, 9]})
    pyreadstat.write_sav(table, "r.sav", variable_value_labels={"q": {1: "Not at all", 7: "Fully", 9: "Refused"}})
    cli("new-task", "own", "--data", "r.sav")
    assert load_task("own.yaml").survey.counts[0].tolist() == [[1] * 7]


@pytest.mark.parametrize(
    ("wording", "raters", "is_asked_for"),
    [
        ("Please select 'Agree'.", 17, False),
        ("Please select your view (if you disagree, say why).", 20, False),
        ("Please select your view (if you agree, say why).", 20, False),
        ("To show that you are paying attention, do not choose Disagree.", 20, True),
    ],
)
def test_only_a_plain_attention_check_becomes_a_filter(tmp_path, cli, wording, raters, is_asked_for):
    path = tmp_path / "qualtrics_wide.csv"
    path.write_text(path.read_text().replace("attn1", "Q2").replace("Please choose Agree", f'"{wording}"'))
    report = cli("new-task", "own", "--data", path, "--texts", "vignettes.csv")
    assert f"Raters: {raters}." in report
    assert ("--keep Q2=ANSWER" in report) == is_asked_for


def test_two_jspsych_buttons_are_not_taken_for_no_and_yes(tmp_path, cli):
    trial = {"trial_type": "html-button-response", "trial_index": 0, "item": 1, "stimulus": "It rained all day."}
    exports.write_trials(tmp_path / "r.csv", [trial | {"subject": i, "response": int(i == 0)} for i in range(3)])
    cli("new-task", "own", "--data", "r.csv")
    path = tmp_path / "own.yaml"
    path.write_text(path.read_text().replace('"FILL IN"', "Was it fair?"))
    with pytest.raises(SystemExit, match='own options in place of "FILL IN"'):
        cli("validate", path)
    path.write_text(path.read_text().replace("FILL IN answer 1", "Fair").replace("FILL IN answer 2", "No"))
    survey = load_task(path).survey
    assert [option.label for option in survey.dimensions[0].options] == ["Fair", "No"]
    assert survey.counts[0, 0].tolist() == [2, 1]


def write_buttons(folder):
    trial = {"trial_type": "html-button-response", "trial_index": 0, "item": 1, "stimulus": "It rained all day."}
    exports.write_trials(folder / "r.csv", [trial | {"subject": i, "response": i % 3} for i in range(4)])


@pytest.mark.parametrize("options", [[], ["--scale", "1-7"], ["--dimensions", "html_button"]])
def test_three_jspsych_buttons_are_not_taken_for_a_scale(tmp_path, cli, options):
    write_buttons(tmp_path)
    assert "or whether they have an order" in cli("new-task", "own", "--data", "r.csv", *options)
    path = tmp_path / "own.yaml"
    path.write_text(path.read_text().replace('"FILL IN"', "What do you feel?"))
    with pytest.raises(SystemExit, match='own options in place of "FILL IN"'):
        cli("validate", path)
    path.write_text(path.read_text().replace("FILL IN answer", "Feeling"))
    survey = load_task(path).survey
    assert not survey.is_ordered
    assert survey.counts[0, 0].tolist() == [2, 1, 1]


def test_jspsych_buttons_are_a_scale_if_the_user_says_so(tmp_path, cli):
    write_buttons(tmp_path)
    cli("new-task", "own", "--data", "r.csv", "--dimensions", "html_button", "--scale", "1-4")
    survey = load_task("own.yaml").survey
    assert survey.is_ordered
    assert survey.counts[0, 0].tolist() == [2, 1, 1, 0]


@pytest.mark.parametrize(
    ("answers", "is_dimension"),
    [
        (["Joy,Fear", "Anger,Guilt"], False),
        (["Joy, Fear", "Fear, Anger", "Joy, Anger"], False),
        (["Joy;Fear;", "Joy;Anger;"], False),
        (["Yes, often", "Yes, once", "No, never"], True),
        (["Under $1,000", "$1,000 to $5,000", "Over $5,000"], True),
    ],
)
def test_answers_that_all_have_several_ticks_are_no_choices(cli, answers, is_dimension):
    TIDY.assign(q=(answers * len(TIDY))[: len(TIDY)]).to_csv("r.csv", index=False)
    report = cli("new-task", "own", "--data", "r.csv")
    assert ("q" in load_task("own.yaml").survey.dimension_names) == is_dimension
    assert ("Not taken for questions: q." in report) != is_dimension


def test_previews_are_mentioned_once(cli, caplog):
    report = cli("new-task", "own", "--data", "qualtrics_wide.csv", "--texts", "vignettes.csv")
    assert (report + caplog.text).count("2 survey preview") == 1
    load_task("own.yaml").survey  # noqa: B018
    assert "2 survey preview" in caplog.text


def test_the_filter_for_trials_without_a_situation_is_mentioned_only_if_it_loses_answers(tmp_path, cli):
    session = exports.one_session(TIDY)
    exports.write_trials(tmp_path / "r.csv", session)
    assert "is not empty" not in cli("new-task", "own", "--data", "r.csv")
    stray = {"trial_type": "survey-likert", "subject": "ann", "trial_index": 99, "response": {"fair": 1}}
    exports.write_trials(tmp_path / "r.csv", [*session, stray])
    assert "(story is not empty) removes 1 answer." in cli("new-task", "other", "--data", "r.csv")


@pytest.mark.parametrize(
    ("last", "options", "size", "is_doubted"),
    [
        ([9], [], 9, True),
        ([8, 9], [], 9, False),
        ([9], ["--missing", "9"], 7, False),
        ([9], ["--scale", "1-9"], 9, False),
    ],
)
def test_a_nine_beside_one_to_seven_is_pointed_out(cli, last, options, size, is_doubted):
    survey, report = drafted(cli, [*range(1, 8), *last], *options)
    assert survey.scale.size == size
    assert ("list it in `missing`" in report) == is_doubted


def test_a_text_that_differs_in_one_row_does_not_make_another_situation(cli):
    TIDY.assign(text=["<b>Hello</b> there.", *TIDY["text"][1:]]).to_csv("r.csv", index=False)
    with pytest.raises(SystemExit, match="row 3: this id has two different values"):
        cli("new-task", "own", "--data", "r.csv")


def test_labels_are_an_ordered_scale_and_the_other_option_is_named(cli, tmp_path):
    survey, report = drafted(cli, ["Joy", "Anger", "Guilt"], "--labels", "Anger,Joy,Guilt")
    assert survey.is_ordered
    path = tmp_path / "own.yaml"
    path.write_text(path.read_text().replace("FILL IN", "What do you feel?"))
    for said in (report, cli("validate", path)):
        assert "q: in this order: Anger < Joy < Guilt" in said
        assert re.search(r"Warning: q is scored as an ordered scale.* `choices`.* --choices", said)


@pytest.mark.parametrize(
    ("answers", "options", "warning"),
    [
        ([1, 2, 3], ["--choices", "q"], "bare numbers for q"),
        (["Very rude", "Somewhat rude", "Polite"], [], "without an order, but look like a scale"),
    ],
)
def test_doubtful_choices(cli, answers, options, warning):
    survey, report = drafted(cli, answers, *options)
    assert not survey.is_ordered
    assert warning in report


def test_the_template_is_neutral_unless_every_question_is_an_appraisal(cli):
    TIDY.rename(columns={"sudden": "suddenness", "fair": "offensive"}).to_csv("r.csv", index=False)
    for name, is_neutral in [("suddenness", False), ("offensive", True)]:
        cli("new-task", name, "--data", "r.csv", "--dimensions", name)
        assert (load_task(f"{name}.yaml").spec.template is not None) == is_neutral


def test_ticked_boxes_comments_and_facts_about_raters_are_no_dimensions(cli):
    others = {"boxes": ["Joy", "Fear", "Joy,Fear"] * 4, "why": [f"Just because {i}" for i in range(12)]}
    table = pd.concat([TIDY.assign(**others), TIDY.assign(id=TIDY["id"] + "b", text=TIDY["text"] + "!")])
    table.assign(age=table["rater"].map(exports.AGES), lefty=table["rater"] == "ann").to_csv("r.csv", index=False)
    assert "Not taken for questions: boxes, why, age, lefty." in cli("new-task", "own", "--data", "r.csv")
    assert load_task("own.yaml").survey.dimension_names == ["sudden", "fair"]


def test_jspsych_counts_from_zero_even_if_nobody_chose_the_first_answer(tmp_path, cli):
    table = TIDY.replace({"sudden": {1: 2}, "fair": {1: 2}})
    exports.write_layout(tmp_path, "jspsych.csv", table)
    cli("new-task", "own", "--data", "jspsych.csv", "--scale", "1-5")
    assert counts_in(load_task("own.yaml")) == counts_of(table)


def test_jspsych_sliders_are_told_apart_by_a_column_of_the_trial(tmp_path, cli):
    session = [
        {"trial_type": "html-slider-response", "trial_index": 0, "stimulus": f"<p>{row.text}</p>", "item": row.id}
        | {"subject": row.rater, "asked": name, "response": 20 * getattr(row, name) - 10}
        for row in TIDY.itertuples()
        for name in exports.QUESTIONS
    ]
    exports.write_trials(tmp_path / "r.csv", session)
    assert "the HTML in 3 texts" in cli("new-task", "own", "--data", "r.csv")
    assert counts_in(load_task("own.yaml")) == counts_of(TIDY.assign(text="<p>" + TIDY["text"] + "</p>"))


def test_a_column_for_each_annotator(cli):
    numbered = TIDY.assign(rater=TIDY["rater"].factorize()[0] + 1)
    table = numbered.pivot(index=["id", "text"], columns="rater", values=list(exports.QUESTIONS))
    table.set_axis([f"{name}_a{rater}" for name, rater in table], axis=1).to_csv("r.csv")
    assert "Raters: 4." in cli("new-task", "own", "--data", "r.csv")
    assert counts_in(load_task("own.yaml")) == counts_of(TIDY)


def test_participants_numbers_are_not_taken_for_the_texts(tmp_path, cli):
    exports.wide(TIDY).head(3).assign(id=[1, 2, 3]).to_csv("r.csv", index=False)
    exports.write_texts(tmp_path)
    cli("new-task", "own", "--data", "r.csv", "--texts", "texts.csv")
    assert counts_in(load_task("own.yaml")) == counts_of(TIDY[TIDY["rater"] != "dee"])
    with pytest.raises(SystemExit, match="--wide: give a pattern"):
        cli("new-task", "other", "--data", "r.csv", "--wide", "1_fair")


def test_filters_and_profiles_from_the_command_line(tmp_path, cli):
    exports.wide(TIDY).assign(seconds=[10, 200, 200, 200], attn=[1, 2, 3, 4]).to_csv("r.csv", index=False)
    exports.write_texts(tmp_path)
    pd.DataFrame(exports.AGES.items(), columns=["Participant id", "Age"]).to_csv("p.csv", index=False)
    tables = ["--data", "r.csv", "--texts", "texts.csv", "--raters", "p.csv", "--profile", "age"]
    report = cli("new-task", "own", *tables, "--keep", "seconds>=60", "--keep", "rater!=dee")
    assert "Give the right one with --keep attn=ANSWER" in report
    assert load_task("own.yaml").survey.profiles["age"].unique().tolist() == ["45", "27"]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (exports.wide(TIDY), "does not hold the situations' texts. Give --texts"),
        (pd.DataFrame(1, [0, 1], ["Q1_1", "Q1_2", "Q2_1", "Q2_2"]), "could follow the pattern .* --wide"),
        (TIDY.drop(columns="text"), "cannot tell which column holds the texts. Name it with --text"),
        (TIDY[["id", "text", "rater"]], "found no column of ratings"),
    ],
)
def test_what_cannot_be_worked_out_is_asked_for(tmp_path, cli, frame, message):
    frame.to_csv("r.csv", index=False)
    with pytest.raises(SystemExit, match=message):
        cli("new-task", "own", "--data", "r.csv")
    assert not list(tmp_path.glob("own*"))


def tidy_everyday(folder):
    """The Qualtrics case as one would reshape it by hand."""
    export = pd.read_csv("qualtrics_wide.csv", skiprows=[1, 2]).query("Status == 'IP Address' and attn1 == 'Agree'")
    names = ["sudden", "fair", "intensity", "blame", "emotion"]
    parts = [
        export.set_index("ResponseId")[[f"{story}_{name}" for name in names]].set_axis(names, axis=1).assign(id=story)
        for story in range(1, 7)
    ]
    pd.concat(parts).to_csv("tidy.csv")
    keys = "ratings: {file: tidy.csv}\ntexts: {file: vignettes.csv}\ncolumns: {id: id, text: text, rater: ResponseId}"
    (folder / "tidy.yaml").write_text(f"include: everyday.yaml\ntask: tidy\n{keys}\nkeep: {{}}\n")


def tidy_keyed(folder):
    (folder / "tidy.csv").write_text(
        "id,text,by,annotations\n1,I won.,A,0\n1,I won.,B,1\n2,I lost.,A,1\n2,I lost.,B,1\n"
    )
    keys = "ratings: {file: tidy.csv}\ncolumns: {id: id, text: text, rater: by}"
    (folder / "tidy.yaml").write_text(f"include: outcomes.yaml\ntask: tidy\n{keys}\n")


@pytest.fixture
def run_line(cli, tiny_folder, monkeypatch):
    """Run a line of the guide, with a tiny model in place of the real one."""
    from lm_eval.__main__ import cli_evaluate
    from lm_eval.tasks import TaskManager

    # Listing lm-eval's own tasks would take longer than all the rest.
    monkeypatch.setattr(TaskManager, "__init__", partialmethod(TaskManager.__init__, include_defaults=False))

    def run(line):
        program, *arguments = shlex.split(re.sub(r"pretrained=\S+", f"pretrained={tiny_folder} --device cpu", line))
        if program == "cogbench":
            return cli(*arguments)
        if program == "lm_eval":
            monkeypatch.setattr("sys.argv", [program, *arguments])
            return cli_evaluate() or ""
        return subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout

    return run


def test_the_guide(tmp_path, cli, run_line):
    """Both exports go from file to report, and score as their tidy tables do."""
    guide = (ROOT / "docs/exports.md").read_text().partition("\n## The keys")[0]
    lines = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).replace("\\\n", "").splitlines()
    output = "\n".join(map(run_line, lines))
    for shown in "".join(re.findall(r"```text\n(.*?)```", guide, re.DOTALL)).splitlines():
        assert shown in output
    written = yaml.load((tmp_path / "everyday.yaml").read_text(), yaml.BaseLoader)
    assert yaml.load(re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)[0], yaml.BaseLoader).items() <= written.items()
    assert load_task("everyday.yaml").survey.counts.sum(axis=2).tolist() == [[17] * 5] * 6
    for name, write_tidy in {"everyday": tidy_everyday, "outcomes": tidy_keyed}.items():
        assert name in (tmp_path / f"{name}.html").read_text()
        write_tidy(tmp_path)
        (run,) = tmp_path.glob(f"runs/*/predictions_{name}_*.parquet")
        scores = [json.loads(cli("score", task, run, "--json")) for task in (f"{name}.yaml", "tidy.yaml")]
        assert scores[0]["valid_rate"] > 0
        assert scores[0] == scores[1]
