"""The codec language model: text, and optionally tags and a voice, to frames of audio.

Shapes: B rows, T frames, S tokens, N examples in a row, K columns of a frame, D width, E the codec's width.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from sonax.layers.activations import gelu
from sonax.layers.attention import Memory
from sonax.layers.cache import Cache
from sonax.layers.config import StackConfig, layer_norm
from sonax.layers.positions import Span, sinusoids
from sonax.layers.transformer import Stack
from sonax.models.heads import Head
from sonax.models.text_encoder import EncoderConfig, TextEncoder
from sonax.tokens.timeline import CLOCK_WIDTH, MOMENTS


@dataclasses.dataclass(frozen=True, kw_only=True)
class CodecLmConfig:
    text: EncoderConfig
    decoder: StackConfig
    tags: EncoderConfig | None = None
    aligned: bool = False
    head: str = "depth"
    head_options: dict[str, Any] = dataclasses.field(default_factory=dict, hash=False)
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


class Prompt(NamedTuple):
    """One stream of tokens. Those that guidance hides from the decoder are 0 in `shown_BS`."""

    ids_BS: Any
    segments_BS: Any
    shown_BS: Any
    weights_BS: Any = None


class Encoded(NamedTuple):
    streams: dict[str, Memory]
    voices_BND: jax.Array | None
    log_durations_BS: jax.Array | None


class Decoded(NamedTuple):
    states_BTD: jax.Array  # from which the head scores or samples each frame
    end_logits_BT: jax.Array | None


class CodecLm(nnx.Module):
    """Aligned text is added to each frame's input. Tags, and text that is not aligned, are attended to."""

    def __init__(self, config: CodecLmConfig, vocabularies: Mapping[str, int], head: Head, *, rngs: nnx.Rngs):
        self.config, width, normal = config, config.decoder.width, nnx.initializers.normal
        self.text = TextEncoder(config.text, vocabularies["text"], rngs=rngs)
        self.text_bridge = nnx.Linear(self.text.width, width, rngs=rngs) if config.project_text else None
        self.tags = TextEncoder(config.tags, vocabularies["tags"], rngs=rngs) if config.tags else None
        # T5's states are several times smaller than a decoder's, and without a norm would long go unheard.
        self.tags_bridge = self.tags and nnx.Sequential(
            layer_norm(self.tags.width, epsilon=1e-5, rngs=rngs), nnx.Linear(self.tags.width, width, rngs=rngs)
        )
        options: dict[str, Any] = {"use_bias": False, "kernel_init": normal(0.02), "rngs": rngs}
        self.voice = nnx.Linear(head.config.codes.width, width, **options) if config.voices else None
        self.timing = Timing(width, config.decoder.dropout, rngs=rngs) if config.aligned else None
        self.decoder = Stack(config.decoder, causal=True, cross=bool(config.tags) or not config.aligned, rngs=rngs)
        self.head = head
        self.end = nnx.Linear(width, 1, kernel_init=nnx.initializers.zeros, rngs=rngs) if config.ends else None

    def __call__(self, batch: Mapping[str, jax.Array]) -> tuple[Decoded, Encoded]:
        """The teacher-forced pass over packed rows. Sampling calls the same three methods, a frame at a time."""
        prompts = {
            name: Prompt(batch[name], batch[f"{name}_segments"], batch[f"{name}_shown"])
            for name in self.config.encoders
        }
        encoded = self.encode(prompts, batch["voices"] if self.voice else None)

        span, timeline = Span.of(batch["segments"]), (batch["moments"], batch["clock"]) if self.timing else None
        conditioning_BTD, memory = self.condition(encoded, span.segments_BT, timeline)

        previous_BTK = jnp.where(span.positions_BT[..., None] > 0, jnp.roll(batch["targets"], 1, 1), self.head.blank)
        decoded, _ = self.decode(previous_BTK, span, conditioning_BTD, memory)
        return decoded, encoded

    def encode(self, prompts: Mapping[str, Prompt], voices_BNE: jax.Array | None) -> Encoded:
        """Reads the text, the tags and the voices and, if the model is aligned, predicts how long each token lasts."""
        streams = {}
        for name in self.config.encoders:
            encoder, bridge, prompt = getattr(self, name), getattr(self, f"{name}_bridge"), prompts[name]
            states_BSD = encoder(prompt.ids_BS, prompt.segments_BS, prompt.weights_BS)
            streams[name] = Memory(states_BSD if bridge is None else bridge(states_BSD), prompt.shown_BS)
        encoded = Encoded(streams, self.voice(jnp.asarray(voices_BNE)) if self.voice else None, None)
        if self.timing is None:
            return encoded
        styled_BSD = streams["text"].states_BSD + self._style(encoded, prompts["text"].segments_BS)
        return encoded._replace(log_durations_BS=self.timing.log_durations(styled_BSD))

    def condition(self, encoded: Encoded, segments_BT: jax.Array, timeline: Any) -> tuple[jax.Array, Memory | None]:
        """What is added to each frame's input, and what the frames attend to."""
        conditioning_BTD, attended = self._style(encoded, segments_BT), dict(encoded.streams)
        if self.timing is not None:
            conditioning_BTD += self.timing(attended.pop("text"), *timeline)
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *attended.values()) if attended else None
        return conditioning_BTD, joined

    def decode(
        self,
        previous_BTK: jax.Array,
        span: Span,
        conditioning_BTD: jax.Array,
        memory: Memory | None,
        cache: Cache | None = None,
    ) -> tuple[Decoded, Cache | None]:
        """Each step reads the frame before its own."""
        x_BTD = self.head.read(previous_BTK) + conditioning_BTD
        if self.config.sinusoids:
            x_BTD += sinusoids(span.positions_BT, x_BTD.shape[-1], cosine_first=True)
        x_BTD, cache = self.decoder(x_BTD, span, memory=memory, cache=cache)
        return Decoded(x_BTD, self.end(x_BTD)[..., 0].astype(jnp.float32) if self.end else None), cache

    def _style(self, encoded: Encoded, segments_BT: jax.Array) -> jax.Array:
        """What each step takes from its example as a whole: from its voice, and from the mean of its tags."""
        style_BTD = jnp.zeros((*segments_BT.shape, self.config.decoder.width))
        if encoded.voices_BND is not None:
            own_BTN = segments_BT[..., None] == 1 + jnp.arange(encoded.voices_BND.shape[1])
            style_BTD += own_BTN @ encoded.voices_BND.astype(jnp.float32)
        if self.config.pooled_tags and self.tags:
            tags = encoded.streams["tags"]
            own_BTS = segments_BT[..., None] == jnp.asarray(tags.segments_BS)[:, None]
            style_BTD += own_BTS / jnp.maximum(own_BTS.sum(-1, keepdims=True), 1) @ tags.states_BSD
        return style_BTD


class Timing(nnx.Module):
    """Predicts how long each token lasts, and shows each frame the tokens that fall within it."""

    def __init__(self, width: int, dropout: float, *, rngs: nnx.Rngs):
        self.hidden = nnx.Linear(width, width, rngs=rngs)
        self.dropout = nnx.Dropout(dropout, rngs=rngs)
        self.log_frames = nnx.Linear(width, 1, kernel_init=nnx.initializers.normal(0.01), rngs=rngs)
        self.glide = nnx.Linear(width, 2 * (width // 2), use_bias=False, rngs=rngs)
        self.merge = nnx.Linear(len(MOMENTS) * (width // 2 + CLOCK_WIDTH), width, use_bias=False, rngs=rngs)

    def __call__(self, text: Memory, tokens_BTQ: jax.Array, clock_BTQC: jax.Array) -> jax.Array:
        """Each token has a first and a last vector, and glides from one to the other as it is spoken."""

        def at_moments(values_BS: jax.Array) -> jax.Array:
            return jax.vmap(lambda row, tokens: row.at[tokens].get(mode="promise_in_bounds"))(values_BS, tokens_BTQ)

        first, last = jnp.split(at_moments(self.glide(text.states_BSD).astype(jnp.float32)), 2, axis=-1)
        moments_BTQD = jnp.concatenate([first + clock_BTQC[..., :1] * (last - first), clock_BTQC], axis=-1)
        moments_BTQD *= at_moments(jnp.asarray(text.real_BS))[..., None]
        return self.merge(moments_BTQD.reshape(*tokens_BTQ.shape[:2], -1))

    def log_durations(self, states_BSD: jax.Array) -> jax.Array:
        return self.log_frames(self.dropout(gelu(self.hidden(states_BSD))))[..., 0].astype(jnp.float32)
