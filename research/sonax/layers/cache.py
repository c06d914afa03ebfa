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
    """Puts each row of `new` in the slots after that row's `written_B` first ones."""

    def write_row(ring: jax.Array, new: jax.Array, written: jax.Array) -> jax.Array:
        slots = (written + jnp.arange(new.shape[axis - 1])) % ring.shape[axis - 1]
        return ring.at[(*[slice(None)] * (axis - 1), slots)].set(new, unique_indices=True, mode="promise_in_bounds")

    return jax.vmap(write_row)(ring, new.astype(ring.dtype), written_B)
