import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

MARK_OF_FIXTURE = {
    "server": "triton",
    "browser": "browser",
    "build": "compiler",
    "device": "compiler",
    "rtx": "compiler",
    "shared_data": "slow",
    "identities": "slow",  # InChIKeys of the whole library
}


def pytest_itemcollected(item):
    """Marks follow from what a test uses. Any of them implies `slow`."""
    marks = {MARK_OF_FIXTURE[name] for name in item.fixturenames if name in MARK_OF_FIXTURE}
    if {"Launch", "free_port"} & vars(item.module).keys():  # it starts servers of its own
        marks.add("triton")
    if marks:
        marks.add("slow")
    for mark in marks:
        item.add_marker(mark)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data: reference stacks, published stacks and measured series."""
    folder = os.environ.get("AFMGRAPH_TEST_DATA")
    if not folder:
        pytest.skip("AFMGRAPH_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        # Playwright's own flags turn off the browser's updates and background networking.
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()
