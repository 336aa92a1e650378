import pytest

from cogbench.rendering.canvas import Figure


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr(Figure, "files", {"svg": b""})
