"""Masked attention on a CPU, a tile of scores at a time, as FlashAttention computes it.

Tiles in which no query sees a key are passed over, so a packed row costs about as much as its examples do alone.
Every product has its operands in the order that they are stored in, which a CPU's fast products need.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from sonax.tuning.reference import MASKED
from sonax.tuning.softmax import Partial

_SIZE = 128
Place = tuple[jax.Array, jax.Array]  # a row, and one of its tiles


def attend_in_tiles(q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, visible_BTS: jax.Array) -> jax.Array:
    """Below, q, k, v and y are (rows, tiles, heads, steps of a tile, width)."""
    batch, heads, steps, _ = q_BHTd.shape
    visible_BNTMS = _cut(_cut(jnp.asarray(visible_BTS), 2), 1)
    tiled = (_cut(x.astype(jnp.float32), 2).swapaxes(1, 2) for x in (q_BHTd, k_BHSd, v_BHSd))
    y_BNHTd = _attend(*tiled, visible_BNTMS.swapaxes(2, 3))
    return y_BNHTd.swapaxes(1, 2).reshape(batch, heads, -1, y_BNHTd.shape[-1])[:, :, :steps].astype(v_BHSd.dtype)


def _cut(x: jax.Array, axis: int) -> jax.Array:
    """Splits an axis into tiles, and pads the last."""
    size = min(_SIZE, x.shape[axis])
    x = jnp.pad(x, [(0, -length % size * (n == axis)) for n, length in enumerate(x.shape)])
    return x.reshape(*x.shape[:axis], -1, size, *x.shape[axis + 1 :])


def _over_tiles(visit: Callable[..., Any], visible_BNMTS: jax.Array, start: Any) -> Any:
    """`visit(sums, queries, keys, visible_TS)` for each tile in which a query sees a key."""
    shown_BNM = visible_BNMTS.any((3, 4))
    places_L3 = jnp.argwhere(shown_BNM, size=shown_BNM.size).astype(jnp.uint32)

    def step(number: jax.Array, sums: Any) -> Any:
        row, queries, keys = places_L3[number]
        return visit(sums, (row, queries), (row, keys), visible_BNMTS[row, queries, keys])

    return jax.lax.fori_loop(0, shown_BNM.sum(), step, start)


def _put(x: jax.Array, place: Place, tile: jax.Array) -> jax.Array:
    return jax.lax.dynamic_update_slice(x, tile[None, None], (*place, *[jnp.uint32(0)] * tile.ndim))


def _forward(q: jax.Array, k: jax.Array, v: jax.Array, visible: jax.Array) -> tuple[jax.Array, Any]:
    k_mT = k.mT

    def visit(sums: Partial, queries: Place, keys: Place, visible_TS: jax.Array) -> Partial:
        before = Partial(*(x[queries] for x in sums))
        scores = jnp.where(visible_TS, q[queries] @ k_mT[keys], MASKED)
        top = jnp.maximum(before.top, scores.max(-1, keepdims=True))
        odds = jnp.exp(scores - top)
        after = before.merge(Partial(top, odds.sum(-1, keepdims=True), odds @ v[keys]))
        return Partial(*(_put(x, queries, tile) for x, tile in zip(sums, after, strict=True)))

    sums = _over_tiles(visit, visible, Partial.of_nothing(q.shape))
    y = jnp.where(sums.top > MASKED, sums.mixed / sums.total, 0)
    return y, (q, k, v, visible, y, sums.top + jnp.log(sums.total))


def _backward(kept: Any, slope: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array, None]:
    """Computes each tile's scores again."""
    q, k, v, visible, y, log_total = kept
    mean, (q_mT, k_mT, v_mT, slope_mT) = (slope * y).sum(-1, keepdims=True), (x.mT for x in (q, k, v, slope))

    def visit(sums: Any, queries: Place, keys: Place, visible_TS: jax.Array) -> Any:
        shares = jnp.where(visible_TS, jnp.exp(q[queries] @ k_mT[keys] - log_total[queries]), 0)
        scores_slope = shares * (slope[queries] @ v_mT[keys] - mean[queries])
        found = scores_slope @ k[keys], q_mT[queries] @ scores_slope, slope_mT[queries] @ shares
        return [_put(x, at, x[at] + tile) for x, at, tile in zip(sums, (queries, keys, keys), found, strict=True)]

    q_slope, k_slope_mT, v_slope_mT = _over_tiles(visit, visible, [jnp.zeros_like(x) for x in (q, k_mT, v_mT)])
    return q_slope, k_slope_mT.mT, v_slope_mT.mT, None


_attend = jax.custom_vjp(lambda *operands: _forward(*operands)[0])
_attend.defvjp(_forward, _backward)
