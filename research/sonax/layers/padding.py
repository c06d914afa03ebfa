"""What a codec's convolutions see beyond the ends of their input."""

from typing import Protocol

import jax
import jax.numpy as jnp


class Padding(Protocol):
    def extend(self, x_BTC: jax.Array, context: int, stride: int) -> jax.Array:
        """Adds the `context` steps that a convolution of this stride consumes."""

    def extend_transposed(self, x_BTC: jax.Array) -> jax.Array:
        """Adds the steps that a transposed convolution of kernel 2 x stride overlaps with."""

    def trim_transposed(self, y_BTC: jax.Array, stride: int) -> jax.Array:
        """Cuts that convolution's output to `stride` times the input's length."""


class CausalPadding:
    """Causal convolutions over one chunk of a stream.

    Each convolution's left context is the end of its input in the chunk before; `history_BN` holds them side by side,
    in the order of the calls. Frames that are not `real_BF` are zeroed at every layer, so a few of them between two
    packed clips act exactly as the zero padding of the second.
    """

    def __init__(self, history_BN: jax.Array, real_BF: jax.Array):
        self._history_BN, self.real_BF = history_BN, real_BF
        self.kept: list[jax.Array] = []

    @property
    def next_history_BN(self) -> jax.Array:
        return jnp.concatenate(self.kept, axis=1)

    def history(self, size: int) -> jax.Array:
        """The next `size` values of the history. The caller adds their successors to `kept`."""
        start = sum(part.shape[1] for part in self.kept)
        return self._history_BN[:, start : start + size]

    def extend(self, x_BTC: jax.Array, context: int, stride: int) -> jax.Array:
        if not context:
            return x_BTC
        batch, _, channels = x_BTC.shape
        x_BFSC = x_BTC.reshape(*self.real_BF.shape, -1, channels)
        x_BTC = jnp.where(self.real_BF[..., None, None], x_BFSC, 0).reshape(x_BTC.shape)
        before_BTC = self.history(context * channels).reshape(batch, context, channels)
        wide_BTC = jax.lax.dynamic_update_slice(jnp.pad(x_BTC, ((0, 0), (context, 0), (0, 0))), before_BTC, (0, 0, 0))
        self.kept.append(wide_BTC[:, -context:].reshape(batch, -1))
        return wide_BTC

    def extend_transposed(self, x_BTC: jax.Array) -> jax.Array:
        return self.extend(x_BTC, 1, 1)

    def trim_transposed(self, y_BTC: jax.Array, stride: int) -> jax.Array:
        return y_BTC


class ReflectPadding:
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
