"""Where each step of a row stands, and the ways of telling a model so."""

import dataclasses
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

Kernel = Literal["auto", "xla", "pallas"]


class Span(NamedTuple):
    """Which example each step belongs to (0 for padding), and its position within that example."""

    segments_BT: Any
    positions_BT: Any

    @classmethod
    def of(cls, segments_BT: jax.Array) -> "Span":
        """Counts positions from the start of each run of equal segment ids.

        >>> Span.of(jnp.array([[1, 1, 1, 2, 2, 0]])).positions_BT.tolist()
        [[0, 1, 2, 0, 1, 0]]
        """
        segments_BT = segments_BT.astype(jnp.int32)
        steps_T = jnp.arange(segments_BT.shape[1])
        starts_BT = jnp.where(segments_BT != jnp.roll(segments_BT, 1, axis=1), steps_T, 0)
        return cls(segments_BT, steps_T - jax.lax.cummax(starts_BT, axis=1))

    @classmethod
    def padded(cls, lengths_B: jax.Array, steps: int) -> "Span":
        """One example a row, padded on the right."""
        positions_BT = jnp.broadcast_to(jnp.arange(steps), (len(lengths_B), steps))
        return cls((positions_BT < lengths_B[:, None]).astype(jnp.int32), positions_BT)

    @classmethod
    def whole(cls, batch: int, steps: int) -> "Span":
        """One example a row, without padding."""
        return cls(np.ones((batch, steps), np.int32), np.broadcast_to(np.arange(steps), (batch, steps)))

    @classmethod
    def at(cls, positions_B: jax.Array) -> "Span":
        """A single decoding step."""
        return cls(jnp.ones_like(positions_B)[:, None], positions_B[:, None])


@dataclasses.dataclass(frozen=True)
class Mask:
    """A query sees the keys of its own example; if causal, only those up to `window` - 1 steps back."""

    queries: Span
    keys: Span
    causal: bool = False
    window: int | None = None
    filled: jax.Array | None = None  # how many of the keys, a cache's slots, have been written
    kernel: Kernel = "auto"

    @property
    def visible_BTS(self) -> jax.Array:
        visible_BTS = self.queries.segments_BT[:, :, None] == self.keys.segments_BT[:, None, :]
        if self.causal:
            back_BTS = self.queries.positions_BT[:, :, None] - self.keys.positions_BT[:, None, :]
            visible_BTS &= back_BTS >= 0
            if self.window:
                visible_BTS &= back_BTS < self.window
        return visible_BTS


def neighbours(x_BTD: jax.Array, segments_BT: jax.Array, size: int) -> list[jax.Array]:
    """The `size` shifted copies that a centred convolution sees, zero beyond each example's own ends."""
    steps, sides = x_BTD.shape[1], ((size - 1) // 2, size // 2)
    wide_BTD = jnp.pad(x_BTD, ((0, 0), sides, (0, 0)))
    wide_BT = jnp.pad(segments_BT, ((0, 0), sides))
    return [
        jnp.where((wide_BT[:, i : i + steps] == segments_BT)[..., None], wide_BTD[:, i : i + steps], 0)
        for i in range(size)
    ]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RopeScaling:
    """Slows by `factor` the rotations that take over `slow` steps, and in part those that take over `fast`."""

    factor: float
    slow: float
    fast: float

    def __call__(self, frequencies: np.ndarray) -> np.ndarray:
        kept = np.interp(frequencies / (2 * np.pi), [1 / self.slow, 1 / self.fast], [0, 1])
        return (frequencies * (kept + (1 - kept) / self.factor)).astype(frequencies.dtype)


def rotate(x_BHTd: jax.Array, positions_BT: jax.Array, base: float, scaling: RopeScaling | None = None) -> jax.Array:
    """Half-split rotary embedding."""
    width = x_BHTd.shape[-1]
    frequencies = base ** -(np.arange(0, width, 2, dtype=np.float32) / width)
    angles = positions_BT[:, None, :, None] * jnp.asarray(scaling(frequencies) if scaling else frequencies)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    turned_BHTd = jnp.roll(x_BHTd, width // 2, axis=-1) * jnp.concatenate([-sin, sin], -1)
    return (x_BHTd * jnp.concatenate([cos, cos], -1) + turned_BHTd).astype(x_BHTd.dtype)


def sinusoids(positions_BT: jax.Array, width: int, *, cosine_first: bool = False) -> jax.Array:
    half = width // 2
    angles = positions_BT[..., None] * jnp.asarray(
        np.exp(np.arange(half, dtype=np.float32) * -np.log(1e4) / (half - 1))
    )
    halves = [jnp.sin(angles), jnp.cos(angles)]
    return jnp.concatenate(halves[::-1] if cosine_first else halves, axis=-1)


class RelativeBias(nnx.Module):
    """T5's bidirectional score bias: exact for near steps, logarithmic up to `distance`."""

    def __init__(self, heads: int, buckets: int, distance: int, *, rngs: nnx.Rngs):
        self.distance = distance
        self.embedding = nnx.Param(0.5 * rngs.params.normal((buckets, heads)))

    def __call__(self, steps: int) -> jax.Array:
        table = self.embedding[...]
        side, exact = len(table) // 2, len(table) // 4
        offsets = np.arange(1 - steps, steps)
        far = np.log(np.maximum(abs(offsets), 1) / exact) / np.log(self.distance / exact) * (side - exact)
        far = np.minimum(exact + (far + 1e-6).astype(int), side - 1)
        buckets = jnp.asarray(side * (offsets > 0) + np.where(abs(offsets) < exact, abs(offsets), far))
        buckets_TS = buckets[jnp.arange(steps) - jnp.arange(steps)[:, None] + steps - 1]
        return jnp.einsum("tsn,nh->hts", jax.nn.one_hot(buckets_TS, len(table), dtype=table.dtype), table)
