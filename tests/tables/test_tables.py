"""Data as researchers have it gives the same Survey as a clean file, or an error that names the row."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cogbench import CogbenchError
from cogbench.tables import limits

from helpers.studies import CSV, KEYS, study

FRAME = pd.read_csv(io.StringIO(CSV), dtype={"id": str}, keep_default_na=False, na_values=[""])
LONG = FRAME.melt(["id", "rater", "text"], var_name="item", value_name="answer")
LONG_COLUMNS = KEYS["columns"] | {"dimension": "item", "rating": "answer"}
HEADER, BODY = CSV.split("\n", 1)
IMPORT_IDS = ",".join(['"{""ImportId"":""QID1""}"'] * 5)
LABELS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def assert_clean(task):
    survey = task.survey
    assert survey.situations["text"].to_dict() == {"007": "The bus left, without me.", "008": "NA"}
    assert survey.points.tolist() == [[4, 1], [3, -1], [0, 0], [1, 2], [0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        FRAME.to_csv(index=False),
        FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(sep="\t", na_rep="NA"),
        FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        " ID ,Rater, TEXT,Suddenness\N{NO-BREAK SPACE},EFFORT\n" + BODY.replace(",a,", " , a, "),
        "\n" + CSV.replace("\n", "\n,,,,\n\n"),
        'Study 2; ratings, "final\n\n'.replace('"', "") + CSV,
        "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
        f"{HEADER}\nWhich?,Who?,Read this,How sudden?,How hard?\n{IMPORT_IDS}\n{BODY}",
        CSV.replace("\n", ",\n"),
        CSV.replace("008,a", f"{HEADER}\n008,a"),
        CSV.replace("008,b,NA", "008,b,"),
        CSV.replace("008,a", f"\ufeff{HEADER}\n008,a"),
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        CSV.replace(",5,", ",5 - Extremely,").replace('b,"The bus', 'b,"The\N{NO-BREAK SPACE}bus'),
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    assert_clean(study(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("r.tsv", lambda path: FRAME.to_csv(path, sep="\t", index=False)),
        ("r.xlsx", lambda path: FRAME.to_excel(path, startrow=2, startcol=1, index=False)),
        ("r.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("r.json", lambda path: FRAME.to_json(path, orient="records")),
        ("r.parquet", lambda path: FRAME.astype({"rater": "category"}).to_parquet(path)),
    ],
)
def test_formats(tmp_path, name, write):
    write(tmp_path / name)
    assert_clean(study(tmp_path, None, ratings={"file": name}))


def test_a_hugging_face_dataset(tmp_path):
    import datasets

    features = {"suddenness": datasets.ClassLabel(names=list("12345"))}
    dataset = datasets.Dataset.from_pandas(FRAME.assign(suddenness=FRAME["suddenness"] - 1))
    dataset.cast(datasets.Features(dataset.features | features)).to_parquet(tmp_path / "hub/test.parquet")
    assert_clean(study(tmp_path, None, ratings={"dataset": "hub", "split": "test"}))


def test_a_workbook_from_qualtrics_with_notes_and_formatted_ids(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    sheet.append(["ResponseId", *FRAME])
    sheet.append(["Response ID", "Which?", "Who?", "Read this", "How sudden?", "How hard?"])
    for row in FRAME.astype({"id": int}).astype(object).where(FRAME.notna(), None).itertuples(index=False):
        sheet.append(["R_1", *row])
        sheet.cell(sheet.max_row, 2).number_format = "000"
    book.save(tmp_path / "r.xlsx")
    assert_clean(study(tmp_path, None, ratings={"file": "r.xlsx"}))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "r.xlsx")
    with pytest.raises(CogbenchError, match=r"name the one to read with `ratings\.sheet`"):
        _ = study(tmp_path, None, ratings={"file": "r.xlsx"}).survey
    assert_clean(study(tmp_path, None, ratings={"file": "r.xlsx", "sheet": "data"}))


@pytest.mark.parametrize("rater", ["rater", None])
def test_one_row_per_rating(tmp_path, rater):
    table = pd.concat([LONG, LONG.head(1).assign(item="mood", answer="fine")]).replace("effort", " Effort")
    task = study(tmp_path, table.to_csv(index=False), columns=LONG_COLUMNS | {"rater": rater})
    assert_clean(task)
    assert "'mood'" in task.survey.notes[0]


def test_texts_in_a_second_table(tmp_path):
    (tmp_path / "texts.csv").write_text('Story;Text\n008;NA\n009;Unrated\n007;"The bus left, without me."\n')
    assert_clean(study(tmp_path, FRAME.drop(columns="text").to_csv(), texts={"file": "texts.csv", "id": "story"}))


def test_labels_reversal_missing_codes_and_recoding(tmp_path):
    words = FRAME.assign(suddenness=[LABELS[rating - 1].upper() for rating in FRAME["suddenness"]])
    assert_clean(study(tmp_path, words.to_csv(), scale=KEYS["scale"] | {"labels": LABELS}))
    flipped = FRAME.assign(easy=(6 - FRAME["effort"]).fillna(-99)).drop(columns="effort")
    dimensions = {"suddenness": None, "effort": {"column": "easy", "reverse": True}}
    assert_clean(study(tmp_path, flipped.to_csv(), dimensions=dimensions, missing=-99))
    tens = FRAME.assign(suddenness=FRAME["suddenness"] * 10, effort=FRAME["effort"] * 10)
    assert_clean(study(tmp_path, tens.to_csv(), recode={10 * rating: rating for rating in range(1, 6)}))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    low=st.integers(-5, 1),
    size=st.integers(2, 11),
    separator=st.sampled_from(",;\t"),
    texts=st.lists(st.text(st.sampled_from('ab ,;"\n\tü語{%'), max_size=9), min_size=1, max_size=3),
    seed=st.integers(0, 999),
)
def test_any_scale_and_text_survive_a_round_trip(tmp_path, low, size, separator, texts, seed):
    points = np.random.default_rng(seed).integers(size, size=(len(texts), 2))
    texts = [f"x{text}y" for text in texts]
    table = pd.DataFrame({"id": range(len(texts)), "rater": "r", "text": texts})
    table[["suddenness", "effort"]] = points + low
    survey = study(tmp_path, table.to_csv(sep=separator), scale={"min": low, "max": low + size - 1}).survey
    assert survey.points.tolist() == points.tolist()
    assert survey.situations["text"].tolist() == texts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CSV.replace("NA,2,3", "NA,2,6"),
            r"ratings.csv, row 5: '6' in column 'effort' is not a whole number from 1 to 5",
        ),
        ("Title\n\n" + CSV.replace("NA,2,3", "NA,2.5,3"), r"row 7: '2.5' in column 'suddenness'"),
        (CSV.replace("NA,2,3", "NA,0,3"), r"row 5: '0'"),
        (CSV.replace("NA,2,3", "NA,Agree,3"), r"row 5: 'Agree' .* `scale.labels`"),
        (CSV.replace("b,NA", "b,Other"), r"row 5: this id has two different values .* 'NA' in row 4"),
        (CSV.replace("008,c", "008,a"), r"row 6: rater 'a' rates '008' again, after row 4"),
        (CSV.replace("008,c", ",c"), r"row 6: there are ratings, but no id"),
        (CSV.replace("NA", ""), r"row 4: the id '008' has no text"),
        (CSV.replace("b,NA", "b,NA, really"), r"row 5 .* has 6 cells, and the header has 5"),
        (CSV.replace("\n", ",\n").replace("b,NA", "b,NA,1"), r"row 5 .* has 7 cells"),
        (CSV.replace("NA", "#N/A"), r"row 4: '#N/A' in column 'text' is a spreadsheet's error value"),
        (
            'id\trater\ttext\tsuddenness\teffort\n1\ta\t"Why\t1\t1\n2\ta\t6"\t2\t2\n',
            r"row 2: .* `ratings.quoted: false`",
        ),
        (CSV.encode("utf-16-le"), "`ratings.encoding`"),
        (CSV[:-3], r"row 6 .* has 4 cells"),
        (CSV.replace("c,NA", 'c,"NA'), r"row 6: a quote mark is out of place"),
        (CSV.replace("effort", "efort"), r"no column 'effort'. Did you mean 'efort'"),
        (CSV.replace("rater", "text"), r"2 columns named 'text'"),
        (HEADER, "has no rows"),
        ("", "is empty"),
        (CSV.replace("NA", "Café").encode("cp1252"), "`ratings.encoding`"),
        (CSV.encode("utf-16"), "`ratings.encoding`"),
    ],
)
def test_errors_name_the_place(tmp_path, text, message):
    with pytest.raises(CogbenchError, match=message):
        _ = study(tmp_path, text).survey


@pytest.mark.parametrize("name", ["r.xlsx", "r.parquet", "r.jsonl", "r.xls"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text(CSV)
    with pytest.raises(CogbenchError, match=name):
        _ = study(tmp_path, None, ratings={"file": name}).survey


def test_a_formula_without_a_value_is_not_a_missing_rating(tmp_path):
    FRAME.assign(effort="=6-D2").to_excel(tmp_path / "r.xlsx")
    with pytest.raises(CogbenchError, match="formulas without values"):
        _ = study(tmp_path, None, ratings={"file": "r.xlsx"}).survey


def test_nearly_equal_raters_are_reported(tmp_path):
    assert "a, A" in study(tmp_path, CSV.replace("008,c", "008,A")).survey.notes[0]


def test_the_encoding_key(tmp_path):
    assert_clean(study(tmp_path, CSV.encode("utf-16"), ratings={"file": "ratings.csv", "encoding": "utf-16"}))


def test_situations_without_ratings_are_reported(tmp_path):
    task = study(tmp_path, CSV + "009,a,Nobody answered.,,\n")
    assert_clean(task)
    assert "009" in task.survey.notes[0]


@pytest.mark.parametrize(
    ("module", "limit"), [(limits, "MAX_FILE_BYTES"), (limits, "MAX_CELLS"), (limits, "MAX_RATERS_PER_SITUATION")]
)
def test_size_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(CogbenchError, match="the limit is 2"):
        _ = study(tmp_path).survey
