"""Speech to text: an encoder under a CTC head, an attention decoder, or both."""

import dataclasses
from typing import Any, Literal

import jax
from flax import nnx

from sonax.layers.basic import NO_DROPOUT, Dropout, Linear, gelu
from sonax.layers.convolution import Conv
from sonax.layers.positions import Span
from sonax.layers.sublayers import Memory
from sonax.layers.transformer import Stack
from sonax.models.token_lm import InputConfig, Placement, TokenLm, TokenLmConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpeechEncoderConfig(InputConfig):
    strides: tuple[int, ...] = (2, 2)
    kernel: int = 5
    channels: int | None = None  # between the convolutions; the stack's width by default
    subsampler: Literal["gelu", "glu"] = "gelu"
    hears_padding: bool = False  # every row is padded with silence to one length, and all of it is attended to

    def __post_init__(self) -> None:
        if not self.strides or min(self.strides) < 1 or self.kernel % 2 == 0:
            raise ValueError("strides must be positive, and the kernel odd")

    def steps(self, frames: Any) -> Any:
        """The encoder's output length for so many frames."""
        for stride in self.strides:
            frames = -(-frames // stride)
        return frames


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecogniserConfig:
    encoder: SpeechEncoderConfig
    ctc: bool = False
    decoder: TokenLmConfig | None = None

    def __post_init__(self) -> None:
        if not (self.ctc or self.decoder):
            raise ValueError("a recogniser needs ctc, a decoder, or both")
        if self.decoder and self.decoder.stack.width != self.encoder.stack.width:
            raise ValueError("the encoder and the decoder must have the same width")


class Recogniser(nnx.Module):
    """The id that ends a text also serves as CTC's blank."""

    def __init__(self, config: RecogniserConfig, features: int, vocabulary: int, start_id: int, end_id: int):
        self.start_id, self.end_id = start_id, end_id
        self.encoder = SpeechEncoder(config.encoder, features)
        self.ctc = Linear(config.encoder.stack.width, vocabulary, bias=True, std=0.02) if config.ctc else None
        self.decoder = TokenLm(config.decoder, vocabulary, vocabulary, cross=True) if config.decoder else None


class SpeechEncoder(nnx.Module):
    def __init__(self, config: SpeechEncoderConfig, features: int):
        self.config = config
        widths = [features, *[config.channels or config.stack.width] * (len(config.strides) - 1), config.stack.width]
        doubling = 2 if config.subsampler == "glu" else 1
        self.subsample = nnx.List(
            [Conv(widths[i], doubling * widths[i + 1], config.kernel, stride=s) for i, s in enumerate(config.strides)]
        )
        self.place = Placement(config)
        self.stack = Stack(config.stack)

    def __call__(self, features_BTF: jax.Array, frames_B: jax.Array, drop: Dropout = NO_DROPOUT) -> Memory:
        whole = self.config.hears_padding
        x_BTD, lengths_B = features_BTF, frames_B * 0 + features_BTF.shape[1] if whole else frames_B
        for conv in self.subsample:
            x_BTD = conv.centred(x_BTD, Span.padded(lengths_B, x_BTD.shape[1]).segments_BT > 0)
            x_BTD = jax.nn.glu(x_BTD) if self.config.subsampler == "glu" else gelu(x_BTD)
            lengths_B = -(-lengths_B // conv.stride)
        span = Span.padded(lengths_B, x_BTD.shape[1])
        x_BTD, _ = self.stack(self.place(x_BTD, span.positions_BT), None if whole else span, drop=drop)
        return Memory(x_BTD, None if whole else span.segments_BT)
