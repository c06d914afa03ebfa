"""What accelerators can do, by their makers' published figures."""

from typing import NamedTuple


class Chip(NamedTuple):
    kind: str  # how JAX's `device_kind` starts
    tflops: float  # dense bfloat16
    gigabytes: float
    units: int  # how many of the number in a slice's name make one chip


CHIPS = {
    "v4": Chip("TPU v4", 275, 32, 2),
    "v5litepod": Chip("TPU v5 lite", 197, 16, 1),
    "v5p": Chip("TPU v5", 459, 95, 2),
    "v6e": Chip("TPU v6 lite", 918, 32, 1),
    "a100": Chip("NVIDIA A100", 312, 40, 1),
    "h100": Chip("NVIDIA H100", 989, 80, 1),
}


def peak_tflops(device_kind: str) -> float | None:
    return next((chip.tflops for chip in CHIPS.values() if device_kind.startswith(chip.kind)), None)
