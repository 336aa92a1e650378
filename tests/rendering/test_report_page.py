"""A report of five systems with long names, on a scale and on choices, in Chromium."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread

import cogbench

from helpers.browser import WIDTHS, clipped, page_in_chromium
from helpers.studies import EMOTIONS, mixed_study, mixed_table, noisy_run

NAMES = [f"an-organisation/A-Very-Long-Model-Name-405B-Instruct+adapter_{number}" for number in range(5)]
TEXT = "</script><img src=x onerror=alert(1)> The kettle " + "w" * 80


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    table = mixed_table()
    table.loc[table["id"] == 1, "text"] = TEXT
    return mixed_study(tmp_path_factory.mktemp("page"), table, ["emotion", "blame"])


@pytest.fixture(scope="module")
def runs(task):
    first, *others = (noisy_run(task, seed=seed) for seed in range(5))
    failed = ((first.rows["item_id"] == "1") & (first.rows["dimension"] == "blame")).to_numpy()
    rows = first.rows.assign(valid=1 - failed, asked=1)
    return [replace(first, rows=rows, values=first.values * ~failed[:, None]), *others]


@pytest.fixture(scope="module")
def page(task, runs):
    with page_in_chromium(cogbench.report(task, runs, task.path.with_name("report.html"), names=NAMES)) as opened:
        yield opened


def test_a_situation_is_found_with_everyones_answers(page, task, runs):
    page.get_by_role("searchbox").fill("KETTLE the")
    assert page.locator("output").text_content() == "1 of 1"
    assert page.locator(".situation p").first.text_content() == TEXT
    emotion = page.get_by_role("table", name="emotion", exact=True)
    assert emotion.locator("tbody th").all_text_contents() == EMOTIONS
    counts, own = task.survey.counts[1, 0], runs[0].rows.eval("item_id == '1' and dimension == 'emotion'")
    expected = np.column_stack([counts / counts.sum(), *(run.values[own][0] for run in runs)])
    shown = [float(cell.rstrip("%")) for cell in emotion.locator("td").all_text_contents()]
    assert shown == pytest.approx(100 * expected.ravel(), abs=0.501)
    notes = page.locator("article p").all_text_contents()
    assert ["A lacks a valid reply" in note for note in notes] == [False, True]


def test_situations_are_found_by_id_and_by_how_wrong_a_system_is(page, task, runs):
    page.get_by_role("searchbox").fill("1")
    page.get_by_role("button", name="Next").click()
    assert page.locator(".situation .muted").text_content() == "id: 10"
    page.get_by_role("searchbox").fill("no such words")
    assert page.locator("output").text_content() == "No situation matches."
    page.get_by_role("searchbox").fill("")
    page.get_by_role("combobox").select_option(label=f"worst first, for {NAMES[2]}")
    scores = {one: task.score(runs[2].about([one])) for one in task.survey.situations.index}
    worst = max(scores, key=lambda one: scores[one]["brier"] + scores[one]["cramer_0to1"])
    assert page.locator(".situation .muted").text_content() == f"id: {worst}"


@pytest.mark.parametrize("width", WIDTHS)
def test_no_cell_is_clipped(page, width):
    assert not clipped(page, width)


def test_the_figures_follow_dark_mode(page):
    for scheme, is_dark in {"dark": True, "light": False}.items():
        page.emulate_media(color_scheme=scheme)
        brightness = imread(io.BytesIO(page.locator("figure img").first.screenshot()))[..., :3].mean(axis=2)
        assert (np.median(brightness) < 0.2) == is_dark
        assert np.ptp(brightness) > 0.6
