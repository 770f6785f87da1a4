import shutil
from pathlib import Path

import pytest


@pytest.fixture
def bundle(tmp_path):
    """A copy of a bundle in format 1, which every later release must open. Never regenerate it.

    It holds the networks of tests/export/toy.py with the orders random and y.
    """
    return shutil.copytree(Path(__file__).with_name("bundle_v1"), tmp_path / "Zoë's model")
