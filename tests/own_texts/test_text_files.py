"""The files that `cogbench predict` reads and writes. Its model is a frozen, tiny encoder."""

import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cogbench
from cogbench.spec.schema import TableSource
from cogbench.tables import writing
from cogbench.tables.whole import read_whole

from helpers.studies import FROZEN

ENCODER = FROZEN / "checkpoint_format_1"
DIARY = 'ID,Text,age,weight,note\n007,a b a,31,0.123456789,=1+1\n007,,,2.5,#N/A\n010,"b, b",29,3,x\x0by\n'
READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype={"ID": str}),
    ".tsv": lambda path: pd.read_csv(path, dtype={"ID": str}, sep="\t"),
    ".xlsx": lambda path: pd.read_excel(path, dtype={"ID": str}),
    ".parquet": pd.read_parquet,
    ".jsonl": lambda path: pd.read_json(path, lines=True, dtype={"ID": str}, precise_float=True),
}


@pytest.fixture(autouse=True)
def diary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("diary.csv").write_text(DIARY)


@pytest.fixture
def predict(cli):
    return lambda *arguments: cli("predict", ENCODER, *arguments)


def printed(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("suffix", READERS)
def test_every_format_keeps_the_rows_and_the_columns(predict, suffix):
    for limit in (2, 3):
        predict("diary.csv", "--wide", "--limit", limit, "--output", f"rated{suffix}")
    table, expected = READERS[suffix](f"rated{suffix}"), cogbench.predict(["a b a", "", "b, b"], ENCODER, wide=True)
    assert list(table) == ["ID", "Text", "age", "weight", "note", *expected.columns[1:]]
    assert table["ID"].tolist() == ["007", "007", "010"]
    assert table["weight"].tolist() == [0.123456789, 2.5, 3]
    assert table["age"].fillna(0).tolist() == [31, 0, 29]
    pd.testing.assert_frame_equal(table.iloc[:, 5:], expected.iloc[:, 1:], atol=1e-6)
    predict("diary.csv", "--wide", "--output", f"rated{suffix}")
    for _ in range(2):
        predict("diary.csv", "--id", "weight", "--output", f"long{suffix}")
    assert len(READERS[suffix](f"long{suffix}")) == 3 * (len(expected.columns) // 2)


def test_a_text_is_never_a_formula(predict):
    assert printed(predict("diary.csv", "--wide"))["note"][0] == "'=1+1"
    predict("diary.csv", "--wide", "--output", "rated.xlsx")
    notes = openpyxl.load_workbook("rated.xlsx").active["E"][1:]
    assert [(one.value, one.data_type) for one in notes[:2]] == [("=1+1", "s"), ("#N/A", "s")]


def test_json_and_parquet_keep_their_types(predict):
    record = {"text": "a b", "code": "12", "tweet": 2**62 + 1, "tags": ["x"], "private": True}
    records = [record, dict.fromkeys(record)]
    Path("texts.jsonl").write_text("\n".join(map(json.dumps, records)))
    predict("texts.jsonl", "--wide", "--output", "rated.jsonl")
    lines = map(json.loads, Path("rated.jsonl").read_text().splitlines())
    assert [{name: line[name] for name in record} for line in lines] == records
    table = pa.Table.from_pylist([one | {"day": datetime(2024, 1, 2)} for one in records])
    pq.write_table(table, "texts.parquet")
    predict("texts.parquet", "--wide", "--output", "rated.parquet")
    assert pq.read_table("rated.parquet", columns=table.column_names).equals(table)


def test_columns_with_one_name_or_none_are_all_kept(predict):
    Path("texts.csv").write_text(",note,text,note,\n0,x,a b,y,\n")
    row = printed(predict("texts.csv", "--wide")).iloc[0, :4]
    assert row.to_dict() == {"(unnamed)": "0", "note": "x", "text": "a b", "note.1": "y"}


@pytest.mark.parametrize("name", ["texts.csv", "texts.xlsx"])
def test_empty_rows_and_notes_beside_the_table_are_kept(predict, name):
    table = pd.DataFrame({"text": ["a", None, "b", None], "key": ["x", None, "y", None], "": [None, None, "hm", None]})
    (table.to_csv if name.endswith("csv") else table.to_excel)(name, index=False)
    kept = printed(predict(name, "--wide")).iloc[:, :3]
    assert kept.to_dict("list") == {"text": ["a", "", "b"], "key": ["x", "", "y"], "(unnamed)": ["", "", "hm"]}
    assert printed(predict(name)).query("mean != ''")["item_id"].unique().tolist() == ["1", "3"]
    assert printed(predict(name, "--id", "key"))["item_id"].unique().tolist() == ["x", "y"]


def test_a_row_keeps_its_place_after_a_preview_and_an_empty_row(predict):
    ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("status", "_recordId", "QID1"))
    head = f"Status,ResponseId,text\nResponse Type,Response ID,Tell us\n{ids}\n"
    Path("texts.csv").write_text(head + "Survey Preview,R_1,a\n,,\nIP Address,R_2,b\n")
    assert printed(predict("texts.csv")).query("mean != ''")["item_id"].unique().tolist() == ["3"]
    assert printed(predict("texts.csv", "--wide"))["ResponseId"].tolist() == ["", "R_2"]


def test_numbers_and_truth_values_do_not_become_text(predict):
    lines = ["text,small,typed,private", 'a,-1e-05,"-0,5",True', "b,0.5,-.5,False"]
    Path("texts.csv").write_text("\n".join(lines))
    assert all(map(str.startswith, predict("texts.csv", "--wide").splitlines(), lines))
    predict("texts.csv", "--wide", "--output", "rated.xlsx")
    assert [*openpyxl.load_workbook("rated.xlsx").active.values][1][:4] == ("a", -1e-05, "-0,5", True)


def test_python_gets_a_files_numbers_as_numbers():
    Path("texts.csv").write_text("id,text,age,self\n007,a,31,0.5\n010,b,,1\n")
    rated = cogbench.predict("texts.csv", ENCODER, wide=True)
    assert rated.select_dtypes("number").iloc[:, :2].mean().to_dict() == {"age": 31, "self": 0.75}
    assert rated["id"].tolist() == ["007", "010"]


def test_no_format_changes_a_value_that_it_has_no_type_for(predict):
    records = [{"text": "a\rb", "tags": ["x"], "more": {}}, {"text": "b", "tags": "yz", "more": {}}]
    Path("texts.jsonl").write_text("\n".join(map(json.dumps, records)))
    predict("texts.jsonl", "--wide", "--output", "rated.parquet")
    stored = pq.read_table("rated.parquet", columns=["tags", "more"]).to_pydict()
    assert stored == {"tags": ['["x"]', "yz"], "more": ["{}", "{}"]}
    predict("texts.jsonl", "--wide", "--output", "rated.csv")
    assert pd.read_csv("rated.csv")["text"].tolist() == ["a\rb", "b"]
    times = pd.to_datetime(["2024-01-02 10:00:00.000000001", None])
    pd.DataFrame({"text": ["a", "b"], "time": times, "ratio": float("inf")}).to_parquet("texts.parquet")
    predict("texts.parquet", "--wide", "--output", "times.parquet")
    assert pd.read_parquet("times.parquet")["time"][0] == times[0]
    predict("texts.parquet", "--wide", "--output", "times.xlsx")
    assert openpyxl.load_workbook("times.xlsx").active["C2"].value == "inf"
    predict("texts.parquet", "--wide", "--output", "times.jsonl")
    assert json.loads(Path("times.jsonl").read_text().splitlines()[0])["ratio"] == "inf"


@given(st.lists(st.sampled_from(["", "a", "b, a", "a\nb", "Text"]), min_size=1).filter(any))
def test_a_table_of_one_column_keeps_its_empty_texts(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "one_column.csv"
    pd.DataFrame({"text": texts}).to_csv(path, index=False)
    assert read_whole(TableSource(file=path), ["text"])[0]["text"].tolist() == texts


def test_in_a_table_of_one_column_each_line_is_a_text(predict):
    Path("texts.csv").write_text("text\n\na\n\nb, a; b\n\n\n")
    assert printed(predict("texts.csv", "--wide"))["text"].tolist() == ["", "a", "", "b, a; b"]
    Path("texts.csv").write_text("text\n1,a\n2,b\n")
    with pytest.raises(SystemExit, match="has 2 cells, and the header has 1"):
        predict("texts.csv")


@pytest.mark.parametrize("change", [{"by_hand": 1}, {"age": 99}])
def test_a_table_that_the_user_has_worked_on_is_not_written_over(predict, change):
    predict("diary.csv", "--wide", "--output", "rated.csv")
    printed(Path("rated.csv").read_text()).assign(**change).to_csv("rated.csv", index=False)
    with pytest.raises(SystemExit, match="--replace"):
        predict("diary.csv", "--wide", "--output", "rated.csv")


def test_what_cannot_be_written_is_refused_before_the_model_is_loaded(predict, monkeypatch):
    monkeypatch.setattr("cogbench.running.named_models.NamedModel.load", None)
    monkeypatch.setattr(writing, "MAX_SHEET_ROWS", 5)
    Path("long.csv").write_text("text\n" + "a " * 20_000)
    Path("cut.jsonl").write_text(json.dumps({"text": "a", "note": "b \ud83d"}))
    for arguments, message in [
        ("cut.jsonl --wide", "'note' has half of a character"),
        ("diary.csv --wide --output rated.xls", r"written as \.csv"),
        ("diary.csv --wide --output diary.csv/rated.csv", "Cannot write"),
        ("diary.csv --id weight --output rated.xlsx", "rows, and the limit is 5"),
        ("long.csv --wide --output rated.xlsx", "a workbook would cut"),
        ("diary.csv --wide --model_args nothing", "--model_args"),
    ]:
        with pytest.raises(SystemExit, match=message):
            predict(*arguments.split())
