import pytest


@pytest.fixture
def unmerged(monkeypatch):
    """Instrument files give their images as read, in the files' order and with their repeats."""
    monkeypatch.setattr("afmgraph.formats.instruments.stack.merge_repeats", lambda scan: scan)
