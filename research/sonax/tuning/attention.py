"""The one attention, by whichever path suits the device and the shapes."""

import jax
import jax.numpy as jnp
import numpy as np

from sonax.layers.positions import Mask
from sonax.tuning import reference, target
from sonax.tuning.softmax import Partial
from sonax.tuning.tiles import attend_in_tiles

BLOCK = 64  # cache slots read at a time
# From this many scores a head on, a CPU is faster taking a few heads at a time: as many as stay in its cache.
_MANY_SCORES, _SCORES_IN_CACHE = 256 * 256, 512 * 512
_CAUSAL_BLOCKS = 4
_LONG_ROW = 1024  # steps; such a row mostly holds several examples
# Taking a block copies it, which pays only for a cache that is long, and so often mostly empty.
_SLOTS_READ_WHOLE = 4 * BLOCK


def attend(
    q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask | None, bias_HTS: jax.Array | None = None
) -> jax.Array:
    """softmax(q·k + bias)·v. Queries arrive scaled. Without a mask all keys are seen; seeing none gives 0."""
    steps, slots = q_BHTd.shape[2], k_BHSd.shape[2]
    if not target.on_cpu():
        from sonax.tuning import kernels

        if mask and bias_HTS is None and (kernel := kernels.choose(q_BHTd, v_BHSd, mask)):
            return kernel(q_BHTd, k_BHSd, v_BHSd, mask)
        return reference.attend(q_BHTd, k_BHSd, v_BHSd, mask, bias_HTS)
    if mask and not mask.causal and mask.keys is mask.queries and isinstance(mask.keys.segments_BT, np.ndarray):
        mask = None if (mask.keys.segments_BT == 1).all() else mask  # known, while tracing, to hide nothing
    if mask and is_decoding(mask) and slots > _SLOTS_READ_WHOLE:
        return _filled_blocks(q_BHTd, k_BHSd, v_BHSd, mask)
    if steps >= _LONG_ROW and mask and (mask.causal or mask.keys is not mask.queries) and bias_HTS is None:
        return attend_in_tiles(q_BHTd, k_BHSd, v_BHSd, mask.visible_BTS)
    if steps * slots >= _MANY_SCORES:
        return _few_heads_at_a_time(q_BHTd, k_BHSd, v_BHSd, mask, bias_HTS)
    visible_B1TS = mask.visible_BTS[:, None] if mask else None
    return Partial.of(q_BHTd, k_BHSd, v_BHSd, visible_B1TS, bias_HTS).result().astype(v_BHSd.dtype)


def is_decoding(mask: Mask) -> bool:
    """Whether one step reads a cache of several whole blocks."""
    steps, slots = mask.queries.segments_BT.shape[1], mask.keys.segments_BT.shape[1]
    return mask.filled is not None and steps == 1 and slots > BLOCK and slots % BLOCK == 0


def _few_heads_at_a_time(
    q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask | None, bias_HTS: jax.Array | None
) -> jax.Array:
    """Keeps no scores for the backward pass, which computes them again."""
    (batch, heads, steps, _), slots = q_BHTd.shape, k_BHSd.shape[2]
    group = max(n for n in range(1, heads + 1) if heads % n == 0 and (n == 1 or n * steps * slots <= _SCORES_IN_CACHE))
    visible_BTS = jnp.asarray(mask.visible_BTS) if mask else None

    def attend_group(given: tuple[jax.Array, ...]) -> jax.Array:
        number, q, k, v = given
        row, first = jnp.divmod(number * group, heads)
        visible = None if visible_BTS is None else visible_BTS[row]
        bias = None if bias_HTS is None else jax.lax.dynamic_slice_in_dim(bias_HTS, first, group)
        parts = []
        for queries, keys in _visible_blocks(mask, steps):
            block = jax.tree.map(lambda x, at=(..., queries, keys): x[at], (visible, bias))
            parts.append(Partial.of(q[:, queries], k[:, keys], v[:, keys], *block).result())
        return jnp.concatenate(parts, axis=1)

    grouped = [x.reshape(-1, group, *x.shape[2:]) for x in (q_BHTd, k_BHSd, v_BHSd)]
    mixed = jax.lax.map(jax.checkpoint(attend_group, prevent_cse=False), (jnp.arange(len(grouped[0])), *grouped))
    return mixed.reshape(batch, heads, steps, -1).astype(v_BHSd.dtype)


def _visible_blocks(mask: Mask | None, steps: int) -> list[tuple[slice, slice]]:
    """Runs of queries, each with the keys that it might see."""
    if not (mask and mask.causal and mask.keys is mask.queries):
        return [(slice(None), slice(None))]
    size, back = -(-steps // _CAUSAL_BLOCKS), mask.window or steps
    return [(slice(at, at + size), slice(max(at - back, 0), at + size)) for at in range(0, steps, size)]


def _filled_blocks(q_BH1d: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask) -> jax.Array:
    """Reads a cache only as far as it has been written."""
    assert mask.filled is not None
    visible_B1S1 = mask.visible_BTS[..., None]

    def add(number: jax.Array, so_far: Partial) -> Partial:
        k, v, visible = (
            jax.lax.dynamic_slice_in_dim(x, number * BLOCK, BLOCK, axis=2) for x in (k_BHSd, v_BHSd, visible_B1S1)
        )
        return so_far.merge(Partial.of(q_BH1d, k, v, visible.mT))

    blocks = -(-jnp.minimum(mask.filled, k_BHSd.shape[2]) // BLOCK)
    return jax.lax.fori_loop(0, blocks, add, Partial.of_nothing(q_BH1d.shape)).result().astype(v_BHSd.dtype)
