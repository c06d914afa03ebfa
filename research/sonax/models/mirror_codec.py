"""Codecs that take a whole clip at once, with reflection at its ends: WavTokenizer and EnCodec."""

import dataclasses

import jax
from flax import nnx

from sonax.layers.edges import Mirror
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
    def __init__(self, config: MirrorCodecConfig):
        self.causal = config.causal
        self.encoder = Seanet(config.seanet, decoder=False)
        self.quantizer = Quantizer(config.codebooks, config.codebook_size, config.seanet.width)
        self.decoder = Vocos(config.vocos) if config.vocos else Seanet(config.seanet, decoder=True)

    def encode(self, samples_BS: jax.Array, lengths_B: jax.Array) -> jax.Array:
        return self.quantizer.encode(self.encoder(samples_BS[..., None], Mirror(lengths_B, self.causal)))

    def decode(self, codes_BTK: jax.Array, frames_B: jax.Array) -> jax.Array:
        latent_BTD = self.quantizer.decode(codes_BTK)
        if isinstance(self.decoder, Vocos):
            return self.decoder(latent_BTD, frames_B)
        return self.decoder(latent_BTD, Mirror(frames_B, self.causal))[..., 0]
