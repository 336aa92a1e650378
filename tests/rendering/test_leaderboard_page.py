"""The leaderboard's marks and its page, with five systems that have long names."""

import json
import shlex
import shutil
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogbench.cli.publishing import leaderboard
from cogbench.publishing.bundles import _prompts_sha256, builtin_task, task_identity, write_bundle
from cogbench.publishing.systems import Track
from cogbench.rendering.board_texts import TRACKS
from cogbench.rendering.interval_chart import Axis

from helpers.browser import WIDTHS, clipped, page_in_chromium

TASK = "cogapp_fge"
BEST = "Meta-Llama-3.1-405B-Instruct-FP8-dynamic-abliterated-with-a-very-long-name-v0.2"
TWIN = "<img src=x onerror=alert(1)></script> {{ 7*7 }}"
BLUNTER = "An_unbroken_name_" * 6
# Each box of a row lies within the row and holds its text.
SPILLING = """() => [...document.querySelectorAll(".line > *, .line button, .label, .mark, pre, dd")].filter(box => {
  const own = box.getBoundingClientRect(), outer = box.parentElement.getBoundingClientRect();
  return own.left < outer.left - 1 || own.right > outer.right + 1
    || (!box.matches(".plot, .axis") && box.scrollWidth > box.clientWidth + 1);
}).map(box => box.textContent)"""


def write_five_systems(results):
    """The twin errs as much as the best, but elsewhere. The blunter one is a little worse in every cell."""
    task = builtin_task(TASK)
    prior = task.baseline("prior")
    counts = task.survey.counts[task.survey.rated]
    people = counts / counts.sum(axis=1, keepdims=True)

    def system(seed, signal):
        noise = np.random.default_rng(seed).dirichlet(np.ones(5), len(people))
        return signal * people + 0.3 * noise + (0.7 - signal) * prior.values

    systems = {
        "best": (BEST, system(0, 0.3), {}),
        "twin": (TWIN, system(1, 0.3), {"chat_template_args": {"reasoning_effort": "high"}}),
        "blunter": (BLUNTER, system(0, 0.29), {"quantization": "awq"}),
        "tuned": ("tuned", system(2, 0.2), {"trained_on": "other-texts", "training_data": "<b>diaries</b>"}),
        "calibrated": (BEST, system(3, 0.35), {"calibration": {"fitted_on": {"task": TASK}}}),
    }
    made = task_identity(task) | {"prompts_sha256": _prompts_sha256(TASK), "method": "exact", "backend": "HFLM"}
    for stem, (name, values, own) in systems.items():
        provenance = made | {"model": f"lab/{name[:4].strip('< ')}", "revision": "a" * 40} | own
        write_bundle(results / TASK / f"{stem}.json", replace(prior, values=values, provenance=provenance), name)
    write_bundle(
        results / TASK / "prior.json", replace(prior, provenance=prior.provenance | task_identity(task)), "prior"
    )
    leaderboard(results)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    write_five_systems(results := tmp_path_factory.mktemp("clone") / "results")
    return results


@pytest.fixture
def results(built, tmp_path):
    return shutil.copytree(built, tmp_path / "results")


def rows_of(cli, results):
    rows = json.loads(cli("leaderboard", "--json", "--results", results))
    return {row["bundle"].split("/")[1].removesuffix(".json"): row for row in rows if row["measured"]}


@pytest.mark.corpora
def test_a_tie_is_the_verdict_of_compare_and_not_an_overlap(built, cli):
    rows = rows_of(cli, built)
    tests = {stem: row["against_best"] for stem, row in rows.items()}
    assert tests.pop("calibrated") is None
    assert {stem: (test["bundle"], test["tied"]) for stem, test in tests.items()} == {
        "twin": (f"{TASK}/best.json", True),
        "blunter": (f"{TASK}/best.json", False),
        **dict.fromkeys(["best", "tuned", "prior"], (f"{TASK}/calibrated.json", False)),
    }
    assert rows["blunter"]["cramer"] - rows["best"]["cramer"] < 2 * rows["best"]["cramer_stderr"]
    files = (built / TASK / f"{stem}.parquet" for stem in ("best", "twin"))
    compared = json.loads(cli("compare", TASK, *files, "--json"))["overall"]["cramer"]
    assert [tests["twin"]["p"], tests["twin"]["difference"]] == pytest.approx(
        [compared["p"], compared["difference"]], abs=1e-6
    )


@pytest.mark.corpora
def test_without_the_corpus_stored_tests_serve_and_others_are_called_untested(results, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("COGBENCH_DATA_DIR", str(tmp_path / "empty"))
    assert "Wrote" not in cli("leaderboard", "--results", results)
    record = results / TASK / "twin.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"predictions_sha256": "other"}))
    cli("leaderboard", "--results", results)
    assert (results / "leaderboard.html").read_text().count(">not tested<") == 1
    assert not (tmp_path / "empty").exists()


@pytest.mark.corpora
def test_the_check_allows_a_last_digit_and_no_other_verdict(results, cli, monkeypatch):
    monkeypatch.setattr("cogbench.publishing.bundles.verify", lambda _: None)
    path = results / "paired_tests.json"
    stored = json.loads(path.read_text())
    twin = next(test for test in stored["tests"] if "twin" in test["other"])
    twin["p"] = round(twin["p"] + 1e-6, 6)
    path.write_text(json.dumps(stored))
    cli("leaderboard", "--results", results)
    assert "all recomputed" in cli("leaderboard", "--check", "--results", results)
    twin["p"] = 0.01
    path.write_text(json.dumps(stored))
    with pytest.raises(SystemExit, match=r"test of cogapp_fge/twin\.json .* does not follow"):
        cli("leaderboard", "--check", "--results", results)


@pytest.mark.corpora
def test_namesakes_on_two_tracks_or_in_two_spellings_are_told_apart(results, cli):
    for stem, name in {"best": "Café", "twin": "cafe\u0301\u200b", "tuned": "café"}.items():
        path = results / TASK / f"{stem}.json"
        bundle = json.loads(path.read_text())
        bundle["provenance"] |= {"model": "lab/same", "chat_template_args": {}}
        path.write_text(json.dumps(bundle | {"system": name}))
    rows = rows_of(cli, results)
    assert [rows[stem]["notes"] for stem in ("best", "twin", "tuned")] == [
        ["prompted", "best.json"],
        ["prompted", "twin.json"],
        ["fine-tuned"],
    ]


@pytest.mark.corpora
def test_the_page_in_a_browser(built, cli, monkeypatch):
    with page_in_chromium(built / "leaderboard.html") as page:
        board = page.locator(f"#{TASK}")
        assert "Skerry and Saxe" in board.inner_text()
        assert board.locator(".label:visible").all_text_contents() == [f"{BEST} (calibrated)", BEST, "tuned", "prior"]
        widths = [bar.bounding_box()["width"] for bar in board.locator(".bar:visible").all()]
        assert widths == sorted(set(widths), reverse=True)

        board.get_by_role("button", name="What is cramer?").click()
        assert "0 is perfect" in page.locator(":popover-open").inner_text()
        page.keyboard.press("Escape")

        board.get_by_text("2 more, of which 1 cannot be told").press("Enter")
        twin = board.locator(".system", has=page.locator(".tied"))
        twin.locator("summary").press("Enter")
        assert twin.locator(".label").inner_text() == TWIN + " (chat_template_args.reasoning_effort=high)"
        assert all(words in twin.inner_text() for words in ("lab/img", "a" * 40, "Training data", "lm_eval --tasks"))
        assert "<b>diaries</b>" in board.text_content()
        monkeypatch.chdir(built.parent)
        assert "No difference is shown" in cli(*shlex.split(twin.locator("pre").last.inner_text())[1:])

        page.get_by_role("link", name="Submit a result").click()
        assert "cogbench publish" in page.locator(":target").inner_text()

        for width in WIDTHS:
            assert clipped(page, width) + page.evaluate(SPILLING) == []
        page.set_viewport_size({"width": max(WIDTHS), "height": 800})
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every(one => one.scrollWidth <= one.clientWidth)"
        )
        for table in page.locator("details.table").all():
            metrics = {name.removesuffix("_micro") for name in table.locator("th.number").all_text_contents()}
            assert metrics <= set(table.locator("dt").all_text_contents())
        scores = board.locator("table").first
        for descending in (False, True):
            scores.locator("th:nth-child(3) button").click()
            values = [float(cell.split()[0]) for cell in scores.locator("td:nth-child(3)").all_text_contents()]
            assert values == sorted(values, reverse=descending)

        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_every_track_is_explained():
    assert set(get_args(Track)) <= TRACKS.keys()


SCORES = st.integers(-10_000, 10_000_000).map(lambda number: number / 1000)


@given(st.lists(SCORES, min_size=1, max_size=4), st.floats(0, 1e6))
def test_an_axis_holds_every_bar_and_marks_an_interval_that_it_cuts(scores, margin):
    axis = Axis.around(scores, [score + sign * margin for score in scores for sign in (-1, 1)])
    assert 2 <= len(axis.ticks) <= 8
    assert 0 in axis.ticks
    for score in scores:
        assert axis.ticks[0] - 1e-9 <= score <= axis.ticks[-1] + 1e-9
        bar = axis.bar(score, (score - margin, score + margin))
        assert 0 <= bar.low <= bar.point <= bar.high <= 100
        assert bar.high < 100 or score + margin > axis.ticks[-1] - 1e-3 * (axis.ticks[-1] - axis.ticks[0])
        assert bar.high == 100 or not bar.is_cut_above
