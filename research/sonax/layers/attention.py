"""The one attention: softmax(q·k + bias)·v over the keys that a `View` lets each query see."""

import dataclasses
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from sonax.layers import target
from sonax.layers.positions import Span

Kernel = Literal["xla", "pallas"]
MASKED = -1e30
BLOCK = 64  # cache slots read at a time
# From this many scores a head on, a CPU is faster taking a few heads at a time: as many as stay in its cache.
_MANY_SCORES, _SCORES_IN_CACHE = 256 * 256, 512 * 512
_CAUSAL_BLOCKS = 4
# Taking a block copies it, which pays only for a cache that is long, and so often mostly empty.
_SLOTS_READ_WHOLE = 4 * BLOCK


@dataclasses.dataclass(frozen=True)
class View:
    """A query sees the keys of its own example; if causal, only those up to `window` - 1 steps back."""

    queries: Span
    keys: Span
    causal: bool = False
    window: int | None = None
    filled: jax.Array | None = None  # how many of the keys, a cache's slots, have been written
    kernel: Kernel = "xla"

    @property
    def mask_BTS(self) -> jax.Array:
        mask_BTS = self.queries.segments_BT[:, :, None] == self.keys.segments_BT[:, None, :]
        if self.causal:
            back_BTS = self.queries.positions_BT[:, :, None] - self.keys.positions_BT[:, None, :]
            mask_BTS &= back_BTS >= 0
            if self.window:
                mask_BTS &= back_BTS < self.window
        return mask_BTS


class Partial(NamedTuple):
    """A softmax over some of the keys, not yet divided by its total."""

    top: jax.Array
    total: jax.Array
    mixed: jax.Array

    @classmethod
    def of(
        cls, q: jax.Array, k: jax.Array, v: jax.Array, mask: jax.Array | None, bias: jax.Array | None = None
    ) -> "Partial":
        if 1 < q.shape[-2] <= k.shape[-2] // BLOCK:  # A CPU repacks the right operand, so that should be the small one.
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


def attend(
    q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, view: View | None, bias_HTS: jax.Array | None = None
) -> jax.Array:
    """Queries arrive scaled. Without a view all keys are seen; a query that sees none gives zero."""
    steps, slots = q_BHTd.shape[2], k_BHSd.shape[2]
    on_cpu, pallas = target.on_cpu(), view is not None and view.kernel == "pallas"
    if view and view.filled is not None and steps == 1 and slots > BLOCK and slots % BLOCK == 0:
        if pallas:
            from sonax.layers import kernels

            return kernels.decode(q_BHTd, k_BHSd, v_BHSd, view, otherwise=_filled_blocks)
        if on_cpu and slots > _SLOTS_READ_WHOLE:
            return _filled_blocks(q_BHTd, k_BHSd, v_BHSd, view)
    if view and pallas and view.keys is view.queries and view.window is None and bias_HTS is None:
        from sonax.layers import kernels

        return kernels.flash(q_BHTd, k_BHSd, v_BHSd, view, otherwise=_all_at_once)
    in_cache = on_cpu and steps * slots >= _MANY_SCORES
    return (_few_heads_at_a_time if in_cache else _all_at_once)(q_BHTd, k_BHSd, v_BHSd, view, bias_HTS)


def _all_at_once(
    q: jax.Array, k: jax.Array, v: jax.Array, view: View | None, bias: jax.Array | None = None
) -> jax.Array:
    return Partial.of(q, k, v, view.mask_BTS[:, None] if view else None, bias).result().astype(v.dtype)


def _few_heads_at_a_time(
    q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, view: View | None, bias_HTS: jax.Array | None
) -> jax.Array:
    """Keeps no scores for the backward pass, which computes them again."""
    (batch, heads, steps, _), slots = q_BHTd.shape, k_BHSd.shape[2]
    group = max(n for n in range(1, heads + 1) if heads % n == 0 and (n == 1 or n * steps * slots <= _SCORES_IN_CACHE))
    mask_BTS = jnp.asarray(view.mask_BTS) if view else None

    def attend_group(given: tuple[jax.Array, ...]) -> jax.Array:
        number, q, k, v = given
        row, first = jnp.divmod(number * group, heads)
        mask = None if mask_BTS is None else mask_BTS[row]
        bias = None if bias_HTS is None else jax.lax.dynamic_slice_in_dim(bias_HTS, first, group)
        parts = []
        for queries, keys in _visible_blocks(view, steps):
            block = jax.tree.map(lambda x, at=(..., queries, keys): x[at], (mask, bias))
            parts.append(Partial.of(q[:, queries], k[:, keys], v[:, keys], *block).result())
        return jnp.concatenate(parts, axis=1)

    grouped = [x.reshape(-1, group, *x.shape[2:]) for x in (q_BHTd, k_BHSd, v_BHSd)]
    mixed = jax.lax.map(jax.checkpoint(attend_group, prevent_cse=False), (jnp.arange(len(grouped[0])), *grouped))
    return mixed.reshape(batch, heads, steps, -1).astype(v_BHSd.dtype)


def _visible_blocks(view: View | None, steps: int) -> list[tuple[slice, slice]]:
    """Runs of queries, each with the keys that it might see."""
    if not (view and view.causal and view.keys is view.queries):
        return [(slice(None), slice(None))]
    size, back = -(-steps // _CAUSAL_BLOCKS), view.window or steps
    return [(slice(at, at + size), slice(max(at - back, 0), at + size)) for at in range(0, steps, size)]


def _filled_blocks(q_BH1d: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, view: View) -> jax.Array:
    """Reads a cache only as far as it has been written."""
    assert view.filled is not None
    mask_B1S1 = view.mask_BTS[..., None]

    def add(number: jax.Array, so_far: Partial) -> Partial:
        k, v, mask = (
            jax.lax.dynamic_slice_in_dim(x, number * BLOCK, BLOCK, axis=2) for x in (k_BHSd, v_BHSd, mask_B1S1)
        )
        return so_far.merge(Partial.of(q_BH1d, k, v, mask.mT))

    blocks = -(-jnp.minimum(view.filled, k_BHSd.shape[2]) // BLOCK)
    return jax.lax.fori_loop(0, blocks, add, Partial.of_nothing(q_BH1d.shape)).result().astype(v_BHSd.dtype)
