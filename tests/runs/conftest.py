import runpy
import types
from pathlib import Path

import pytest

collect_ignore = ["in_bucket.py", "on_devices.py", "on_meshes.py"]  # programs, which must not be imported for doctests


@pytest.fixture(scope="session")
def forked():
    return types.SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("forked.py"))))
