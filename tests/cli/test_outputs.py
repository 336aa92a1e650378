"""No command writes over what it reads, and none over somebody else's file unless it is asked to."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from cogbench import load_task
from cogbench.tables.values import text_key

from helpers.studies import CLASS_LINE, FROZEN, noisy_run, study, twelve_situations

CHECKPOINT = FROZEN / "checkpoint_format_1"
CALIBRATE = "calibrate task.yaml run.parquet"
RULES = "dimensions: [good]\nemotions: {joy: [1], fear: [0]}\n"
WRITERS = [
    (f"{CALIBRATE} --output", "out.csv"),
    (f"{CALIBRATE} --output", "out.parquet"),
    (f"{CALIBRATE} --output other.csv --save-calibrator", "out.json"),
    ("report task.yaml run.parquet --output", "out.html"),
    ("predict model texts.csv --output", "out.csv"),
    ("autolabel texts.csv --output", "out.csv"),
    ("autolabel texts.csv --rules rules.yaml --output", "out.jsonl"),
]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """A task in many files, one of which has no key that counts, with a run, a model and rules."""
    monkeypatch.chdir(tmp_path)
    texts = "".join(f"s{i},Story {i}.,{('joy', 'fear')[i % 2]}\n" for i in range(12))
    files = {
        "texts.csv": "id,text,emotion\n" + texts,
        "questions.csv": "statement\nIt was sudden.\nIt was hard.\n",
        "prompt.j2": "{% include 'part.j2' %}",
        "part.j2": "{{ text }} {{ statement }}",
        "base.yaml": "description: Overridden.\n",
        "task.yaml": f"task: task\n{CLASS_LINE}include: study.yaml\n",
        "rules.yaml": RULES,
    }
    for name, text in files.items():
        Path(name).write_text(text)
    tables = {"texts": {"file": "texts.csv"}, "questions": {"file": "questions.csv"}}
    study(tmp_path, twelve_situations(), include="base.yaml", description="Ours.", template="prompt.j2", **tables)
    noisy_run(load_task("task.yaml")).save("run.parquet")
    shutil.copytree(CHECKPOINT, "model")


@pytest.fixture
def refused(cli):
    def run(command, message):
        before = contents()
        with pytest.raises(SystemExit, match=message):
            cli(*command.split())
        assert contents() == before

    return run


TASK_FILES = "task.yaml study.yaml base.yaml ratings.csv texts.csv questions.csv prompt.j2 part.j2 run.parquet"


@pytest.mark.parametrize(
    ("command", "inputs"),
    [
        (f"{CALIBRATE} --output", TASK_FILES),
        (f"{CALIBRATE} --output out.csv --save-calibrator", TASK_FILES),
        ("report task.yaml run.parquet --output", TASK_FILES),
        ("predict model texts.csv --output", "texts.csv model/cogbench.json model/encoder-1/tokenizer.json"),
        ("autolabel texts.csv --rules rules.yaml --output", "texts.csv rules.yaml"),
    ],
)
def test_an_input_is_never_written_over(refused, command, inputs):
    for name in inputs.split():
        for link in (os.symlink, os.link):
            link(name, "link")
            refused(f"{command} link --replace", "which this command reads")
            Path("link").unlink()


def test_nor_under_another_spelling(refused, cli):
    Path("here").symlink_to(".")
    for name in ("ratings.csv", "new/../ratings.csv", "here/ratings.csv", Path("ratings.csv").resolve()):
        refused(f"{CALIBRATE} --output {name} --replace", "ratings.csv, which this command reads")
    refused(f"{CALIBRATE} --output same --save-calibrator ./same", "both name")
    cli(*CALIBRATE.split(), "--output", "out.csv", "--save-calibrator", "c.json")
    refused(f"{CALIBRATE} --output out.csv --calibrator c.json --save-calibrator c.json", "which this command reads")
    study(Path(), None, texts={"file": "texts.csv"}, columns={"id": "id", "text": "text", "fields": ["emotion"]})
    refused("autolabel task.yaml --output ratings.csv --replace", "which this command reads")


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_own_output_is_replaced_freely_and_another_file_on_request(cli, refused, command, name):
    Path(name).write_text("Notes that took a week.\n")
    refused(f"{command} {name}", "--replace")
    cli(*command.split(), name, "--replace")
    first = Path(name).stat().st_ino
    cli(*command.split(), name)
    assert Path(name).stat().st_ino != first


@pytest.mark.parametrize(("command", "name"), [pair for pair in WRITERS if pair[1] == "out.csv"])
def test_a_table_with_an_added_column_is_the_users(cli, refused, command, name):
    cli(*command.split(), name)
    pd.read_csv(name, dtype=str).assign(checked="1").to_csv(name, index=False)
    refused(f"{command} {name}", "--replace")


def test_what_only_looks_like_own_output(cli, refused):
    shutil.copy("run.parquet", "model_run.parquet")
    refused(f"{CALIBRATE} --output model_run.parquet", "--replace")
    theirs = noisy_run(load_task("task.yaml")).to_frame()
    theirs.to_csv("theirs.csv", index=False, float_format="%.6f")
    refused(f"{CALIBRATE} --output theirs.csv", "--replace")
    theirs.assign(mean=3).to_csv("theirs.csv", index=False)
    refused("predict model texts.csv --output theirs.csv", "--replace")
    cli("autolabel", "texts.csv", "--output", "labels.csv")
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace(",1", ",0", 1))
    refused("autolabel texts.csv --output labels.csv", "--replace")
    Path("board.html").write_text('<meta name="generator" content="cogbench">\n<title>cogbench leaderboard</title>')
    refused("report task.yaml run.parquet --output board.html", "--replace")


def test_every_exported_file_is_checked_before_any_is_written(cli, refused):
    Path("report.html").write_text('<title>task: cogbench report</title>\n<link rel="icon" href="data:,">')  # 0.2.0
    report = "report task.yaml run.parquet --export out"
    cli(*report.split())
    noisy_run(load_task("task.yaml"), seed=1).save("run.parquet")
    cli(*report.split(), "--output", "second.html")
    Path("out/scores.csv").write_text(Path("out/scores.csv").read_text() + "My own row\n")
    refused(report, "scores.csv exists")
    Path("out/scores.csv").unlink()
    Path("out/worst.csv").write_text("Mine.\n")
    refused(report, "worst.csv exists")
    Path("out/worst.csv").unlink()
    os.link("ratings.csv", "out/worst.csv")
    refused(f"{report} --replace", "ratings.csv, which this command reads")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("train", "unfinished/thesis.txt"),
        ("train", "unfinished/run"),
        ("train", "README.md"),
        ("crossval", "run.json"),
        ("crossval", "results.json"),
        ("crossval", "notes.txt"),
    ],
)
def test_a_folder_with_the_users_files_is_not_claimed(refused, encoder, command, name):
    own = {"train": "data: {task: task.yaml}", "crossval": "corpus: texts.csv\nfolds: 2"}
    Path("recipe.yaml").write_text(f"encoder: {encoder}\n{own[command]}\n")
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text('{"mine": 1}')
    refused(f"{command} recipe.yaml --output out", "is not empty|results.json exists")


def test_a_table_says_which_texts_its_encoder_was_trained_on(tmp_path, cli):
    task = study(tmp_path, twelve_situations())
    model = tmp_path / "model"
    stored = json.loads((model / "cogbench.json").read_text())
    (model / "cogbench.json").write_text(
        json.dumps(stored | {"seen_texts": [text_key(task.survey.situations["text"].iloc[3])]})
    )
    task.survey.situations.to_csv(tmp_path / "texts.csv")
    for _ in range(2):
        cli("predict", model, tmp_path / "texts.csv", "--output", tmp_path / "out.csv")
    assert "trained on 1 of the task's texts" in cli("score", task.path, tmp_path / "out.csv")
