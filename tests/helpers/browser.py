"""Pages in a real browser, with no network."""

import shutil
from contextlib import contextmanager

import pytest

WIDTHS = (1280, 390)
# Cells whose text does not fit, and row labels that leave the screen, or fill it, when their table is scrolled.
_CLIPPED = """() => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const box of document.querySelectorAll(".scroll")) box.scrollLeft = box.scrollWidth;
  const spilling = [...document.querySelectorAll("th, td")].filter(cell => cell.scrollWidth > cell.clientWidth + 1);
  const lost = [...document.querySelectorAll(".scroll tr > :first-child")].filter(label => {
    const { left, right } = label.getBoundingClientRect();
    return left < 0 || right > 0.6 * innerWidth + label.closest(".scroll").getBoundingClientRect().left;
  });
  return [...spilling, ...lost].map(cell => cell.textContent);
}"""


@contextmanager
def page_in_chromium(path):
    """Yields the page. It is a failure if the page logs anything, opens a dialog or asks for a file."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page(), []
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(path.as_uri())
        yield page
        assert not faults


def clipped(page, width):
    """The texts of the cells that cannot be read at this width. The page itself must not scroll sideways."""
    page.set_viewport_size({"width": width, "height": 800})
    cells = page.evaluate(_CLIPPED)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return cells
