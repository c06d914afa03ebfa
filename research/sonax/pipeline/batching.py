"""The `batching` section of a speech-to-text recipe."""

import dataclasses
from typing import Literal, get_args

from sonax.audio.specaugment import SpecAugment, policy
from sonax.errors import InputError, unknown

Layout = Literal["sonax", "fairseq", "deepspeech2"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class BatchingConfig:
    """How examples are chosen, augmented and laid out. `docs/features.md` explains each option."""

    frames_per_batch: int = 40_000
    max_shapes: int = 8
    batch_size: int | None = None
    shuffle: bool = True
    sortagrad: bool = False
    alpha: float = 1.0
    specaugment: str | SpecAugment | None = "lb"
    speeds: tuple[float, ...] = (1.0,)
    min_frames: int = 5
    max_frames: int = 3000
    min_seconds: float = 0
    max_seconds: float | None = None
    padding_to: int | None = None  # -1, as in DeepSpeech2, also means none
    pad_seconds: float | None = None
    language_tags: bool = False
    layout: Layout = "sonax"
    flatten: bool = False

    def __post_init__(self) -> None:
        policy(self.specaugment)
        if self.layout not in get_args(Layout):
            raise unknown("batch layout", self.layout, get_args(Layout))
        if self.flatten and self.layout != "deepspeech2":
            raise InputError("flatten joins frequency rows, so it needs layout=deepspeech2")
        if not self.speeds or not all(0.5 <= speed <= 2 for speed in self.speeds):
            raise InputError(f"speeds must be one or more factors from 0.5 to 2, got {list(self.speeds)}")
        if not 1 <= self.min_frames <= self.max_frames:
            raise InputError(f"need 1 <= min_frames <= max_frames, got {self.min_frames} and {self.max_frames}")
        if self.pad_seconds is not None and (self.pad_seconds <= 0 or self.padding_to not in (None, -1)):
            raise InputError("pad_seconds must be positive, and cannot be combined with padding_to")
