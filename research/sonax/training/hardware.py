"""What accelerators can do, by their makers' published figures."""

from typing import NamedTuple


class Chip(NamedTuple):
    kind: str  # how JAX's `device_kind` starts
    tflops: float  # dense bfloat16
    gibibytes: int
    units: int = 1  # how many of the number in a slice's name make one chip

    @property
    def platform(self) -> str:
        return "tpu" if self.kind.startswith("TPU") else "cuda"


CHIPS = {
    "v4": Chip("TPU v4", 275, 32, 2),
    "v5litepod": Chip("TPU v5 lite", 197, 16),
    "v5p": Chip("TPU v5", 459, 95, 2),
    "v6e": Chip("TPU v6 lite", 918, 32),
    "l4": Chip("NVIDIA L4", 121, 22),
    "a100": Chip("NVIDIA A100", 312, 40),
    "h100": Chip("NVIDIA H100", 989, 80),
    "h200": Chip("NVIDIA H200", 989, 140),
}
# Other cards and other names, some of which start like one above.
_OTHER_TFLOPS = {
    "NVIDIA H100 PCIe": 756,
    "NVIDIA H100 NVL": 835,
    "NVIDIA H200 NVL": 835,
    "NVIDIA L40": 181,
    "NVIDIA L40S": 362,
    "TPU v4 lite": 137,
    "TPU v5e": 197,
    "TPU v6e": 918,
}


def peak_tflops(device_kind: str) -> float | None:
    """Of the longest name that the kind starts with.

    >>> peak_tflops("NVIDIA H100 80GB HBM3"), peak_tflops("NVIDIA H100 PCIe"), peak_tflops("cpu")
    (989, 756, None)
    """
    peaks = {chip.kind: chip.tflops for chip in CHIPS.values()} | _OTHER_TFLOPS
    return peaks.get(max(filter(device_kind.startswith, peaks), key=len, default=""))
