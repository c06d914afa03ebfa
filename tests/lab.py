"""Parts as a user would write them, outside the package."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from sonax.codecs import Codec
from sonax.models.heads import Head
from sonax.tasks.text_to_audio.task import TextToAudio


class StockHead(Head):
    def __init__(self, config, *, rngs, hidden=8):
        super().__init__(config)
        self.columns, self.size = config.codes.codebooks, config.codes.size
        self.embed = nnx.Embed(self.size + 1, config.width, rngs=rngs)
        self.up = nnx.Linear(config.width, hidden, rngs=rngs)
        self.norm = nnx.BatchNorm(hidden, momentum=0.9, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.out = nnx.Linear(hidden, self.columns * self.size, rngs=rngs)

    def __call__(self, states):
        logits = self.out(self.dropout(self.norm(self.up(states))))
        return logits.reshape(*states.shape[:-1], self.columns, self.size)

    def read(self, frames):
        return self.embed(frames).sum(-2)

    def loss(self, states, frames, real):
        losses = optax.softmax_cross_entropy_with_integer_labels(self(states), jnp.minimum(frames, self.size - 1))
        return losses.mean(-1).sum(where=real)

    def sample(self, states, sampler):
        return sampler.draw(self(states), jnp.arange(self.columns))[0]


class DoubledLoss(TextToAudio):
    def loss(self, module, batch):
        found = super().loss(module, batch)
        return found._replace(total=2 * found.total)


@dataclasses.dataclass
class LoudnessCodec(Codec):
    """One code for every 10 ms: the peak, in sixteenths."""

    codebooks: int | None
    rate, hop, size = 8000, 80, 16

    def __post_init__(self):
        self.codebooks, self.vectors = 1, [np.arange(16, dtype=np.float32).reshape(1, 16, 1) / 16]

    def encode_clips(self, clips):
        frames = (np.pad(clip, (0, -len(clip) % 80)).reshape(-1, 80) for clip in clips)
        return [(15.9 * abs(each).max(1, keepdims=True).clip(0, 1)).astype(np.int32) for each in frames]

    def decode_latents(self, latents):
        return [latent[:, 0].repeat(80) for latent in latents]
