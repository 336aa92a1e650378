"""The real corpora, against values that were computed independently."""

import os
import re
from pathlib import Path

import pandas as pd
import pytest

from cogbench import list_tasks, load_task
from cogbench.tables.download import data_folder

from helpers.studies import CLASS_LINE

pytestmark = pytest.mark.corpora

METRICS = ["wasserstein", "mean_mae", "var_mae", "cramer", "skill"]
CELLS = {"envent": 25_200, "fge": 2_800, "fge_paper": 2_797, "covidet": 592}
REFERENCE = [
    ("envent", "uniform", [1.1957, 1.0954, 1.0586, 0.3216, -0.2538]),
    ("envent", "majority", [1.3923, 1.2754, 0.8828, 0.8681, -2.3846]),
    ("envent", "prior", [1.1046, 1.0029, 1.1091, 0.2565, 0]),
    ("envent", "cade_lsm", [0.7724, 0.6651, 0.8370, 0.0767, 0.7008]),
    ("fge", "uniform", [1.1325, 1.0447, 1.0427, 0.3151, -0.3571]),
    ("fge", "cade_lsm", [0.8225, 0.7314, 0.7708, 0.1791, 0.2285]),
    ("fge_paper", "uniform", [1.1400, 1.0437, 1.0156, 0.2927, -0.3166]),
    ("fge_paper", "majority", [1.3147, 1.2210, 0.8227, 0.7949, -2.5754]),
    ("fge_paper", "cade_lsm", [0.9230, 0.8346, 0.7781, 0.2277, -0.0241]),
    ("covidet", "majority", [0.9502, 0.9181, 0.3315, 0.5048, -3.8438]),
    ("covidet", "cade_lsm", [1.1578, 1.0849, 0.6883, 0.1921, -0.8430]),
]


@pytest.mark.parametrize(("corpus", "system", "expected"), REFERENCE)
def test_reference_values(corpus, system, expected):
    task = load_task(f"cogapp_{corpus}")
    if system != "cade_lsm":
        scores = task.score(task.baseline(system))
    elif folder := os.environ.get("COGBENCH_REFERENCE_DIR"):
        scores = task.score(Path(folder, f"cade_lsm_{corpus.removesuffix('_paper')}.csv"))
    else:
        pytest.skip("COGBENCH_REFERENCE_DIR does not name a folder with the paper's released predictions")
    assert [scores[name] for name in METRICS] == pytest.approx(expected, abs=0.0002)
    assert scores["cells"] == CELLS[corpus]


def test_reference_values_of_the_readers_emotions():
    task = load_task("cogapp_envent_emotion")
    assert [task.score(name)["brier"] for name in ("uniform", "prior")] == pytest.approx([0.2223, 0.2161], abs=0.0002)
    assert (task.survey.counts.shape, task.survey.counts.sum()) == ((1200, 1, 13), 6000)
    assert task.survey.text_hashes == load_task("cogapp_envent_emohide").survey.text_hashes


def test_reference_values_of_the_experiencers():
    task = load_task("cogapp_xenvent")
    survey = task.survey
    assert [task.score(name)["cramer"] for name in ("uniform", "prior")] == pytest.approx([0.4583, 0.2440], abs=0.0002)
    assert (len(survey.situations), survey.rated.sum(), survey.counts.sum()) == (1329, 29_238, 98_689)
    # Of the 827 experiencers that all four annotators marked, one has no ratings from one of them.
    assert survey.responses.groupby("situation").size().value_counts().to_dict() == {4: 826, 3: 306, 1: 130, 2: 67}
    assert sorted(survey.annotators) == list("ABCD")
    prompts = [task.questionnaire.wording(situation, 0) for situation in range(len(survey.situations))]
    assert len(set(prompts)) == 1329
    assert sum("The experiencer: the writer" in prompt for prompt in prompts) == 712


# EnVent's robustness tasks take a second each, and change the same keys as FGE's. Those with examples take longer
# still, and are in tests/test_fewshot.py. Those with profiles take ten, and their sampled forms have the same prompts.
SLOW_TO_VALIDATE = re.compile("cogapp_envent_(re[vw]|fewshot|history|(demo|traits).*_sampled)")


@pytest.mark.parametrize("name", [name for name in list_tasks() if not SLOW_TO_VALIDATE.match(name)])
def test_every_builtin_task_validates(name, cli):
    assert cli("validate", name).endswith(f"{name} is valid.\n")


@pytest.mark.parametrize(
    ("name", "shape", "question"),
    [
        ("cogapp_fge_native", (200, 38, 11), "to occur?\n(0 means 'very unexpected', 5 means 'neutral/not applicable'"),
        ("cogapp_covidet_native", (241, 24, 9), "THEY were responsible for causing the situation?\n(1 means 'Narrator"),
    ],
)
def test_native_tasks_read_their_questionnaires(name, shape, question):
    task = load_task(name)
    assert task.survey.counts.shape == shape
    assert question in next(task.prompts())["messages"][1]["content"]


def test_the_official_envent_files_need_only_other_paths(tmp_path):
    """The official release is tab-separated UTF-8, and names the two emotion columns differently."""
    renamed = {"emotion": "original_emotion", "annotator_emotion": "emotion"}
    for part, name, encoding in [("val", "validation", "utf-8"), ("gen", "generation", "cp1252")]:
        table = pd.read_csv(
            data_folder() / f"envent/enVent_{part}_Data.csv", encoding=encoding, dtype=str, na_filter=False
        )
        table = table.rename(columns=renamed if part == "val" else {})
        table.to_csv(tmp_path / f"crowd-enVent_{name}.tsv", sep="\t", index=False)
    (tmp_path / "official.yaml").write_text(
        f"task: official\n{CLASS_LINE}extends: cogapp_envent\n"
        "ratings: {file: crowd-enVent_validation.tsv}\ntexts: {file: crowd-enVent_generation.tsv}\n"
    )
    assert load_task(tmp_path / "official.yaml").survey.fingerprint == load_task("cogapp_envent").survey.fingerprint
