"""A small network that is distilled from the last layers of Mimi's decoder, and takes their place.

Those layers run at up to 24 kHz and cost half of its time. The tail stays at 1.2 kHz, and emits 20 samples a step.
"""

import dataclasses

import jax
from flax import nnx

from sonax.layers.convolution import Conv
from sonax.layers.padding import Padding
from sonax.layers.seanet import Step


@dataclasses.dataclass(frozen=True, kw_only=True)
class TailConfig:
    kept: int  # layers of the decoder's SEANet
    inputs: int  # the channels that they end with
    samples: int  # for each of their steps
    width: int
    layers: int
    teacher: str = ""  # the fingerprint of that SEANet


class Tail(nnx.Module):
    def __init__(self, config: TailConfig, *, rngs: nnx.Rngs):
        width, layers, small = config.width, range(config.layers), nnx.initializers.normal(0.01)
        self.read = Step(Conv(config.inputs, width, 2, rngs=rngs))
        self.ups = nnx.List(Step(Conv(width, 2 * width, 2, rngs=rngs), activate=False) for _ in layers)
        self.downs = nnx.List(nnx.Linear(width, width, kernel_init=small, rngs=rngs) for _ in layers)
        self.write = Step(Conv(width, config.samples, 2, kernel_init=nnx.initializers.zeros, rngs=rngs), activate=False)

    def __call__(self, x_BTC: jax.Array, padding: Padding) -> jax.Array:
        """Gives (batch, samples, 1), as the layers that it stands for do."""
        x_BTD = self.read(x_BTC, padding)
        for up, down in zip(self.ups, self.downs, strict=True):
            x_BTD += down(jax.nn.glu(up(x_BTD, padding)))
        return self.write(x_BTD, padding).reshape(len(x_BTD), -1, 1)
