import runpy
import types
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def forked():
    return types.SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("forked.py"))))
