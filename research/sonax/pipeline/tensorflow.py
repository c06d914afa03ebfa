"""The one way in to TensorFlow, which is slow to import and would claim the accelerators."""

import functools
import os
from typing import Any


@functools.cache
def tensorflow() -> Any:
    """The `tensorflow` module, quiet and confined to the CPU."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # when on, it announces itself at any log level
    import tensorflow as tf

    for accelerator in ("GPU", "TPU"):
        tf.config.set_visible_devices([], accelerator)
    return tf
