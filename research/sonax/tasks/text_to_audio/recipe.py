"""The recipe of a codec language model."""

import dataclasses

from sonax.models.codec_lm import CodecLmConfig
from sonax.tasks.audio.recipe import AudioRecipe


@dataclasses.dataclass(frozen=True, kw_only=True)
class LossConfig:
    codebook_decay: float = 1.0  # codebook k weighs this to the power k
    hide: float = 0.1  # the share of examples whose text is hidden, for guidance; tags are hidden apart


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextToAudioRecipe(AudioRecipe):
    model: CodecLmConfig | None = None
    loss: LossConfig = LossConfig()
