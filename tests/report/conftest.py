import pytest

from report.examples import marked, scan_of


@pytest.fixture(scope="module")
def graph():
    return marked()


@pytest.fixture(scope="module")
def scan(graph):
    return scan_of(graph, heights=3)
