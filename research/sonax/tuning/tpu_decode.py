"""A Pallas kernel for one step of decoding, which reads only the filled part of a cache. A CPU interprets it."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from sonax.layers.positions import Mask
from sonax.tuning import target
from sonax.tuning.attention import BLOCK
from sonax.tuning.softmax import Partial


def attend(q_BH1d: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask) -> jax.Array:
    """Each row takes its blocks in turn, all heads at once. Past the filled ones, nothing new is fetched."""
    batch, heads, slots, width = k_BHSd.shape

    def kernel(
        blocks_1: jax.Ref,
        q_H1d: jax.Ref,
        k_HSd: jax.Ref,
        v_HSd: jax.Ref,
        mask_1S: jax.Ref,
        out_H1d: jax.Ref,
        *sums: jax.Ref,
    ) -> None:
        def keep(partial: Partial) -> None:
            for kept, value in zip(sums, partial, strict=True):
                kept[...] = value

        @pl.when(pl.program_id(1) == 0)
        def clear() -> None:
            keep(Partial.of_nothing(q_H1d.shape))

        @pl.when(pl.program_id(1) < blocks_1[0])
        def add() -> None:
            block = Partial.of(q_H1d[...], k_HSd[...], v_HSd[...], mask_1S[...] > 0)
            keep(merged := Partial(*(kept[...] for kept in sums)).merge(block))
            out_H1d[...] = merged.result().astype(out_H1d.dtype)

    of_row = pl.BlockSpec((None, heads, 1, width), lambda row, block, _: (row, 0, 0, 0))
    of_block = pl.BlockSpec(
        (None, heads, BLOCK, width), lambda row, block, n: (row, 0, jnp.minimum(block, n[0] - 1), 0)
    )
    of_mask = pl.BlockSpec((None, None, 1, BLOCK), lambda row, block, _: (row, block, 0, 0))
    grid = pltpu.PrefetchScalarGridSpec(
        num_scalar_prefetch=1,
        grid=(batch, slots // BLOCK),
        in_specs=[of_row, of_block, of_block, of_mask],
        out_specs=of_row,
        scratch_shapes=[pltpu.VMEM((heads, 1, size), jnp.float32) for size in (1, 1, width)],
    )
    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(q_BH1d.shape, v_BHSd.dtype),
        grid_spec=grid,
        compiler_params=pltpu.CompilerParams(dimension_semantics=("parallel", "arbitrary")),
        interpret=target.on_cpu() and pltpu.InterpretParams(),
    )
    masks_BN1S = mask.visible_BTS.astype(jnp.int32).reshape(batch, -1, 1, BLOCK)
    blocks_1 = -(-jnp.minimum(slots if mask.filled is None else mask.filled, slots)[None] // BLOCK)
    return call(blocks_1, q_BH1d.astype(k_BHSd.dtype), k_BHSd, v_BHSd, masks_BN1S)
