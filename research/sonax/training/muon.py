"""Muon's direction: Nesterov momentum, made nearly orthogonal. On a mesh, each device takes whole matrices."""

import collections
import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.sharding import AbstractMesh, Mesh, PartitionSpec

from sonax import sharding
from sonax.layers.weights import Weights
from sonax.tuning.products import matmul, transposed

_MOMENTUM, _ITERATIONS = 0.95, 5
_RMS = 0.2  # of an update, which is about Adam's, so that the two share a learning rate


def scale_by_muon(mesh: Mesh | AbstractMesh, dtype: str) -> optax.GradientTransformation:
    """As Optax's, whose state it keeps. That iterates on each matrix where it lies, gathering it at every product."""

    def update(gradients: Weights, state: Any, _: Any = None) -> tuple[Weights, Any]:
        mu, count = optax.tree.update_moment(gradients, state.mu, _MOMENTUM, 1), state.count + 1
        ahead = optax.incremental_update(
            optax.tree.bias_correction(mu, _MOMENTUM, count + 1),
            optax.tree.bias_correction(gradients, _MOMENTUM, count),
            _MOMENTUM,
        )
        matrices, alike = {name: x for name, x in ahead.items() if hasattr(x, "ndim")}, collections.defaultdict(list)
        for name, where in sharding.place(matrices, mesh).items():
            alike[matrices[name].shape, where.spec].append(name)
        for (_, spec), names in alike.items():
            stack = jnp.stack([matrices[name].astype(dtype) for name in names])
            found = _on_own_matrices(stack, state.ns_coeffs.astype(dtype), spec, mesh)
            ahead |= dict(zip(names, jnp.unstack(found.astype(jnp.float32)), strict=True))
        return ahead, state._replace(count=count, mu=mu)

    return optax.GradientTransformation(optax.contrib.scale_by_muon().init, update)


def _on_own_matrices(stack: jax.Array, terms_3: jax.Array, spec: PartitionSpec, mesh: Mesh | AbstractMesh) -> jax.Array:
    """Each device trades its shard of every matrix for the whole of a few, and back again."""
    split = [(dimension, axis) for dimension, axis in enumerate(spec, start=1) if axis and mesh.shape[axis] > 1]
    if not split:
        return _orthogonal(stack, terms_3)

    def trade(shards: jax.Array, terms_3: jax.Array) -> jax.Array:
        spare = -len(shards) % math.prod(mesh.shape[axis] for _, axis in split)
        x = jnp.pad(shards, [(0, spare)] + [(0, 0)] * (shards.ndim - 1))
        for dimension, axis in split:
            x = jax.lax.all_to_all(x, axis, 0, dimension, tiled=True)
        x = _orthogonal(x, terms_3)
        for dimension, axis in reversed(split):
            x = jax.lax.all_to_all(x, axis, dimension, 0, tiled=True)
        return x[: len(shards)]

    specs = (PartitionSpec(None, *spec), PartitionSpec())
    return jax.shard_map(trade, mesh=mesh, in_specs=specs, out_specs=specs[0], check_vma=False)(stack, terms_3)


def _orthogonal(stack: jax.Array, terms_3: jax.Array) -> jax.Array:
    """Newton-Schulz iterations. A matrix's last axis is its outputs, and all the others are its inputs."""

    def iterate(_: int, x_NIO: jax.Array) -> jax.Array:
        gram_NII = matmul(x_NIO, transposed(x_NIO)).astype(stack.dtype)
        mixed_NIO = matmul(terms_3[1] * gram_NII + matmul(terms_3[2] * gram_NII, gram_NII), x_NIO)
        return (terms_3[0] * x_NIO + mixed_NIO).astype(stack.dtype)

    x_NIO = stack.reshape(len(stack), -1, stack.shape[-1])
    x_NIO = x_NIO.mT if (tall := x_NIO.shape[1] > x_NIO.shape[2]) else x_NIO
    norms_N11 = jnp.linalg.norm(x_NIO.astype(jnp.float32), axis=(1, 2), keepdims=True)
    x_NIO = jax.lax.fori_loop(0, _ITERATIONS, iterate, (x_NIO / (norms_N11 + 1e-8)).astype(stack.dtype))
    return (x_NIO.mT if tall else x_NIO).reshape(stack.shape) * (_RMS * x_NIO.shape[2] ** 0.5)
