"""Stored Predictions, other systems' CSVs, and `cogbench score`."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from cogbench import CogbenchError, Predictions, load_task, predictions
from cogbench.survey import Dimension, Option, text_hash

from helpers.studies import CSV, FROZEN, study, write_study

TABLE = """item_id,dimension,p1,p2,p3,p4,p5
007,suddenness,0,0,0.1,0.4,0.5
007,effort,0.2,0.2,0.2,0.2,0.2
008,suddenness,0.7,0.3,0,0,0
008,effort,0.33,0.33,0.33,0,0
"""
HEADER, *LINES = TABLE.splitlines()


@pytest.fixture
def score(tmp_path, cli):
    def run(table, *options):
        (tmp_path / "p.csv").write_text(table)
        return cli("score", write_study(tmp_path), tmp_path / "p.csv", *options)

    return run


@pytest.mark.parametrize(
    "table",
    [
        "\n".join([HEADER, *reversed(LINES)]),
        TABLE.replace(",", ";").replace(".", ","),
        "\ufeffMy system\n\n" + TABLE.upper().replace("\n", " \r\n\r\n"),
    ],
)
def test_any_order_and_any_dialect_give_the_same_scores(score, table):
    assert json.loads(score(table, "--json")) == json.loads(score(TABLE, "--json"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.replace(LINES[1], ""), r"item '007', dimension 'effort' is missing \(1 of 4"),
        ("\n".join([HEADER, *LINES[:2]]), r"item '008', dimension 'suddenness' is missing"),
        (TABLE + LINES[0], r"row 6: item '007', dimension 'suddenness' repeats row 2"),
        (TABLE.replace("008,effort", "900,effort"), r"row 5: the task has no item_id '900'"),
        (TABLE.replace("007", "7"), r"row 2: .* keep their zeros"),
        (TABLE.replace("008,effort", "008,efort"), r"row 5: .* Did you mean 'effort'"),
        (TABLE.replace("0.7", "0.6"), r"row 4: the probabilities sum to 0.9"),
        (TABLE.replace("0.7,0.3", "1.1,-0.1"), r"row 4: p1 is '1.1'"),
        (TABLE.replace("0.7", "nan"), r"row 4: p1 is 'nan'"),
        (TABLE.replace("0.7", ""), r"row 4: p1 is ''"),
        (TABLE.replace("p5", "p0"), r"p1 \(for a rating of 1\) to p5"),
    ],
)
def test_errors_name_the_row(score, table, message):
    with pytest.raises(SystemExit, match=message):
        score(table)


def test_baselines_are_one_flat_object(cli):
    scores = json.loads(cli("score", "cogapp_sample", "--baseline", "prior", "--json"))
    assert scores["skill"] == pytest.approx(0)
    assert scores["wasserstein_stderr"] > 0
    assert not any(isinstance(value, dict | list) for value in scores.values())


def test_a_partial_run_says_so_and_still_needs_whole_situations(tmp_path, cli):
    whole = load_task("cogapp_sample").baseline("uniform")
    replace(whole.take(np.arange(14)), partial=True).save(tmp_path / "two.parquet")
    assert "partial run, on 2 situations" in cli("score", "cogapp_sample", tmp_path / "two.parquet")
    assert json.loads(cli("score", "cogapp_sample", tmp_path / "two.parquet", "--json"))["partial"]
    with pytest.raises(CogbenchError, match="is missing"):
        load_task("cogapp_sample").score(replace(whole.take(np.arange(13)), partial=True))


@pytest.mark.parametrize("row", [[np.nan] * 5, [0] * 5, [1.5, -0.5, 0, 0, 0], [0.5] * 5])
def test_predictions_from_python_are_checked_too(tmp_path, row):
    made = study(tmp_path).baseline("uniform")
    made.values[2] = row
    with pytest.raises(CogbenchError, match=r"row 2: .* is not a distribution"):
        study(tmp_path).score(made)


def test_a_format_1_run_on_other_texts_is_refused(tmp_path):
    task = study(tmp_path)
    made = replace(task.baseline("uniform"), text_hashes={}, provenance={"texts_sha256": task.survey.texts_fingerprint})
    assert study(tmp_path, CSV.replace(",5,", ",1,")).score(made)["cells"] == 4
    with pytest.raises(CogbenchError, match="other texts"):
        study(tmp_path, CSV.replace("bus", "train")).score(made)


def test_format_1_opens_whole():
    """The file is frozen: every later release must read it."""
    stored = Predictions.load(FROZEN / "format_1.parquet")
    assert stored.to_frame().to_dict("list") == {
        "item_id": ["007", "007"],
        "dimension": ["effort", "effort"],
        "rater": ["a", "b"],
        "valid": [5, 0],
        "asked": [6, 30],
        "p1": [2, 0],
        "p2": [3, 0],
    }
    assert (str(stored.scale), stored.kind, stored.temperature, stored.partial) == ("0 to 1", "counts", None, True)
    assert stored.provenance == {"task": "study", "seed": 1234}


def test_format_2_opens_whole():
    """The file is frozen: every later release must read it."""
    stored = Predictions.load(FROZEN / "format_2.parquet")
    earlier = Predictions.load(FROZEN / "format_1.parquet")
    assert stored.to_frame().equals(earlier.to_frame())
    assert (str(stored.scale), stored.kind, stored.temperature, stored.partial) == ("0 to 1", "counts", None, True)
    assert stored.provenance == {"task": "study", "seed": 1234}
    options = (Option(0, "No"), Option(1, "Yes"))
    assert stored.dimensions == (Dimension("effort", "It took effort.", "No", "Yes", None, options, ordered=True),)
    assert stored.text_hashes == {"007": text_hash("The bus left, without me.")}


def test_a_file_holds_no_text_and_may_hold_keys_of_a_later_release(tmp_path):
    task, path = study(tmp_path), tmp_path / "p.parquet"
    task.baseline("prior").save(path)
    table = pq.read_table(path)
    assert "bus" not in f"{table.to_pydict()} {table.schema.metadata}"
    header = json.loads(table.schema.metadata[b"cogbench"])
    for part in (header, header["dimensions"][0], header["dimensions"][0]["options"][0]):
        part["later"] = [1]
    pq.write_table(table.replace_schema_metadata({"cogbench": json.dumps(header)}), path)
    assert Predictions.load(path).dimensions == task.survey.dimensions
    for damaged in ("[" * 100_000, "[]", json.dumps(header | {"scale": [1, 9]}), json.dumps(header | {"kind": 1})):
        pq.write_table(table.replace_schema_metadata({"cogbench": damaged}), path)
        with pytest.raises(CogbenchError, match="not a whole Predictions file"):
            Predictions.load(path)


def test_a_cut_file_and_a_later_format_are_refused(tmp_path, monkeypatch):
    task, path = study(tmp_path), tmp_path / "p.parquet"
    task.baseline("prior").save(path)
    assert task.score(path) == task.score(task.baseline("prior"))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(CogbenchError, match="whole"):
        task.score(path)
    with monkeypatch.context() as patch:
        patch.setattr(predictions, "FORMAT_VERSION", 3)
        task.baseline("prior").save(path, replace=True)
    with pytest.raises(CogbenchError, match="Upgrade cogbench"):
        task.score(path)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [("--help", "pandas"), ("score cogapp_sample --baseline prior", "torch"), ("validate cogapp_sample", "torch")],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    program = f"import sys; from cogbench.cli import app; app({arguments.split()}, standalone_mode=False)"
    subprocess.run([sys.executable, "-c", f"{program}; assert {unwanted!r} not in sys.modules"], check=True)
