"""The sections of a recipe that generates audio."""

import dataclasses

from sonax.codecs import CodecConfig
from sonax.decoding.sampling import SamplingConfig
from sonax.tasks.base import Recipe
from sonax.text import TextConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class AudioConfig:
    """What is done to a clip before the codec."""

    level: float | None = 0.08  # RMS
    lead_ms: float = 160
    tail_ms: float = 80
    copies: int = 1  # each starts a further 1/copies of a frame late
    letters: float = 0.0  # the share of words spelled in letters, not phonemes, in all copies but the first of several

    def __post_init__(self) -> None:
        if self.copies < 1 or min(self.lead_ms, self.tail_ms, self.letters) < 0 or not 0 < (self.level or 1) <= 1:
            raise ValueError("copies must be positive, level in (0, 1], and the others not negative")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PackingConfig:
    frames_per_batch: int = 2048
    row_frames: int = 128


@dataclasses.dataclass(frozen=True, kw_only=True)
class AudioRecipe(Recipe):
    codec: CodecConfig = CodecConfig()
    audio: AudioConfig = AudioConfig()
    tags: TextConfig | None = None
    batching: PackingConfig = PackingConfig()
    sampling: SamplingConfig = SamplingConfig()
