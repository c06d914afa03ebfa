"""Attention over some of the keys, in a form to which that over others can be added."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from sonax.tuning.reference import MASKED

_FEW = 64  # keys for each query


class Partial(NamedTuple):
    """A softmax over some of the keys, not yet divided by its total."""

    top: jax.Array
    total: jax.Array
    mixed: jax.Array

    @classmethod
    def of(
        cls, q: jax.Array, k: jax.Array, v: jax.Array, mask: jax.Array | None, bias: jax.Array | None = None
    ) -> "Partial":
        if 1 < q.shape[-2] <= k.shape[-2] // _FEW:  # A CPU repacks the right operand, so that should be the small one.
            scores = jnp.matmul(k, q.mT, preferred_element_type=jnp.float32).mT
        else:
            scores = jnp.einsum("...td,...sd->...ts", q, k, preferred_element_type=jnp.float32)
        if bias is not None:
            scores += bias
        if mask is not None:
            scores = jnp.where(mask, scores, MASKED)
        top = jax.lax.stop_gradient(scores).max(-1, keepdims=True)
        odds = jnp.exp(scores - top)
        mixed = jnp.einsum("...ts,...sd->...td", odds.astype(v.dtype), v, preferred_element_type=jnp.float32)
        return cls(top, odds.sum(-1, keepdims=True), mixed)

    @classmethod
    def of_nothing(cls, shape: tuple[int, ...]) -> "Partial":
        """For queries of this shape."""
        return cls(jnp.full((*shape[:-1], 1), MASKED), jnp.zeros((*shape[:-1], 1)), jnp.zeros(shape))

    def merge(self, other: "Partial") -> "Partial":
        top = jnp.maximum(self.top, other.top)
        mine, theirs = jnp.exp(self.top - top), jnp.exp(other.top - top)
        return Partial(top, mine * self.total + theirs * other.total, mine * self.mixed + theirs * other.mixed)

    def result(self) -> jax.Array:
        return self.mixed * ((self.top > MASKED) / self.total)
