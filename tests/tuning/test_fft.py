"""Programs with an FFT run in several lanes at once, which deadlocks unless each keeps to its own thread."""

import subprocess
import sys

PROGRAM = """
import numpy as np
from sonax.audio.features import FeatureConfig, extract

for _ in range(40):
    found = extract(FeatureConfig(kind="logmel"), [np.zeros(480_000, np.float32)] * 8)
print(len(found), *found[0].shape)
"""


def test_features_of_many_clips_finish():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, timeout=120) == "8 3000 80\n"
