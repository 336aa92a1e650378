"""Ordinary slips in a study give the right result, an error that names the place, or a warning."""

import json
import shutil

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cogbench import CogbenchError, load_task

from helpers.studies import CSV, KEYS, ROOT, lm_eval, study, write_study

CASES = ROOT / "tests/inputs/studies"
CLEAN = pd.read_csv(CASES / "clean.csv")
OPTIONS = {"id": "story", "text": "text", "rater": "participant", "dimensions": "suddenness,pleasantness"}
LABELS = ["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"]
ERRORS = ["#N/A", "#REF!", "#DIV/0!", "#SPILL!", "Err:502", "#NV", "#WERT!", "#¡VALOR!", "########"]


@pytest.fixture
def new_task(tmp_path, cli, monkeypatch):
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(data, name="t", **options):
        options = OPTIONS | {"data": data, "scale": "1-7"} | options
        return cli("new-task", name, *(f"--{key.replace('_', '-')}={value}" for key, value in options.items()))

    return run


def assert_clean(new_task):
    assert "Warning" not in new_task("clean.csv", "clean")
    assert load_task("t.yaml").survey.fingerprint == load_task("clean.yaml").survey.fingerprint


def test_qualtrics_previews_and_spam_are_left_out(new_task, cli):
    assert "(4 survey preview, 4 spam)" in new_task("qualtrics_preview.csv")
    assert_clean(new_task)
    assert json.loads(cli("score", "t.yaml", "--baseline", "prior", "--json"))["wasserstein"] == pytest.approx(
        1.5, abs=5e-4
    )


def test_lm_eval_says_what_qualtrics_rows_were_left_out(new_task, tmp_path, tiny_folder):
    new_task("qualtrics_preview.csv")
    model = ["--model", "hf", "--model_args", f"pretrained={tiny_folder}", "--device", "cpu"]
    done = lm_eval("--tasks", "t.yaml", *model, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "(4 survey preview, 4 spam)" in done.stderr


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    ("column", "real", "others"),
    [
        ("Status", [0, 4, 16], [1, 2, 8, 9, 12, 17, 40]),
        ("Status", ["IP Address", "Imported", "Offline"], ["Survey Test", "Imported Spam", "Offline Survey Preview"]),
        ("DistributionChannel", ["anonymous", "email", "qr"], ["preview", "test"]),
    ],
)
def test_every_mark_of_qualtrics(new_task, suffix, column, real, others):
    extra = CLEAN.head(len(others)).assign(story="#N/A", suddenness=99, **{column: others})
    table = pd.concat([extra, CLEAN.assign(**{column: real * 4})]).astype({"story": str})
    table = table.assign(ResponseId="R_1", RecordedDate="2026-01-01")
    {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix](f"r.{suffix}", index=False)
    assert "left out" in new_task(f"r.{suffix}")
    assert_clean(new_task)


@pytest.mark.parametrize("statuses", [[0, 1, 2], ["Spam", "Ham", "Test"], [[1], [2], [8]]])
def test_another_tables_status_loses_nothing(new_task, statuses):
    CLEAN.assign(Status=statuses * 4).to_parquet("r.parquet")
    assert "left out" not in new_task("r.parquet")
    assert_clean(new_task)


def test_a_qualtrics_question_named_status_loses_nothing(tmp_path):
    header, *body = CSV.splitlines()
    ids = ",".join(['"{""ImportId"":""QID1""}"'] * 6)
    lines = [f"{header},Status", "a,b,c,d,e,Married?", ids, *(f"{row},{i % 2}" for i, row in enumerate(body))]
    assert len(study(tmp_path, "\n".join(lines)).survey.responses) == 5


def test_a_table_of_previews_alone(new_task):
    CLEAN.assign(Status="Survey Preview").to_csv("r.csv")
    with pytest.raises(SystemExit, match=r"every row .*12 survey preview"):
        new_task("r.csv")


def test_texts_keep_their_place_when_a_preview_is_left_out(tmp_path, cli):
    (tmp_path / "t.csv").write_text("text,emotion,Status\nA,joy,IP Address\nB,joy,Survey Preview\nC,fear,IP Address\n")
    assert [line[:3] for line in cli("autolabel", tmp_path / "t.csv").splitlines()[1:]] == ["1,A", "3,C"]


def test_an_id_that_a_lookup_did_not_find(new_task):
    with pytest.raises(SystemExit, match=r"id_na.csv, row 3: '#N/A' in column 'story'"):
        new_task("id_na.csv")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(ERRORS), st.sampled_from(["id", "rater", "text", "place", "age", "item"]), st.integers(0, 3))
def test_an_error_value_is_refused_wherever_it_stands(tmp_path, value, column, row):
    table = pd.DataFrame({"id": "1", "rater": list("aabb"), "text": "Hm.", "place": "home", "age": "30", "answer": 1})
    table["item"] = ["suddenness", "effort"] * 2
    table.loc[row, column] = value
    columns = KEYS["columns"] | {"dimension": "item", "rating": "answer", "fields": ["place"], "profile": ["age"]}
    with pytest.raises(CogbenchError) as error:
        _ = study(tmp_path, table.to_csv(), columns=columns).survey
    assert f"row {row + 2}: {value!r} in column {column!r} is a spreadsheet's error value" in str(error.value)


def test_error_values_in_other_tables(tmp_path, cli):
    other = tmp_path / "other.csv"
    for text, read in [
        ("statement\nSudden.\n#REF!\n", lambda: study(tmp_path, questions={"file": other.name}).survey),
        ("id,text\n007,Hm.\n008,#REF!\n", lambda: study(tmp_path, texts={"file": other.name}).survey),
        ("text,emotion\nHm.,joy\n#REF!,joy\n", lambda: cli("autolabel", other)),
        (
            "item_id,dimension,p1,p2,p3,p4,p5\n007,effort,1,0,0,0,0\n#REF!,effort,1,0,0,0,0\n",
            lambda: study(tmp_path).score(other),
        ),
    ]:
        other.write_text(text)
        with pytest.raises((CogbenchError, SystemExit), match=r"other.csv, row 3: '#REF!'"):
            read()


def test_a_rating_that_is_not_available_is_missing_and_a_hashtag_is_a_text(tmp_path):
    table = CSV.replace("NA", "#WOW!").replace("4,\n", "4,#N/A\n").replace("2,3", "2,#NV") + "#N/A,#N/A,#N/A,,\n"
    assert study(tmp_path, table).survey.points[:, 1].tolist() == [1, -1, 0, -1, 1]
    with pytest.raises(CogbenchError, match=r"row 5: '#DIV/0!' .* `missing`"):
        _ = study(tmp_path, CSV.replace("2,3", "2,#DIV/0!")).survey


def test_equal_texts_under_different_ids(new_task, cli):
    for report in (new_task("id_is_row.csv"), cli("validate", "t.yaml")):
        assert "12 of 12 ids have the same text as another, such as 1, 2, 3" in report


def test_equal_prompts_with_other_ratings(new_task, cli, tmp_path):
    new_task("experiencers.csv", id="id", rater="rater", dimensions="pleasantness", scale="1-5")
    assert "name its column in `columns.fields`" in cli("validate", "t.yaml")
    path = tmp_path / "t.yaml"
    path.write_text(path.read_text().replace("  id: id", "  id: id\n  fields: [experiencer]"))
    assert "1a, 1b get the same prompt, but have other ratings" in cli("validate", path)
    (tmp_path / "t.j2").write_text("{{ text }} For {{ situation.experiencer }}: {{ statement }}")
    path.write_text(path.read_text() + "template: t.j2\n")
    assert cli("validate", path).endswith("t is valid.\n")


def test_two_dimensions_with_one_statement(tmp_path, cli):
    path = write_study(tmp_path, dimensions={name: {"statement": "It was so."} for name in KEYS["dimensions"]})
    assert "suddenness, effort get the same prompt" in cli("validate", path)


def test_unused_ends(new_task, cli, tmp_path):
    for report in (new_task("narrow.csv", scale="0-10"), cli("validate", "t.yaml")):
        assert "only from 1 to 5: nobody chose 0 or 10" in report
    keys = {"scale": {"min": 1, "max": 7}, "dimensions": {"suddenness": None, "effort": {"reverse": True}}}
    assert "nobody chose 7" in cli("validate", write_study(tmp_path, **keys))
    table = "id,rater,text,suddenness,effort\n" + "".join(f"1,{i},Hm.,{i % 7 + 1},{i % 5 + 1}\n" for i in range(70))
    assert "ratings of effort only from 1 to 5" in cli("validate", write_study(tmp_path, table, **keys))


def test_a_sheet_that_nearly_has_the_columns(new_task):
    with pytest.raises(SystemExit, match=r"'Wave 2' .* 'participant' \(it has 'participant_id'\).* --sheet"):
        new_task("waves.xlsx")
    assert "Ratings: 12." in new_task("waves.xlsx", sheet="Wave 1")


def test_sheets_of_texts_and_raters_are_no_second_wave(new_task):
    with pd.ExcelWriter("r.xlsx") as book:
        CLEAN[["story", "text"]].drop_duplicates().to_excel(book, sheet_name="texts", index=False)
        CLEAN.drop(columns="text").to_excel(book, sheet_name="ratings", index=False)
        CLEAN[["participant"]].assign(age=30, gender="x", town="y").to_excel(book, sheet_name="raters", index=False)
    new_task("r.xlsx", texts="r.xlsx")
    assert_clean(new_task)


def test_an_error_cell_in_a_workbook(new_task):
    book = openpyxl.load_workbook("waves.xlsx")
    book["Wave 1"]["B3"] = "#REF!"
    book.save("r.xlsx")
    with pytest.raises(SystemExit, match="row 3: '#REF!' in column 'participant'"):
        new_task("r.xlsx", sheet="Wave 1")


def test_numbers_that_run_against_the_labels(new_task):
    with pytest.raises(SystemExit, match=r"row 2: the number and the word of '2 - Agree' .* 'Agree' is 4"):
        new_task("labelled.csv", dimensions="suddenness", scale="1-5", labels=",".join(LABELS))
    new_task("labelled.csv", dimensions="suddenness", scale="1-5", labels=",".join(reversed(LABELS)))
    assert load_task("t.yaml").survey.points[:3, 0].tolist() == [1, 4, 4]
    report = new_task("labelled.csv", "unlabelled", dimensions="suddenness", scale="1-5")
    assert "the table calls 5 'Strongly disagree', and the task calls it 'Extremely'" in report


@pytest.mark.parametrize("form", ["{} - {}", "{}={}", "{} ({})", "{}. {}", "({}) {}", "{1} ({0})"])
@pytest.mark.parametrize(
    ("word", "keys"),
    [
        ("strongly agree", {"scale": KEYS["scale"] | {"labels": LABELS}}),
        ("Very", {"scale": KEYS["scale"] | {"high": "Very"}}),
        ("Abrupt", {"dimensions": {"suddenness": {"high": "Abrupt"}}}),
        ("Extremely", {}),
    ],
)
def test_a_number_must_agree_with_its_word(tmp_path, form, word, keys):
    survey = study(tmp_path, CSV.replace(",5,", f",{form.format(5, word)},"), **keys).survey
    assert (survey.points[0, 0], survey.notes) == (4, ())
    with pytest.raises(CogbenchError, match=r"row 2: the number and the word .* is 5"):
        _ = study(tmp_path, CSV.replace(",5,", f",{form.format(1, word)},"), **keys).survey


def test_each_file_has_its_own_encoding(new_task, tmp_path):
    with pytest.raises(SystemExit, match=r"ratings_cp1252.csv .* with --encoding\."):
        new_task("ratings_cp1252.csv", texts="texts_utf8.csv")
    new_task("ratings_cp1252.csv", texts="texts_utf8.csv", encoding="cp1252")
    assert_clean(new_task)
    texts = tmp_path / "texts_utf8.csv"
    texts.write_bytes(texts.read_text(encoding="utf-8").encode("utf-16"))
    with pytest.raises(CogbenchError, match=r"`texts\.encoding`"):
        _ = load_task("t.yaml").survey
    with pytest.raises(SystemExit, match="with --texts-encoding"):
        new_task("clean.csv", "u", texts=texts)
    assert "Ratings: 24." in new_task("clean.csv", "u", texts=texts, texts_encoding="utf-16")


def test_a_profile_column_is_shown_or_refused(tmp_path):
    def opening(columns, profile, **keys):
        keys |= {"columns": KEYS["columns"] | {"profile": columns}, "dimensions": ["pleasantness"], "profile": profile}
        return next(study(tmp_path, (CASES / "race.csv").read_bytes(), **keys).prompts())["messages"][0]["content"]

    with pytest.raises(CogbenchError, match=r"would leave race out .* `profile: \[demo, race\]`"):
        opening(["race", "gender"], ["demo"])
    with pytest.raises(CogbenchError, match="would leave extraversion, calm out"):
        opening(
            dict.fromkeys(["open", "conventional", "extraversion", "calm"], "pleasantness") | {"age": "id"},
            ["demo", "traits"],
        )
    assert opening({"ethnicity": "race", "gender": "gender"}, ["demo"]).startswith("You are an Asian woman.")
    assert opening(["race", "gender"], ["demo", "race"]).startswith('You are a woman. Your race is "Asian".')
    (tmp_path / "t.j2").write_text("{{ profile }} {{ rater.race }}. {{ text }} {{ statement }}")
    assert opening(["race", "gender"], ["demo"], template="t.j2").startswith("You are a woman. Asian.")


@pytest.mark.parametrize("suffix", [".YAML", ".Yml", ".yml"])
def test_a_task_file_is_found_in_any_letter_case(new_task, cli, tmp_path, suffix):
    needs_renaming = suffix != ".YAML"
    assert ("lm-eval finds only files that end in .yaml." in new_task("clean.csv", f"t{suffix}")) == needs_renaming
    (tmp_path / "t.yaml").rename(f"t{suffix}")
    for name in ("t", f"t{suffix}"):
        assert (f"Rename t{suffix} to t.yaml" in cli("validate", name)) == needs_renaming
        assert json.loads(cli("score", name, "--baseline", "prior", "--json"))["cells"] == 8
    with pytest.raises(SystemExit, match="exists already"):
        new_task("clean.csv")


def test_an_export_with_statuses_in_another_language_says_that_all_rows_are_used(tmp_path):
    header, *rows = CSV.splitlines()
    marked = [f"{row},R_{i},today,{'IP-Adresse' if i else 'Vorschau'}" for i, row in enumerate(rows)]
    survey = study(tmp_path, "\n".join([f"{header},ResponseId,StartDate,Status", *marked])).survey
    assert any("Vorschau, IP-Adresse" in note for note in survey.notes)
