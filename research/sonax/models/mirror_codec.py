"""Codecs that take a whole clip at once, with reflection at its ends: WavTokenizer and EnCodec."""

import dataclasses

import jax
from flax import nnx

from sonax.layers.padding import ReflectPadding
from sonax.layers.positions import Span
from sonax.layers.quantizer import Quantizer
from sonax.layers.seanet import Seanet, SeanetConfig
from sonax.models.vocos import Vocos, VocosConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class MirrorCodecConfig:
    seanet: SeanetConfig
    vocos: VocosConfig | None  # without one, the decoder is a SEANet too
    causal: bool
    rate: int
    codebooks: int
    codebook_size: int


class MirrorCodec(nnx.Module):
    """Rows are padded on the right, and each equals that clip alone."""

    def __init__(self, config: MirrorCodecConfig, *, rngs: nnx.Rngs):
        self.config = config
        self.encoder = Seanet(config.seanet, decoder=False, rngs=rngs)
        self.quantizer = Quantizer(config.codebooks, config.codebook_size, config.seanet.width, rngs=rngs)
        self.decoder = (
            Vocos(config.vocos, rngs=rngs) if config.vocos else Seanet(config.seanet, decoder=True, rngs=rngs)
        )

    @jax.default_matmul_precision("highest")  # accelerators round by default, which changes the codes
    def encode(self, samples_BS1: jax.Array, lengths_B: jax.Array) -> jax.Array:
        return self.quantizer(self.encoder(samples_BS1, ReflectPadding(lengths_B, self.config.causal)))

    def decode(self, latent_BTE: jax.Array, frames_B: jax.Array) -> jax.Array:
        """Gives (rows, frames, hop) samples."""
        if isinstance(self.decoder, Vocos):
            return self.decoder(latent_BTE, Span.padded(frames_B, latent_BTE.shape[1]).segments_BT)
        return self.decoder(latent_BTE, ReflectPadding(frames_B, self.config.causal)).reshape(*latent_BTE.shape[:2], -1)
