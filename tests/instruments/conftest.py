from contextlib import ExitStack

import pytest

from afmgraph_client.instruments.simulated import Controller, Microscope, Specimen
from instruments.bench import RAMP, Bench, FaultyServer


@pytest.fixture(scope="session")
def port():
    """The server of a simulated microscope. Each bench puts a new microscope behind it."""
    with FaultyServer(Controller(Microscope(RAMP, pixels=16))) as server:
        yield server


@pytest.fixture
def make_bench(port):
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Bench(port, *args, **options))


@pytest.fixture
def bench(make_bench):
    return make_bench()


@pytest.fixture(scope="session")
def naphthalene():
    return Specimen.of("c1ccc2ccccc2c1")
