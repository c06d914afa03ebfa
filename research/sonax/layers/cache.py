"""The one KV cache. Every array is batch-first, so a beam search can reorder it blindly."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sonax.layers.positions import Span

KeysAndValues = tuple[jax.Array, jax.Array]


class Cache(NamedTuple):
    """A ring of slots. Each remembers its example and position, so masks need no other bookkeeping."""

    layers: tuple[KeysAndValues, ...]
    slots: Span
    written_B: jax.Array

    def slots_after(self, span: Span) -> Span:
        """What the slots will hold once these steps are written."""
        return Span(*(write(old, new, self.written_B, axis=1) for old, new in zip(self.slots, span, strict=True)))


def write(ring: jax.Array, new: jax.Array, written_B: jax.Array, axis: int) -> jax.Array:
    """Puts `new` in the slots after the `written_B` first ones. All rows advance together."""
    new, start = new.astype(ring.dtype), written_B[0] % ring.shape[axis]
    if new.shape[axis] == 1:
        return jax.lax.dynamic_update_slice_in_dim(ring, new, start, axis)
    slots = (start + jnp.arange(new.shape[axis])) % ring.shape[axis]
    return ring.at[(*[slice(None)] * axis, slots)].set(new, unique_indices=True, mode="promise_in_bounds")
