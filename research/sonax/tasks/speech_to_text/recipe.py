"""The recipe of a recogniser."""

import dataclasses
import math
from typing import Literal

from sonax.audio.features import FeatureConfig
from sonax.audio.normalise import Kind
from sonax.models.recogniser import RecogniserConfig
from sonax.pipeline.batching import BatchingConfig
from sonax.tasks.base import Recipe


@dataclasses.dataclass(frozen=True, kw_only=True)
class LossConfig:
    ctc_weight: float = 0.3  # when there is also a decoder
    label_smoothing: float = 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class DecodingConfig:
    language: str | None = None
    task: Literal["transcribe", "translate"] = "transcribe"
    prompt: str = ""  # names and terms, for Whisper to spell as they are here
    timestamps: bool = False
    words: bool = False
    vad: bool = True  # only published models use it, since one trained here may be for any kind of sound
    beam: int = 1
    ctc_weight: float = 0.3  # when the model has both heads
    length_penalty: float = 0.0
    temperatures: tuple[float, ...] = (0.2, 0.4, 0.6, 0.8, 1.0)  # of Whisper's retries
    rounded: bool | None = None  # faster products on a CPU; by default for Whisper, on audio longer than a window
    window_seconds: float = 20.0
    batch: int = 16

    def __post_init__(self) -> None:
        if not (1 <= self.beam <= 256 and self.batch >= 1 and 0 <= self.ctc_weight <= 1 and self.window_seconds >= 1):
            raise ValueError("need beam in [1, 256], ctc_weight in [0, 1], and batch and window_seconds of at least 1")
        if not all(0 < temperature <= 10 for temperature in self.temperatures):
            raise ValueError("the temperatures of retries must be in (0, 10]")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpeechToTextRecipe(Recipe):
    features: FeatureConfig = FeatureConfig()
    store: Literal["audio", "features"] = "audio"
    trim_db: float | None = None  # ends this far below a clip's loudest are cut, in training and in use
    normalise: Kind = "utterance"
    batching: BatchingConfig = BatchingConfig()
    model: RecogniserConfig | None = None
    loss: LossConfig = LossConfig()
    decoding: DecodingConfig = DecodingConfig()
    metrics: tuple[str, ...] = ("wer",)  # taken on the dev split at each save

    def __post_init__(self) -> None:
        samples = self.features.kind == "waveform"
        if (samples and self.store != "audio") or (self.model and samples != bool(self.model.encoder.waveform)):
            raise ValueError("features.kind=waveform, store=audio and model.encoder.waveform go together")

    @property
    def padded_seconds(self) -> float:
        """The length to which every clip is padded with silence, for an encoder that expects it; else 0."""
        if not (self.model and (encoder := self.model.encoder).hears_padding):
            return 0
        return encoder.context * math.prod(encoder.strides) * self.features.stride_ms / 1000
