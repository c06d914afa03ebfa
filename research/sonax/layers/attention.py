"""The one attention: softmax(q·k + bias)·v over the keys that a `View` lets each query see."""

import dataclasses
import functools

import jax
import jax.numpy as jnp

from sonax.layers.positions import Span

_MASKED = -1e30
# Past this many scores a head, a CPU is several times faster taking the heads one by one, in cache.
_SCORES_IN_CACHE = 512 * 512


@dataclasses.dataclass(frozen=True)
class View:
    """A query sees the keys of its own example; if causal, only those up to `window` - 1 steps back."""

    queries: Span
    keys: Span
    causal: bool = False
    window: int | None = None

    @functools.cached_property
    def mask_BTS(self) -> jax.Array:
        mask_BTS = self.queries.segments_BT[:, :, None] == self.keys.segments_BT[:, None, :]
        if self.causal:
            back_BTS = self.queries.positions_BT[:, :, None] - self.keys.positions_BT[:, None, :]
            mask_BTS &= back_BTS >= 0
            if self.window:
                mask_BTS &= back_BTS < self.window
        return mask_BTS


def attend(
    q_BHTd: jax.Array,
    k_BHSd: jax.Array,
    v_BHSd: jax.Array,
    view: View | None,
    bias_HTS: jax.Array | None = None,
) -> jax.Array:
    """Queries arrive scaled. Without a view all keys are seen; a query that sees none gives zero."""
    mask_BTS = view.mask_BTS if view else None
    batch, heads, steps, _ = q_BHTd.shape
    if jax.default_backend() != "cpu" or steps * k_BHSd.shape[2] < _SCORES_IN_CACHE:
        return _dense(q_BHTd, k_BHSd, v_BHSd, None if mask_BTS is None else mask_BTS[:, None], bias_HTS)

    def one_head(number: jax.Array) -> jax.Array:
        row, head = jnp.divmod(number, heads)
        mask = None if mask_BTS is None else mask_BTS[row]
        bias = None if bias_HTS is None else bias_HTS[head]
        return _dense(q_BHTd[row, head], k_BHSd[row, head], v_BHSd[row, head], mask, bias)

    return jax.lax.map(one_head, jnp.arange(batch * heads)).reshape(batch, heads, steps, -1)


def _dense(
    q: jax.Array, k: jax.Array, v: jax.Array, mask: jax.Array | None, bias: jax.Array | None
) -> jax.Array:
    scores = jnp.einsum("...td,...sd->...ts", q, k, preferred_element_type=jnp.float32)
    if bias is not None:
        scores += bias
    if mask is not None:
        scores = jnp.where(mask, scores, _MASKED)
    top = jax.lax.stop_gradient(scores).max(-1, keepdims=True)
    odds = jnp.exp(scores - top)
    mixed = jnp.einsum("...ts,...sd->...td", odds.astype(v.dtype), v)
    return (mixed * ((top > _MASKED) / odds.sum(-1, keepdims=True))).astype(v.dtype)
