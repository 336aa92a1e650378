"""No honest mistake makes a row mislead, loses a bundle or publishes something private."""

import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogbench import Predictions
from cogbench.provenance import Provenance
from cogbench.publishing.bundles import _prompts_sha256, builtin_task, task_identity
from cogbench.publishing.systems import public

from helpers.models import engine_for, tiny_lm
from helpers.studies import FROZEN, ROOT

TASK = "cogapp_covidet"
HUB = {"backend": "HFLM", "model": "lab-a/llama-8b", "revision": "a" * 40, "dtype": "float32", "temperature": 1.0}
LOCAL = {"model": "/home/someone/a/best", "revision": None}
SERVED = {"backend": "LocalChatCompletion", "revision": None, "dtype": None}
SAMPLED = {"task": f"{TASK}_sampled", "method": "sampled", "samples": 30, "max_gen_toks": 32, "prefill": False}
SAMPLED |= {"top_k": None, "top_p": 1.0, "repetition_penalty": 1.0, "extra_body": {}, "constrained": False, "seed": 1}
UNTRAINED = ("--trained-on", "no-ratings")
PRIVATE = ("sk-live-abc123", "ada@example.org", "/home/ada/x", r"C:\Users\ada\x", "https://ada:abc123@example.org/")
# As release 0.2.0 wrote them.
OLD_BUNDLES = FROZEN / "bundles_0_2_0"


class Board:
    def __init__(self, folder, cli):
        self.folder, self.results, self.cli, self._numbers = folder, folder / "results", cli, count()

    def run(self, valid=1.0, failed=0, **provenance):
        """A stored run with answers of its own."""
        made, number = {"task": TASK, "method": "exact"} | HUB | provenance, next(self._numbers)
        task = builtin_task(made["task"])
        made = task_identity(task) | {"prompts_sha256": _prompts_sha256(task.name)} | made
        run = task.baseline("uniform")
        values = np.random.default_rng(number).dirichlet(np.ones(run.scale.size), len(run.values))
        values[:failed] = 0
        run = replace(
            run, rows=run.rows.assign(valid=valid * values.any(axis=1), asked=1.0), values=values, provenance=made
        )
        temperature = made["temperature"] if made["method"] == "exact" else None
        replace(run, temperature=temperature).save(path := self.folder / f"runs/{number}.parquet")
        return path

    def publish(self, *arguments):
        return self.cli("publish", *arguments, "--results", self.results)

    def build(self, *options):
        return self.cli("leaderboard", "--results", self.results, *options)

    def rows(self):
        return [row for row in json.loads(self.build("--json")) if row["measured"] and row["track"] != "baseline"]

    def labels(self):
        return sorted(row["label"] for row in self.rows())

    def files(self):
        return {path: path.read_bytes() for path in self.results.glob("*/*")}


@pytest.fixture
def board(tmp_path, cli):
    return Board(tmp_path, cli)


@pytest.fixture
def old_board(board):
    shutil.copytree(OLD_BUNDLES, board.results)
    return board


@pytest.mark.corpora
def test_every_setting_that_is_not_the_default_is_a_row_of_its_own(board):
    thinking = {"thinking": True, "max_gen_toks": 4096, "chat_template_args": {"enable_thinking": True}}
    cases = {
        "": {"thinking": False, "chat_template_args": {"enable_thinking": False}},
        " (temperature=0)": {"temperature": 0.0},
        " (quantization=awq)": {"quantization": "awq"},
        " (add_bos_token=false)": {"model_args": {"add_bos_token": False, "pretrained": "lab-a/llama-8b"}},
        " (dtype=float16)": {"model_args": {"dtype": "float16"}, "dtype": "float16"},
        " (chat_template_args.reasoning_effort=low)": {"chat_template_args": {"reasoning_effort": "low"}},
        " (sampled)": SAMPLED,
        " (sampled, samples=5, top_k=40, top_p=0.9)": SAMPLED | {"samples": 5, "top_k": 40, "top_p": 0.9},
        " (sampled, prefill=true, repetition_penalty=1.1)": SAMPLED | {"prefill": True, "repetition_penalty": 1.1},
        " (sampled, max_gen_toks=8)": SAMPLED | {"max_gen_toks": 8},
        " (sampled, thinking=true)": SAMPLED | thinking,
        " (sampled, extra_body.reasoning.effort=high)": SAMPLED | {"extra_body": {"reasoning": {"effort": "high"}}},
        " (sampled, refused=top_k+n)": SAMPLED | {"engine": "server, which refuses: top_k, n"},
        " (sampled, refused=seed, unverified=min_p)": SAMPLED | {"refused": ["seed"], "unverified": ["min_p"]},
    }
    board.publish(*(board.run(**provenance) for provenance in cases.values()))
    assert board.labels() == sorted(f"llama-8b{said}" for said in cases)
    board.build()
    for path in (board.results / "leaderboard.md", board.results / "leaderboard.html"):
        assert all(f"llama-8b{said}" in path.read_text() for said in cases)


@pytest.mark.corpora
@pytest.mark.parametrize("method", ["sampled", "avgconf", "pairrank", "verbalized"])
def test_a_real_run_with_the_defaults_has_no_settings(method):
    from cogbench.methods import METHODS
    from cogbench.publishing.changed_settings import settings_of
    from cogbench.spec.schema import Settings

    spec, engine = builtin_task(f"{TASK}_{method}").spec, engine_for(tiny_lm(config={"num_hidden_layers": 1}))
    for changed in ({}, {"samples": 3, "temperature": 0.5}):
        made = METHODS[method](spec, Settings(**changed)).on(engine).settings_in_effect() | {"method": method}
        assert settings_of(Provenance.model_validate(made), spec) == changed


@pytest.mark.corpora
def test_a_row_shows_the_temperature_that_it_is_scored_at_and_its_faults(board):
    replace(Predictions.load(path := board.run()), temperature=0.5).save(path)
    board.publish(path, board.run(model="lab/b", valid=0.004), board.run(model="lab/c", failed=3))
    assert board.labels() == ["b (only 0.4% valid answers)", "c (3 failed cells)", "llama-8b (temperature=0.5)"]


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        ({}, {"model": "lab-b/llama-8b"}, ["lab-a/llama-8b", "lab-b/llama-8b"]),
        ({}, {"model": "lab-a/Llama-8B"}, ["lab-a/Llama-8B (Llama-8B-2.json)", "lab-a/llama-8b (llama-8b.json)"]),
        ({}, {"revision": "b" * 40}, ["llama-8b (revision aaaaaaa)", "llama-8b (revision bbbbbbb)"]),
        (SERVED | {"model": "llama:8b"}, SERVED | {"model": "llama-8b"}, ["llama-8b", "llama:8b"]),
        (
            {"adapter": "lab-a/lora", "adapter_revision": "c" * 40},
            {"adapter": "lab-b/lora", "adapter_revision": "c" * 40},
            ["lab-a/llama-8b+lab-a/lora", "lab-a/llama-8b+lab-b/lora"],
        ),
        ({"adapter": "lab-a/lora"}, {"adapter": "lab-b/lora"}, None),
        (LOCAL, LOCAL | {"model": "/home/someone/b/best"}, None),
        (LOCAL | {"model_sha256": "1" * 64}, LOCAL | {"model_sha256": "2" * 64}, None),
        (LOCAL | {"model": "best"}, LOCAL | {"model": "best"}, ["best (best-2.json)", "best (best.json)"]),
        (SAMPLED | {"extra_body": {"mode": "x"}}, SAMPLED | {"extra_body": {"mode": "y"}}, None),
    ],
)
def test_another_system_never_takes_a_bundle_or_a_name(board, first, second, labels):
    board.publish(board.run(**first), *UNTRAINED)
    before, run = board.files(), board.run(**second)
    board.publish(run, "--replace", *UNTRAINED)
    assert before.items() < board.files().items()
    assert len({path.name.lower() for path in board.files()}) == len(before) + 2
    assert len(set(board.labels())) == 2
    assert labels in (None, board.labels())
    with pytest.raises(SystemExit, match="add --replace"):
        board.publish(run, *UNTRAINED)


@pytest.mark.corpora
def test_replace_finds_the_same_system_under_its_given_name(board):
    board.publish(board.run(), "--name", "Ours")
    board.publish(board.run(model="lab-b/other"), "--name", "Ours", "--replace")
    before = board.files()
    board.publish(board.run(model_args={"dtype": "float32"}, device="cuda"), "--replace")
    assert {path.stem for path, data in board.files().items() if before[path] != data} == {"Ours"}
    assert board.labels() == ["Ours: lab-a/llama-8b (dtype=float32)", "Ours: lab-b/other"]


@pytest.mark.corpora
def test_the_file_being_published_is_never_written_over(board):
    board.publish(board.run())
    before = board.files()
    with pytest.raises(SystemExit, match="would be written over"):
        board.publish(board.results / TASK / "llama-8b.parquet", "--replace")
    assert board.files() == before
    stray = Path(shutil.copy(board.run(model="lab/b"), board.results / TASK / "b.parquet"))
    before = board.files()
    board.publish(stray, "--replace")
    assert before.items() < board.files().items()


@pytest.mark.corpora
@pytest.mark.parametrize(
    "provenance",
    [
        LOCAL,
        {"local": True},
        {"adapter": "lab-a/lora", "adapter_revision": "c" * 40},
        SERVED | {"model": "/srv/someone/best", "local": False},
        SERVED | {"model": "someone/best.gguf"},
        SERVED | {"model": "ft:gpt-4o:lab::1"},
    ],
)
def test_an_own_model_is_tracked_by_what_it_was_trained_on(board, provenance):
    run = board.run(**provenance)
    refused = {
        (): "Give --trained-on",
        ("--trained-on", "task-texts"): "not ranked",
        ("--trained-on", "other-texts"): "with --training-data",
        ("--trained-on", "other-texts", "--training-data", "see /home/someone/r.csv"): "no path",
    }
    for options, message in refused.items():
        with pytest.raises(SystemExit, match=message):
            board.publish(run, *options)
    assert not board.results.exists()
    board.publish(run, "--trained-on", "other-texts", "--training-data", "crowd-enVent's writers")
    assert [(row["track"], row["training_data"]) for row in board.rows()] == [("fine-tuned", "crowd-enVent's writers")]
    assert not any(b"someone" in data for data in board.files().values())
    board.build()
    assert "all recomputed" in board.build("--check")


@pytest.mark.corpora
def test_a_terminal_asks_once_for_each_model(board, monkeypatch):
    answers = iter(["what?", "other-texts", "ISEAR"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda _: next(answers))
    board.publish(board.run(**LOCAL), board.run(**LOCAL | SAMPLED), board.run())
    tracks = {row["label"]: row["track"] for row in board.rows()}
    assert tracks == {"best": "fine-tuned", "best (sampled)": "fine-tuned", "llama-8b": "prompted"}


@pytest.mark.corpora
def test_a_hub_model_that_was_declared_stays_declared(board):
    declaration = ("--trained-on", "other-texts", "--training-data", "ISEAR")
    with pytest.raises(SystemExit, match="these are several"):
        board.publish(board.run(), board.run(model="lab/b"), *declaration)
    assert "fine-tuned track" in board.publish(board.run(), *declaration)
    with pytest.raises(SystemExit, match="Give --trained-on"):
        board.publish(board.run(), "--replace")


@pytest.mark.corpora
def test_nothing_private_reaches_a_bundle_or_a_report(board):
    private = " ".join(PRIVATE)
    nested = {"user": PRIVATE[1], "metadata": [{"note": private}], PRIVATE[0]: 1, "stop": [PRIVATE[1]]}
    run = board.run(
        description=private,
        extra_body=nested,
        chat_template_args=nested,
        chat_template=private,
        model_args={"tokenizer": PRIVATE[2], "peft": "ada/runs/lora"},
        unknown=private,
        versions={"torch": "2.13.0+cpu", PRIVATE[0]: "1"},
        checkpoint={"recipe": {"description": private, "include": list(PRIVATE), "encoder": list(PRIVATE[1:])}},
    )
    board.publish(run)
    board.cli("report", TASK, run, "--output", board.folder / "report.html", "--export", board.folder / "out")
    texts = [path.read_text() for path in (*board.results.glob("*/*.json"), board.folder / "out/provenance.csv")]
    texts += [json.dumps(Predictions.load(path).provenance) for path in board.results.glob("*/*.parquet")]
    assert not [word for word in ("abc123", "ada@", "ada/", "ada\\", "example.org") for text in texts if word in text]
    assert any("2.13.0+cpu" in text for text in texts)
    assert "extra_body.user=[not recorded]" in (board.folder / "out/scores.csv").read_text()


@given(
    st.dictionaries(
        st.sampled_from([*Provenance.model_fields, "description", "chat_template", "other"]),
        st.recursive(
            st.sampled_from([*PRIVATE[1:], "org/name", 3, True, None]),
            lambda inner: (
                st.lists(inner, max_size=2)
                | st.dictionaries(st.sampled_from([*PRIVATE, "recipe", "data", "task", "model", "fitted_on"]), inner)
            ),
            max_leaves=5,
        ),
    )
)
def test_any_provenance_becomes_a_public_one_that_stays_as_it_is(provenance):
    record = public(provenance)
    assert "ada" not in json.dumps(record).replace("adapter", "")
    assert public(record) == record


@pytest.mark.corpora
def test_a_setting_in_an_unknown_form_is_refused(board):
    with pytest.raises(SystemExit, match="top_k in an unknown form"):
        board.publish(board.run(top_k=[40]))


@pytest.mark.corpora
def test_the_page_is_written_only_over_the_page(board):
    board.publish(board.run())
    (page := board.results / "leaderboard.html").write_bytes(b"<title>Mine</title>\xff")
    with pytest.raises(SystemExit, match="add --replace"):
        board.build()
    assert page.read_bytes().startswith(b"<title>Mine")
    board.build("--replace")
    board.publish(board.run(model="lab/b"))
    assert "Wrote" in board.build()


@pytest.mark.corpora
def test_bundles_of_0_2_0_rank_and_pass_the_check_and_are_refreshed(old_board, monkeypatch):
    board = old_board
    sampled = builtin_task(f"{TASK}_sampled")
    metadata = sampled.spec.metadata.model_copy(update={"version": 99})
    monkeypatch.setattr(sampled, "spec", sampled.spec.model_copy(update={"metadata": metadata}))
    labels = [
        "best (training not declared)",
        "served (sampled, extra_body.user=[not recorded], refused=top_k, task version 1)",
    ]
    names, before = board.files().keys(), board.rows()
    assert board.labels() == labels
    assert all(row["cramer"] and row["cramer_stderr"] is None for row in before)
    board.build()
    assert "2 bundles, all recomputed" in board.build("--check")
    assert "example.org" not in (board.results / "leaderboard.html").read_text()

    board.build("--refresh")
    assert (board.files().keys(), board.labels()) == (names, labels)
    assert [row["cramer"] for row in board.rows()] == pytest.approx([row["cramer"] for row in before])
    assert all(row["cramer_stderr"] for row in board.rows())
    assert not any(b"example.org" in data for data in board.files().values())
    assert "all recomputed" in board.build("--check")
    refreshed = board.files()
    board.build("--refresh")
    assert board.files() == refreshed


@pytest.mark.corpora
def test_an_old_bundle_is_found_by_its_own_run_and_by_no_other(old_board):
    board, stored = old_board, Predictions.load(OLD_BUNDLES / TASK / "best.parquet")
    replace(stored, provenance=stored.provenance | LOCAL).save(own := board.folder / "own.parquet")
    assert "best-2.json" in board.publish(board.run(model="/srv/best", revision=None), "--replace", *UNTRAINED)
    assert "best.json" in board.publish(own, "--replace", *UNTRAINED)
    assert not any("not declared" in label for label in board.labels())


def test_no_two_rows_of_the_kept_results_have_one_name(cli):
    rows = json.loads(cli("leaderboard", "--json", "--results", ROOT / "results"))
    assert len({(row["task"], row["label"]) for row in rows}) == len(rows)
    assert {name for row in rows for name in row["settings"]} <= {"num_fewshot"}
