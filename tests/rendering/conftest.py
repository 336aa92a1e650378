import pytest

from cogbench.rendering import figures


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr(figures, "_figure", lambda name, title, *_, **__: figures.Figure(name, title, {"svg": b""}))
