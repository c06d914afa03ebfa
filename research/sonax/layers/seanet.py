"""SEANet, the convolutional encoder and decoder of Mimi, WavTokenizer and EnCodec."""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sonax.layers.activations import elu
from sonax.layers.convolution import Conv
from sonax.layers.padding import Padding


@dataclasses.dataclass(frozen=True, kw_only=True)
class SeanetConfig:
    width: int
    filters: int
    ratios: tuple[int, ...]  # in the decoder's order
    kernel: int = 7
    last_kernel: int = 7
    residual_kernel: int = 3
    residual_layers: int = 1
    dilation_growth: int = 2
    compress: int = 2
    shortcut: bool = True
    lstm_layers: int = 2

    @property
    def hop(self) -> int:
        return math.prod(self.ratios)


class Seanet(nnx.Module):
    """Waveform to latent, or the reverse if `decoder`."""

    def __init__(self, config: SeanetConfig, *, decoder: bool, rngs: nnx.Rngs):
        conv, deepest = functools.partial(Conv, rngs=rngs), config.filters * 2 ** len(config.ratios)
        lstm = [Lstm(deepest, config.lstm_layers, rngs=rngs)] if config.lstm_layers else []

        def residuals(channels: int) -> list[nnx.Module]:
            dilations = (config.dilation_growth**i for i in range(config.residual_layers))
            return [Residual(config, channels, dilation, rngs=rngs) for dilation in dilations]

        layers: list[nnx.Module]
        if decoder:
            layers = [Step(conv(config.width, deepest, config.kernel), activate=False), *lstm]
            for depth, ratio in enumerate(config.ratios, start=1):
                layers += [Upsample(deepest >> depth, ratio, rngs=rngs), *residuals(deepest >> depth)]
            layers.append(Step(conv(config.filters, 1, config.last_kernel)))
        else:
            layers = [Step(conv(1, config.filters, config.kernel), activate=False)]
            for depth, ratio in enumerate(reversed(config.ratios)):
                channels = config.filters << depth
                layers += [*residuals(channels), Step(conv(channels, 2 * channels, 2 * ratio, stride=ratio))]
            layers += [*lstm, Step(conv(deepest, config.width, config.last_kernel))]
        self.config, self.decoder, self.layers = config, decoder, nnx.List(layers)

    def __call__(self, x_BTC: jax.Array, padding: Padding, part: slice = slice(None)) -> jax.Array:
        for layer in list(self.layers)[part]:
            x_BTC = layer(x_BTC, padding)
        return x_BTC

    def history_size(self, part: slice = slice(None)) -> int:
        """How many values of earlier input the convolutions of these layers read."""
        return sum(conv.context * conv.in_features for layer in list(self.layers)[part] for conv in convolutions(layer))


def convolutions(layer: nnx.Module) -> list[Conv]:
    return [module for _, module in nnx.iter_modules(layer) if isinstance(module, Conv)]


class Step(nnx.Module):
    """An ELU, unless it is the first layer, then a convolution."""

    def __init__(self, conv: Conv, *, activate: bool = True):
        self.conv, self.activate = conv, activate

    def __call__(self, x_BTC: jax.Array, padding: Padding) -> jax.Array:
        x_BTC = elu(x_BTC) if self.activate else x_BTC
        return self.conv(padding.extend(x_BTC, self.conv.context, self.conv.stride))


class Residual(nnx.Module):
    def __init__(self, config: SeanetConfig, channels: int, dilation: int, *, rngs: nnx.Rngs):
        narrow = channels // config.compress
        self.first = Step(Conv(channels, narrow, config.residual_kernel, dilation=dilation, rngs=rngs))
        self.second = nnx.Linear(narrow, channels, rngs=rngs)
        self.shortcut = nnx.Linear(channels, channels, rngs=rngs) if config.shortcut else None

    def __call__(self, x_BTC: jax.Array, padding: Padding) -> jax.Array:
        branch_BTC = self.second(elu(self.first(x_BTC, padding)))
        return branch_BTC + (x_BTC if self.shortcut is None else self.shortcut(x_BTC))


class Upsample(nnx.Module):
    """An ELU and a transposed convolution, computed as a kernel-2 one that emits `stride` steps at once."""

    def __init__(self, outputs: int, stride: int, *, rngs: nnx.Rngs):
        self.stride = stride
        self.conv = Conv(2 * outputs, stride * outputs, 2, rngs=rngs)

    def __call__(self, x_BTC: jax.Array, padding: Padding) -> jax.Array:
        y_BTC = self.conv(padding.extend_transposed(elu(x_BTC)))
        y_BTC = y_BTC.reshape(len(y_BTC), y_BTC.shape[1] * self.stride, -1)
        return padding.trim_transposed(y_BTC, self.stride)


class Lstm(nnx.Module):
    """Stacked LSTMs, with gates in the order i, f, g, o, added to their input."""

    def __init__(self, width: int, layers: int, *, rngs: nnx.Rngs):
        self.inputs = nnx.List([nnx.Linear(width, 4 * width, rngs=rngs) for _ in range(layers)])
        self.recurrent = nnx.List([nnx.Param(rngs.params.lecun_normal()((width, 4 * width))) for _ in range(layers)])

    def __call__(self, x_BTC: jax.Array, padding: Padding) -> jax.Array:
        y_TBC = x_BTC.swapaxes(0, 1)
        for project, recurrent in zip(self.inputs, self.recurrent, strict=True):
            y_TBC = _recur(project(y_TBC), recurrent[...])
        return x_BTC + y_TBC.swapaxes(0, 1)


def _recur(gates_TBF: jax.Array, kernel: jax.Array) -> jax.Array:
    Carry = tuple[jax.Array, jax.Array]
    # A sigmoid is a scaled tanh, so one call serves all four gates.
    slopes_F = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(kernel))

    def step(carry: Carry, gates_BF: jax.Array) -> tuple[Carry, jax.Array]:
        hidden, cell = carry
        opened_BF = jnp.tanh((gates_BF + hidden @ kernel) * slopes_F) * slopes_F + (1 - slopes_F)
        i, f, g, o = jnp.split(opened_BF, 4, axis=-1)
        cell = f * cell + i * g
        hidden = o * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros((gates_TBF.shape[1], len(kernel)))
    return jax.lax.scan(step, (zeros, zeros), gates_TBF)[1]
