"""The codec language model: text, and optionally tags and a voice, to frames of audio codes."""

import dataclasses
from collections.abc import Mapping
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.basic import NO_DROPOUT, Dropout, Linear, Norm, gelu
from sonax.layers.cache import Cache
from sonax.layers.config import StackConfig
from sonax.layers.positions import Span, sinusoids
from sonax.layers.sublayers import Memory
from sonax.layers.transformer import Stack
from sonax.models.code_heads import CodeVectors, DelayHead, DepthHead
from sonax.models.text_encoder import EncoderConfig, TextEncoder
from sonax.tokens.codes import CodeSpace
from sonax.tokens.timeline import CLOCK_WIDTH, MOMENTS


@dataclasses.dataclass(frozen=True, kw_only=True)
class CodecLmConfig:
    text: EncoderConfig
    decoder: StackConfig
    tags: EncoderConfig | None = None
    aligned: bool = False
    head: Literal["depth", "delay"] = "depth"
    head_hidden: int = 256
    vector_width: int = 64
    input_dropout: float = 0.3
    voices: bool = False
    pooled_tags: bool = False
    ends: bool = True
    sinusoids: bool = False
    project_text: bool = True
    channels: Literal[1, 2] = 1

    @property
    def encoders(self) -> dict[str, EncoderConfig]:
        return {"text": self.text} | ({"tags": self.tags} if self.tags else {})

    def delays(self, codebooks: int) -> tuple[int, ...]:
        """How late each stream of codes runs. Channels alternate, codebook by codebook."""
        streams = range(codebooks * self.channels)
        return tuple(k // self.channels if self.head == "delay" else 0 for k in streams)


class Words(NamedTuple):
    """One encoded stream of tokens. Those that guidance hides have segment 0."""

    states_BSD: jax.Array
    segments_BS: jax.Array


class CodecLm(nnx.Module):
    """Aligned text is added to each frame's input. Tags, and text that is not aligned, are attended to."""

    def __init__(self, config: CodecLmConfig, vocabularies: Mapping[str, int], codes: CodeSpace):
        self.config, self.size, self.delays = config, codes.size, config.delays(sum(codes.spaces))
        width = config.decoder.width
        self.text = TextEncoder(config.text, vocabularies["text"])
        self.tags = TextEncoder(config.tags, vocabularies["tags"]) if config.tags else None
        self.text_bridge = Linear(self.text.width, width, bias=True) if config.project_text else None
        self.tags_bridge = _normalising_bridge(self.tags.width, width) if self.tags else None
        self.timing = Timing(width, config.decoder.dropout) if config.aligned else None
        self.decoder = Stack(config.decoder, causal=True, cross=bool(config.tags) or not config.aligned)
        self.head: DepthHead | DelayHead
        if config.head == "depth":
            vectors = CodeVectors(codes.spaces, codes.size, config.vector_width)
            self.head = DepthHead(vectors, width, config.head_hidden, config.input_dropout, config.decoder.dropout)
        else:
            self.head = DelayHead(len(self.delays), codes.size, width)
        self.voice = Linear(codes.width, width, std=0.02) if config.voices else None
        self.end = Linear(width, 1, bias=True, std=0.0) if config.ends else None

    def encode(
        self,
        stream: str,
        ids_BS: jax.Array,
        segments_BS: jax.Array,
        weights_BS: jax.Array | None = None,
        drop: Dropout = NO_DROPOUT,
    ) -> jax.Array:
        """The states of the "text" or "tags" stream, at the decoder's width."""
        encoder, bridge = getattr(self, stream), getattr(self, f"{stream}_bridge")
        states_BSD = encoder(ids_BS, segments_BS, drop)
        if weights_BS is not None:
            states_BSD = encoder.weighted(states_BSD, weights_BS)
        return states_BSD if bridge is None else bridge(states_BSD)

    def memory(self, words: Mapping[str, Words]) -> Memory | None:
        attended = [stream for name, stream in words.items() if name != "text" or self.timing is None]
        if not attended:
            return None
        states, segments = zip(*attended, strict=True)
        return Memory(jnp.concatenate(states, axis=1), jnp.concatenate(segments, axis=1))

    def manner(self, words: Mapping[str, Words], voices_BNE: jax.Array | None, segments_BT: jax.Array) -> jax.Array:
        """What each step takes from its example as a whole: from its voice, and from the mean of its tags."""
        added_BTD = jnp.zeros((*segments_BT.shape, self.config.decoder.width))
        if self.voice is not None and voices_BNE is not None:
            own_BTN = segments_BT[..., None] == 1 + jnp.arange(voices_BNE.shape[1])
            added_BTD += own_BTN @ self.voice(voices_BNE).astype(jnp.float32)
        if self.config.pooled_tags and (tags := words.get("tags")):
            own_BTS = segments_BT[..., None] == tags.segments_BS[:, None]
            added_BTD += own_BTS / jnp.maximum(own_BTS.sum(-1, keepdims=True), 1) @ tags.states_BSD
        return added_BTD

    def __call__(
        self,
        previous_BTK: jax.Array,
        span: Span,
        added_BTD: jax.Array,
        memory: Memory | None,
        cache: Cache | None = None,
        drop: Dropout = NO_DROPOUT,
    ) -> tuple[jax.Array, Cache | None]:
        """The state from which each step's codes are predicted, given the codes of the step before."""
        x_BTD = self.head.read(previous_BTK, drop) + added_BTD
        if self.config.sinusoids:
            x_BTD += sinusoids(span.positions_BT, x_BTD.shape[-1], cosine_first=True)
        return self.decoder(x_BTD, span, memory=memory, cache=cache, drop=drop)


def _normalising_bridge(inputs: int, outputs: int) -> nnx.Module:
    """T5's states are several times smaller than a decoder's, and would long go unheard."""
    return nnx.Sequential(Norm(inputs), Linear(inputs, outputs, bias=True))


class Timing(nnx.Module):
    """Predicts how long each token lasts, and shows each frame the tokens that fall within it."""

    def __init__(self, width: int, dropout: float):
        self.dropout = dropout
        self.hidden = Linear(width, width, bias=True)
        self.log_frames = Linear(width, 1, bias=True, std=0.01)
        self.glide = Linear(width, 2 * (width // 2))
        self.merge = Linear(len(MOMENTS) * (width // 2 + CLOCK_WIDTH), width)

    def log_durations(self, states_BSD: jax.Array, drop: Dropout = NO_DROPOUT) -> jax.Array:
        return self.log_frames(drop(gelu(self.hidden(states_BSD)), self.dropout))[..., 0].astype(jnp.float32)

    def __call__(self, text: Words, tokens_BTQ: jax.Array, clock_BTQC: jax.Array) -> jax.Array:
        """Each token has a first and a last vector, and glides from one to the other as it is spoken."""

        def at_moments(values_BS: jax.Array) -> jax.Array:
            return jax.vmap(lambda values, tokens: values.at[tokens].get(mode="promise_in_bounds"))(
                values_BS, tokens_BTQ
            )

        first, last = jnp.split(at_moments(self.glide(text.states_BSD).astype(jnp.float32)), 2, axis=-1)
        moments_BTQD = jnp.concatenate([first + clock_BTQC[..., :1] * (last - first), clock_BTQC], axis=-1)
        moments_BTQD *= at_moments(text.segments_BS > 0)[..., None]
        return self.merge(moments_BTQD.reshape(*tokens_BTQ.shape[:2], -1))
