"""Chooses an accelerator's attention kernel, and fits JAX's own to packed rows. A CPU imitates them, for tests."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec

from sonax import sharding
from sonax.layers.positions import Mask
from sonax.tuning import target, tpu_decode
from sonax.tuning.attention import is_decoding

Kernel = Callable[[jax.Array, jax.Array, jax.Array, Mask], jax.Array]
_TILE = 128
_LEAST_STEPS = 64
_WIDTHS = {"cuda": range(8, 129, 8), "tpu": (64, 128, 256)}  # of a head


def choose(q_BHTd: jax.Array, v_BHSd: jax.Array, mask: Mask) -> Kernel | None:
    """None where no kernel serves. The decode kernel for TPUs has never met their compiler, so it must be asked for."""
    (batch, _, steps, width), platform, mesh = q_BHTd.shape, target.platform(), sharding.current_mesh()
    if mask.kernel == "xla" or width not in _WIDTHS.get(platform, ()):
        return None
    if platform == "tpu" and mask.kernel == "pallas" and is_decoding(mask) and not mesh:
        return tpu_decode.attend
    if mask.filled is not None or steps < _LEAST_STEPS or (mesh and batch % sharding.row_shards(mesh)):
        return None
    if platform == "tpu":
        return splash if mask.keys is mask.queries or not mask.causal else None
    return flash if mask.keys is mask.queries and v_BHSd.dtype == jnp.bfloat16 else None


def flash(q_BHTd: jax.Array, k_BHTd: jax.Array, v_BHTd: jax.Array, mask: Mask) -> jax.Array:
    """Self-attention on a GPU, by cuDNN. It takes no segments, so those become a mask that all heads share."""

    def kernel(q: jax.Array, k: jax.Array, v: jax.Array, segments_BT: jax.Array, _: jax.Array) -> jax.Array:
        return jax.nn.dot_product_attention(
            q.swapaxes(1, 2),
            k.swapaxes(1, 2),
            v.swapaxes(1, 2),
            mask=segments_BT[:, None, :, None] == segments_BT[:, None, None],
            scale=1.0,
            is_causal=mask.causal,
            local_window_size=(mask.window - 1, 0) if mask.causal and mask.window else None,
            implementation="xla" if target.on_cpu() else "cudnn",
        ).swapaxes(1, 2)

    return _in_tiles(kernel, q_BHTd, k_BHTd, v_BHTd, mask)


def splash(q_BHTd: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask) -> jax.Array:
    """Self-attention, with or without a window, or cross-attention on a TPU."""
    from jax.experimental.pallas.ops.tpu import splash_attention as tpu

    def kernel(q: jax.Array, k: jax.Array, v: jax.Array, segments_BT: jax.Array, segments_BS: jax.Array) -> jax.Array:
        shape = (q.shape[2], k.shape[2])
        rows, keys = (max(size for size in (_TILE, 2 * _TILE, 4 * _TILE) if n % size == 0) for n in shape)
        back = mask.window - 1 if mask.window else None
        seen = tpu.LocalMask(shape, (back, 0), 0) if mask.causal else tpu.FullMask(shape)
        blocks = tpu.BlockSizes(rows, keys, keys, rows, keys, keys, rows, keys)
        of_row = tpu.make_splash_mha_single_device(
            tpu.MultiHeadMask([seen] * q.shape[1]), block_sizes=blocks, interpret=target.on_cpu()
        )
        return jax.vmap(of_row)(q, k, v, tpu.SegmentIds(segments_BT, segments_BS))

    y_BHTd = _in_tiles(kernel, q_BHTd, k_BHSd, v_BHSd, mask)
    return y_BHTd if mask.keys is mask.queries else jnp.where(mask.visible_BTS.any(-1)[:, None, :, None], y_BHTd, 0)


def _in_tiles(kernel: Callable[..., jax.Array], q: jax.Array, k: jax.Array, v: jax.Array, mask: Mask) -> jax.Array:
    """Pads rows to whole tiles, and gives each device its own rows and heads, since XLA cannot split a kernel."""
    if mesh := sharding.current_mesh():
        heads = PartitionSpec(*sharding.ROWS, None if q.shape[1] % mesh.shape["tensor"] else "tensor")
        specs = (heads, heads, heads, sharding.ROWS, sharding.ROWS)
        kernel = jax.shard_map(kernel, in_specs=specs, out_specs=heads, check_vma=False)
    wide = (jnp.pad(x.astype(v.dtype), ((0, 0), (0, 0), (0, -x.shape[2] % _TILE), (0, 0))) for x in (q, k, v))
    segments = (jnp.asarray(span.segments_BT, jnp.int32) for span in (mask.queries, mask.keys))
    wide_segments = (jnp.pad(x, ((0, 0), (0, -x.shape[1] % _TILE)), constant_values=-1) for x in segments)
    return kernel(*wide, *wide_segments)[:, :, : q.shape[2]]
