import pytest

import afmgraph
from afmgraph.cli.demo import DEMO_SCAN
from afmgraph.scan import Scan
from live.doubles import Night


@pytest.fixture(scope="session")
def series():
    """The demo's ten images, far to near."""
    scan = afmgraph.read_scan(DEMO_SCAN)
    order = (-scan.heights).argsort()
    return Scan(scan.df[order], scan.pixel_size, scan.heights[order])


@pytest.fixture
def night(tmp_path, monkeypatch):
    """Without Matplotlib, which would take most of the time. The command's test draws."""
    monkeypatch.setattr("afmgraph.report.figure.save_figure", lambda path, *_: path.touch())
    return Night(tmp_path)
