"""Speech to text: an encoder under a CTC head, an attention decoder, or both."""

import dataclasses
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import gelu
from sonax.layers.attention import Memory
from sonax.layers.convolution import Conv
from sonax.layers.positions import Span
from sonax.layers.transformer import Stack
from sonax.layers.waveform import WaveformConfig
from sonax.models.token_lm import InputConfig, Logits, PositionEmbedding, TokenLm, TokenLmConfig
from sonax.models.waveform_encoder import WaveformEncoder


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpeechEncoderConfig(InputConfig):
    strides: tuple[int, ...] = (2, 2)
    kernel: int = 5
    channels: int | None = None  # between the convolutions; the stack's width by default
    subsampler: Literal["gelu", "glu"] = "gelu"
    hears_padding: bool = False  # every row is padded with silence to one length, and all of it is attended to
    waveform: WaveformConfig | None = None  # wav2vec 2.0's convolutions, in place of all the above but the stack

    def __post_init__(self) -> None:
        if not self.strides or min(self.strides) < 1 or self.kernel % 2 == 0:
            raise ValueError("strides must be positive, and the kernel odd")

    def steps(self, frames: Any) -> Any:
        """The encoder's output length for so many frames."""
        if self.waveform:
            return self.waveform.steps(frames)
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


class Encoded(NamedTuple):
    memory: Memory
    ctc_BSV: Any  # log-probabilities, or None without a CTC head


class Recogniser(nnx.Module):
    """The id that ends a text also serves as CTC's blank."""

    def __init__(
        self, config: RecogniserConfig, features: int, vocabulary: int, start_id: int, end_id: int, *, rngs: nnx.Rngs
    ):
        self.start_id, self.end_id, small = start_id, end_id, nnx.initializers.normal(0.02)
        self.encoder: Any = (
            WaveformEncoder(config.encoder.waveform, config.encoder.stack, rngs=rngs)
            if config.encoder.waveform
            else SpeechEncoder(config.encoder, features, rngs=rngs)
        )
        self.ctc = (
            nnx.Linear(config.encoder.stack.width, vocabulary, kernel_init=small, rngs=rngs) if config.ctc else None
        )
        self.decoder = (
            TokenLm(config.decoder, vocabulary, vocabulary, cross=True, rngs=rngs) if config.decoder else None
        )

    def __call__(
        self, features_BTF: jax.Array, frames_B: jax.Array, tokens_BU: jax.Array, counts_B: jax.Array
    ) -> tuple[Encoded, Logits | None]:
        """The teacher-forced pass. The decoder's logits are those of each token, and then of the end."""
        encoded = self.predict_ctc(self.encoder(features_BTF, frames_B))
        if self.decoder is None:
            return encoded, None
        inputs_BU = jnp.pad(tokens_BU, ((0, 0), (1, 0)), constant_values=self.start_id)
        logits, _ = self.decoder(inputs_BU, Span.padded(counts_B + 1, inputs_BU.shape[1]), encoded.memory)
        return encoded, logits

    def predict_ctc(self, memory: Memory) -> Encoded:
        return Encoded(
            memory, jax.nn.log_softmax(self.ctc(memory.states_BSD).astype(jnp.float32)) if self.ctc else None
        )


class SpeechEncoder(nnx.Module):
    def __init__(self, config: SpeechEncoderConfig, features: int, *, rngs: nnx.Rngs):
        self.config = config
        widths = [features, *[config.channels or config.stack.width] * (len(config.strides) - 1), config.stack.width]
        doubling = 2 if config.subsampler == "glu" else 1
        # With zero biases, a clip of constant features would reach each norm as zeros, where its slope is enormous.
        options: dict[str, Any] = {"bias_init": nnx.initializers.normal(0.2), "rngs": rngs}
        self.subsample = nnx.List(
            Conv(widths[i], doubling * widths[i + 1], config.kernel, stride=stride, **options)
            for i, stride in enumerate(config.strides)
        )
        self.place = PositionEmbedding(config, rngs=rngs)
        self.stack = Stack(config.stack, rngs=rngs)

    def __call__(self, features_BTF: jax.Array, frames_B: jax.Array) -> Memory:
        def span_of(x_BTD: jax.Array, lengths_B: jax.Array) -> Span:
            return Span.whole(*x_BTD.shape[:2]) if self.config.hears_padding else Span.padded(lengths_B, x_BTD.shape[1])

        x_BTD, lengths_B = features_BTF, frames_B
        for conv in self.subsample:
            x_BTD = conv.centred(x_BTD, span_of(x_BTD, lengths_B).segments_BT > 0)
            x_BTD = jax.nn.glu(x_BTD) if self.config.subsampler == "glu" else gelu(x_BTD)
            lengths_B = -(-lengths_B // conv.stride)
        span = span_of(x_BTD, lengths_B)
        x_BTD, _ = self.stack(self.place(x_BTD, span.positions_BT), span)
        return Memory(x_BTD, None if self.config.hears_padding else span.segments_BT)
