"""What a test may lack: it then skips and says why, or fails where everything must be present."""

import os
from pathlib import Path

import pytest


def missing(reason):
    if os.environ.get("ISOTHERM_TEST_REQUIRE_ALL"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def data_file(name):
    """A file of outside data, which is not part of the repository."""
    folder = os.environ.get("ISOTHERM_TEST_DATA")
    if not folder:
        missing(f"ISOTHERM_TEST_DATA is not set; it names the folder that holds {name}")
    path = Path(folder, name).resolve()
    if not path.exists():
        missing(f"ISOTHERM_TEST_DATA has no {name}")
    return path
