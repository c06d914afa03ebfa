"""What a codec's convolutions see beyond the ends of their input."""

from typing import Protocol

import jax
import jax.numpy as jnp


class Edges(Protocol):
    def extend(self, x_BTC: jax.Array, context: int, stride: int) -> jax.Array:
        """Adds the `context` steps that a convolution of this stride consumes."""

    def extend_transposed(self, x_BTC: jax.Array) -> jax.Array:
        """Adds the steps that a transposed convolution of kernel 2 x stride overlaps with."""

    def trim_transposed(self, y_BTC: jax.Array, stride: int) -> jax.Array:
        """Cuts that convolution's output to `stride` times the input's length."""


class Tape:
    """Causal convolutions over one chunk of an endless tape of clips.

    Each convolution's left context is the tail of its input in the chunk before; `tails` holds them
    end to end, in the order of the calls. Frames that are not `live_F` are zeroed at every layer, so
    a few of them between two clips act exactly as the zero padding of the second.
    """

    def __init__(self, tails: jax.Array, live_F: jax.Array):
        self._old, self._live_F = tails, live_F
        self._new: list[jax.Array] = []

    @property
    def tails(self) -> jax.Array:
        return jnp.concatenate(self._new)

    def extend(self, x_BTC: jax.Array, context: int, stride: int) -> jax.Array:
        if not context:
            return x_BTC
        channels, start = x_BTC.shape[-1], sum(map(len, self._new))
        framed = x_BTC.reshape(len(self._live_F), -1, channels)
        x_BTC = jnp.where(self._live_F[:, None, None], framed, 0).reshape(x_BTC.shape)
        tail_BTC = self._old[start : start + context * channels].reshape(1, context, channels)
        wide_BTC = jax.lax.dynamic_update_slice(jnp.pad(x_BTC, ((0, 0), (context, 0), (0, 0))), tail_BTC, (0, 0, 0))
        self._new.append(wide_BTC[:, -context:].ravel())
        return wide_BTC

    def extend_transposed(self, x_BTC: jax.Array) -> jax.Array:
        return self.extend(x_BTC, 1, 1)

    def trim_transposed(self, y_BTC: jax.Array, stride: int) -> jax.Array:
        return y_BTC


class Mirror:
    """Reflects each row of a padded batch at its own end, so it equals that clip processed alone.

    `lengths_B` follows the rate of the layer that is running.
    """

    def __init__(self, lengths_B: jax.Array, causal: bool):
        self.lengths_B, self._causal = lengths_B, causal

    def extend(self, x_BTC: jax.Array, context: int, stride: int) -> jax.Array:
        if not context:
            return x_BTC
        right = 0 if self._causal else context // 2
        left = context - right

        def reflect(x_TC: jax.Array, length: jax.Array) -> jax.Array:
            # A clip no longer than its padding is first extended with zeros.
            extent = jnp.maximum(length, jnp.maximum(left, right + -length % stride) + 1)

            after = right + stride - 1
            wide_TC = jnp.pad(x_TC, ((left, after), (0, 0)))

            def take(steps: jax.Array) -> jax.Array:
                steps = abs(jnp.where(steps < extent, steps, 2 * extent - 2 - steps))
                # From the padded copy, so that what makes `x_TC` has one reader, and fuses into the padding.
                return jnp.where((steps < length)[:, None], wide_TC.at[left + steps].get(mode="clip"), 0)

            head_TC, tail_TC = take(jnp.arange(-left, 0)), take(length + jnp.arange(after))
            wide_TC = jax.lax.dynamic_update_slice(wide_TC, head_TC, (0, 0))
            return jax.lax.dynamic_update_slice(wide_TC, tail_TC, (left + length, 0))

        wide_BTC = jax.vmap(reflect)(x_BTC, self.lengths_B)
        self.lengths_B = -(-self.lengths_B // stride)
        return wide_BTC

    def extend_transposed(self, x_BTC: jax.Array) -> jax.Array:
        real_BT = jnp.arange(x_BTC.shape[1]) < self.lengths_B[:, None]
        return jnp.pad(jnp.where(real_BT[..., None], x_BTC, 0), ((0, 0), (1, 1), (0, 0)))

    def trim_transposed(self, y_BTC: jax.Array, stride: int) -> jax.Array:
        self.lengths_B *= stride
        left = 0 if self._causal else stride - stride // 2
        return y_BTC[:, left : left + y_BTC.shape[1] - stride]
