"""A run, and a calibrator, are tied to the questions and the texts that they were made for."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogbench import CogbenchError, Predictions, load_task
from cogbench.tables.writing import as_text, restored

from helpers.studies import CLASS_LINE, KEYS, noisy_run, study, twelve_situations, yes_no_study

LABELS = ["Never", "Seldom", "Sometimes", "Often", "Always"]
REVERSED = """task: rev
extends: cogapp_sample
scale: {min: 1, max: 5, low: Extremely, high: Not at all}
recode: {1: 5, 2: 4, 3: 3, 4: 2, 5: 1}
"""


def scale(**keys):
    return {"scale": KEYS["scale"] | keys}


def effort(**keys):
    return {"dimensions": {"suddenness": None, "effort": keys}}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command",
    ["score {} {}", "compare {} prior {}", "compare {} {} prior", "calibrate {} {} --output o.csv", "report {} {}"],
)
def test_every_command_refuses_another_question(tmp_path, cli, command):
    (tmp_path / "rev.yaml").write_text(CLASS_LINE + REVERSED)
    noisy_run(load_task("rev.yaml")).save("rev.parquet")
    for more in ([], ["--reworded"]):
        with pytest.raises(SystemExit, match=r"'suddenness'.*'Extremely' to 'Not at all'.*'Not at all' to 'Extremely'"):
            cli(*command.format("cogapp_sample", "rev.parquet").split(), *more)
    noisy_run(study(tmp_path, twelve_situations(), **effort(statement="It was hard."))).save("run.parquet")
    arguments = command.format(study(tmp_path, None, **effort(statement="It was tough.")).path, "run.parquet").split()
    with pytest.raises(SystemExit, match=r"statement of 'effort' was 'It was hard.'.*'It was tough.'.*--reworded"):
        cli(*arguments)
    assert cli(*arguments, "--reworded")


def test_agreement_refuses_another_question(tmp_path, cli):
    task = yes_no_study(tmp_path, np.random.default_rng(0).integers(2, size=(8, 2, 3)))
    run = noisy_run(task)
    replace(run, dimensions=tuple(replace(one, statement="Other.") for one in run.dimensions)).save("run.parquet")
    with pytest.raises(SystemExit, match="another question"):
        cli("agreement", task.path, "--predictions", "run.parquet")
    assert cli("agreement", task.path, "--predictions", "run.parquet", "--reworded")


@pytest.mark.parametrize(
    ("asked", "wanted", "verdict"),
    [
        (effort(statement="It was hard."), effort(statement=" it  was\nHARD. "), "same"),
        ({}, scale(low="not  at all", high="EXTREMELY"), "same"),
        ({}, effort(reverse=True), "same"),
        ({}, {"method": "sampled"}, "same"),
        (scale(low="Never", high="Always"), scale(labels=LABELS), "same"),
        (effort(statement="It was hard."), effort(statement="It was not hard."), "other words"),
        ({}, effort(high="Very much"), "other words"),
        ({}, effort(middle="Somewhat"), "other words"),
        (scale(low="Disagree", high="Agree"), scale(low="Strongly disagree", high="Strongly agree"), "other words"),
        (scale(low="Not at all", high="Very much"), scale(low="Very little", high="A lot"), "other words"),
        (scale(labels=LABELS), scale(labels=["Never", "Rarely", *LABELS[2:]]), "other words"),
        ({}, effort(low="extremely!", high="not at all"), "reversed"),
        ({}, effort(low="Very much", high="Not at all"), "reversed"),
        (scale(low="Disagree", high="Agree"), scale(low="Strongly agree", high="Strongly disagree"), "reversed"),
        (scale(low="--", high="++"), scale(low="++", high="--"), "reversed"),
        (scale(low="-2", high="+2"), scale(low="+2", high="-2"), "reversed"),
        (scale(labels=LABELS), scale(labels=LABELS[::-1]), "reversed"),
        (scale(labels=LABELS), scale(labels=LABELS[::-1], low="Never", high="Always"), "reversed"),
        (scale(labels=LABELS), scale(labels=["Seldom", "Never", *LABELS[2:]]), "reversed"),
        (scale(labels=LABELS), scale(low="Often", high="Seldom"), "reversed"),
    ],
)
def test_what_is_a_rewording(tmp_path, asked, wanted, verdict):
    for first, second in [(asked, wanted), (wanted, asked)]:
        noisy_run(study(tmp_path, **first)).save("run.parquet")
        task, stored = study(tmp_path, **second), Predictions.load("run.parquet")
        expected = task.score(replace(stored, dimensions=()))
        for run in ("run.parquet", stored):
            for reworded in (False, True):
                if verdict == "same" or (reworded and verdict == "other words"):
                    assert task.score(run, reworded=reworded) == expected
                else:
                    with pytest.raises(CogbenchError, match="reversed" if verdict == "reversed" else "--reworded"):
                        task.score(run, reworded=reworded)


@pytest.mark.parametrize("per_rater", [False, True])
def test_a_task_may_be_a_subset_of_the_run(tmp_path, cli, per_rater):
    noisy_run(study(tmp_path, twelve_situations()), per_rater).save("run.parquet")
    eleven = "".join(twelve_situations().splitlines(keepends=True)[:-2])
    part = study(tmp_path, eleven, dimensions=["effort"])
    table = Predictions.load("run.parquet").to_frame().query("item_id != 's11' and dimension == 'effort'")
    table.to_csv("part.csv", index=False)
    assert part.score("run.parquet") == pytest.approx(part.score("part.csv"))
    assert json.loads(cli("compare", part.path, "prior", "run.parquet", "--json"))
    for run, output in [("run.parquet", "a.parquet"), ("part.csv", "b.parquet")]:
        cli("calibrate", part.path, run, "--output", output)
    assert part.score("a.parquet") == pytest.approx(part.score("b.parquet"), abs=1e-6)
    with pytest.raises(CogbenchError, match="is missing"):
        study(tmp_path, twelve_situations()).score("a.parquet")


def test_another_text_under_the_same_id_is_refused(tmp_path):
    noisy_run(study(tmp_path, twelve_situations())).save("run.parquet")
    assert study(tmp_path, twelve_situations().replace("Story 3", "Story  3")).score("run.parquet")["cells"] == 24
    with pytest.raises(CogbenchError, match="the text of 's3' differs"):
        study(tmp_path, twelve_situations().replace("Story 3", "Tale 3")).score("run.parquet", reworded=True)


def test_a_format_1_run_of_a_builtin_task_is_tied_by_its_name(tmp_path):
    sample = load_task("cogapp_sample")
    old = replace(noisy_run(sample), dimensions=(), text_hashes={}, provenance={"task": "cogapp_sample_sampled"})
    assert sample.score(old) == sample.score(noisy_run(sample))
    (tmp_path / "rev.yaml").write_text(CLASS_LINE + REVERSED)
    with pytest.raises(CogbenchError, match="reversed"):
        load_task("rev.yaml").score(old)
    assert load_task("rev.yaml").score(replace(old, provenance={"task": "rev"}))["cells"] == 84


def test_a_format_1_run_of_ones_own_task_is_tied_by_its_prompts(tmp_path):
    task = study(tmp_path, twelve_situations())
    made = {"task": task.name, "method": "exact", "data_sha256": task.survey.fingerprint}
    made["prompts_sha256"] = task.questionnaire.fingerprint([2, 3])
    old = replace(noisy_run(task).about(["s2", "s3"]), dimensions=(), text_hashes={}, provenance=made)
    expected = task.score(old)
    assert study(tmp_path, None, method="sampled").score(old) == expected
    for change in (scale(low="Extremely", high="Not at all"), effort(statement="It was tough.")):
        with pytest.raises(CogbenchError, match="prompts of study have changed"):
            study(tmp_path, None, **change).score(old)
    assert study(tmp_path, None, **effort(statement="It was tough.")).score(old, reworded=True) == expected


def test_a_run_is_tied_to_the_fields_that_a_template_can_show(tmp_path):
    def about(person):
        header, *rows = twelve_situations().splitlines()
        table = "\n".join([f"{header},who", *(f"{row},{person}" for row in rows)])
        return study(tmp_path, table, columns=KEYS["columns"] | {"fields": ["who"]})

    noisy_run(about("the writer")).save("run.parquet")
    assert "writer" not in str(pd.read_parquet("run.parquet").to_dict())
    expected = about("the writer").score("run.parquet")
    with pytest.raises(CogbenchError, match="another 'who' of 's0'"):
        about("the rival").score("run.parquet")
    assert about("the author").score("run.parquet", reworded=True) == expected
    assert study(tmp_path, twelve_situations()).score("run.parquet") == expected


def test_a_calibrated_csv_is_tied_to_its_questions(tmp_path, cli):
    task = study(tmp_path, twelve_situations(), **scale(low="--", high="++"))
    cli("calibrate", task.path, "uniform", "--output", "out.csv")
    assert task.score("out.csv")["calibrated"]
    with pytest.raises(CogbenchError, match="reversed"):
        study(tmp_path, None, **scale(low="++", high="--")).score("out.csv")
    with pytest.raises(CogbenchError, match="another question"):
        study(tmp_path, None, **scale(low="--", high="++"), **effort(statement="It was tough.")).score("out.csv")


def test_scores_say_when_no_rater_is_named(tmp_path):
    named = study(tmp_path, twelve_situations())
    assert "names no raters" not in repr(named.score("prior"))
    columns = {key: value for key, value in KEYS["columns"].items() if key != "rater"}
    assert "names no raters" in repr(study(tmp_path, None, columns=columns).score("prior"))


def test_a_calibrator_and_its_output_are_tied_to_their_questions(tmp_path, cli):
    task = study(tmp_path, twelve_situations())
    noisy_run(task).to_frame().to_csv("run.csv", index=False)
    cli("calibrate", task.path, "run.csv", "--output", "a.parquet", "--save-calibrator", "c.json")
    apply = ("calibrate", task.path, "run.csv", "--output", "b.parquet", "--calibrator", "c.json")
    reworded = study(tmp_path, None, **effort(statement="It was tough."))
    with pytest.raises(SystemExit, match="The calibrator was made for another question"):
        cli(*apply)
    with pytest.raises(CogbenchError, match="another question"):
        reworded.score("a.parquet")
    cli(*apply, "--reworded")
    assert reworded.score("b.parquet") == reworded.score("a.parquet", reworded=True)
    study(tmp_path, None, **scale(low="Extremely", high="Not at all"))
    with pytest.raises(SystemExit, match="The calibrator was made for a reversed"):
        cli(*apply, "--reworded")


def test_names_that_start_like_a_formula_are_safe_and_still_score(tmp_path, cli):
    table = twelve_situations().replace("s1,", "=1+1,").replace("s2,", "'=1+1,").replace("s3,", "-x,")
    table = table.replace(",a,", ",@ann,").replace("effort", "+effort")
    task = study(tmp_path, table, dimensions={"suddenness": None, "+effort": {"statement": "It was hard."}})
    noisy_run(task, per_rater=True).save("run.parquet")
    for output in ("out.csv", "out.parquet"):
        cli("calibrate", task.path, "run.parquet", "--output", output)
    assert not pd.read_csv("out.csv", dtype=str).stack().str.match("[=@+-]").any()
    assert task.score("out.csv")["cramer"] == pytest.approx(task.score("out.parquet")["cramer"], abs=1e-5)


@given(st.lists(st.text("'=-@ 1a", min_size=1, max_size=4), unique=True, min_size=1))
def test_the_apostrophes_come_off_again(names):
    assert restored(pd.Series(map(as_text, names)), names).tolist() == names
