"""Pallas kernels for one step of decoding, which read only the filled part of a cache. A CPU interprets them."""

import math

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas import triton

from sonax.layers.positions import Mask
from sonax.tuning import target
from sonax.tuning.attention import BLOCK, Partial
from sonax.tuning.reference import MASKED


def _filled_blocks(filled: jax.Array | None, slots: int, size: int = BLOCK) -> jax.Array:
    return -(-jnp.minimum(slots if filled is None else filled, slots)[None] // size)


def on_tpu(q_BH1d: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask) -> jax.Array:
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
    return call(_filled_blocks(mask.filled, slots), q_BH1d.astype(k_BHSd.dtype), k_BHSd, v_BHSd, masks_BN1S)


def on_gpu(q_BH1d: jax.Array, k_BHSd: jax.Array, v_BHSd: jax.Array, mask: Mask) -> jax.Array:
    """One program for each head of each row. The head width must be a power of two."""
    batch, heads, slots, width = k_BHSd.shape
    size = math.gcd(slots, BLOCK)

    def kernel(
        blocks_1: jax.Ref, q_1d: jax.Ref, k_Sd: jax.Ref, v_Sd: jax.Ref, mask_S: jax.Ref, out_1d: jax.Ref
    ) -> None:
        def add(number: jax.Array, so_far: Partial) -> Partial:
            block = pl.ds(number * size, size)
            scores_S = jnp.where(mask_S[block] > 0, (k_Sd[block, :].astype(jnp.float32) * q_1d[...]).sum(1), MASKED)
            odds_S = jnp.exp(scores_S - scores_S.max())
            return so_far.merge(Partial(scores_S.max(), odds_S.sum(), (odds_S[:, None] * v_Sd[block, :]).sum(0)))

        nothing = Partial(jnp.float32(MASKED), jnp.float32(0), jnp.zeros(width))
        out_1d[...] = jax.lax.fori_loop(0, blocks_1[0], add, nothing).result()[None].astype(out_1d.dtype)

    def of_head(steps: int) -> pl.BlockSpec:
        return pl.BlockSpec((None, None, steps, width), lambda row, head: (row, head, 0, 0))

    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(q_BH1d.shape, v_BHSd.dtype),
        grid=(batch, heads),
        in_specs=[
            pl.no_block_spec,
            of_head(1),
            of_head(slots),
            of_head(slots),
            pl.BlockSpec((None, slots), lambda row, _: (row, 0)),
        ],
        out_specs=of_head(1),
        compiler_params=triton.CompilerParams(),
        interpret=target.on_cpu(),
    )(_filled_blocks(mask.filled, slots, size), q_BH1d, k_BHSd, v_BHSd, mask.visible_BTS[:, 0].astype(jnp.int32))
