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
    """Encoding is `downsample`, then `quantise`. Decoding is `vocode`, or else `dequantise`, then `upsample`.

    They are apart because the resampling stages are local, and the others need a whole clip.
    """

    def __init__(self, config: MirrorCodecConfig):
        self.causal = config.causal
        self.encoder = Seanet(config.seanet, decoder=False)
        self.quantizer = Quantizer(config.codebooks, config.codebook_size, config.seanet.width)
        self.decoder = Vocos(config.vocos) if config.vocos else Seanet(config.seanet, decoder=True)

    def downsample(self, samples_BS: jax.Array, lengths_B: jax.Array) -> jax.Array:
        return self.encoder(samples_BS[..., None], Mirror(lengths_B, self.causal), self.encoder.resampling)

    def quantise(self, x_BTC: jax.Array, frames_B: jax.Array) -> jax.Array:
        return self.quantizer.encode(self.encoder(x_BTC, Mirror(frames_B, self.causal), self.encoder.framewise))

    def dequantise(self, codes_BTK: jax.Array, frames_B: jax.Array) -> jax.Array:
        assert isinstance(self.decoder, Seanet)
        return self.decoder(self.quantizer.decode(codes_BTK), Mirror(frames_B, self.causal), self.decoder.framewise)

    def upsample(self, x_BTC: jax.Array, frames_B: jax.Array) -> jax.Array:
        assert isinstance(self.decoder, Seanet)
        return self.decoder(x_BTC, Mirror(frames_B, self.causal), self.decoder.resampling)[..., 0]

    def vocode(self, codes_BTK: jax.Array, segments_BT: jax.Array) -> jax.Array:
        assert isinstance(self.decoder, Vocos)
        return self.decoder(self.quantizer.decode(codes_BTK), segments_BT)
