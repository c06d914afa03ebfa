import os
from pathlib import Path

# Set before anything imports JAX or TensorFlow, and inherited by subprocesses: no cloud probes.
os.environ.update(NO_GCE_CHECK="true", JAX_PLATFORMS="cpu", TPU_SKIP_MDS_QUERY="1", TF_CPP_MIN_LOG_LEVEL="3")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference recordings and golden values that lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "speech").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs reference data in {folder}")
    return folder


@pytest.fixture(scope="session")
def golden():
    """Committed outputs of other implementations; the scripts beside them make them."""
    return Path(__file__).parent / "golden"
