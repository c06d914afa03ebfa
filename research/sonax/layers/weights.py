"""Modules are built as skeletons; their weights live beside them in a flat dict.

A skeleton holds shapes only, so building one costs nothing at any size, and no random value can
survive an import. The same dict feeds `jax.jit`, Optax, Orbax and safetensors.
"""

import functools
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx

from sonax import runtime

Weights = dict[str, Any]
M = TypeVar("M", bound=nnx.Module)


def weight(*shape: int, std: float = 0.0, mean: float = 0.0) -> nnx.Param:
    """Declares a float32 parameter that starts at N(mean, std²)."""
    return nnx.Param(jax.ShapeDtypeStruct(shape, jnp.float32), start=(mean, std))


def _name(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))


def _slots(skeleton: nnx.Module) -> dict[str, Any]:
    return {_name(path): slot for path, slot in nnx.to_flat_state(nnx.state(skeleton))}


def shapes(skeleton: nnx.Module) -> dict[str, jax.ShapeDtypeStruct]:
    return {name: slot.get_value() for name, slot in _slots(skeleton).items()}


def parameter_count(skeleton: nnx.Module) -> int:
    return sum(slot.size for slot in shapes(skeleton).values())


def assemble(skeleton: M, weights: Mapping[str, Any]) -> M:
    """Returns a callable copy of `skeleton` that holds `weights`."""
    graph, state = nnx.split(skeleton)
    return nnx.merge(graph, nnx.map_state(lambda path, slot: slot.replace(weights[_name(path)]), state))


def initialise(
    skeleton: nnx.Module,
    seed: int,
    given: Mapping[str, Any] | None = None,
    shardings: Mapping[str, jax.sharding.Sharding] | None = None,
) -> Weights:
    """Draws each weight that is not `given`, directly in its sharding. Values do not depend on the mesh."""
    weights = {}
    for name, slot in _slots(skeleton).items():
        sharding = shardings[name] if shardings else None
        if given and name in given:
            weights[name] = jax.device_put(given[name].astype(jnp.float32), sharding)
        else:
            draw = _drawer(slot.get_value().shape, sharding)
            weights[name] = draw(seed, zlib.crc32(name.encode()) >> 1, *slot.start)
    return weights


@functools.cache
def _drawer(shape: tuple[int, ...], sharding: jax.sharding.Sharding | None) -> Callable[..., jax.Array]:
    def draw(seed: int, number: int, mean: float, std: float) -> jax.Array:
        return mean + std * jax.random.normal(jax.random.fold_in(jax.random.key(seed), number), shape)

    return jax.jit(draw, out_shardings=sharding)


def compiled(
    function: Callable[..., Any],
    skeleton: nnx.Module,
    weights: Weights,
    *,
    static: tuple[str, ...] = (),
    donate: tuple[int, ...] = (),
) -> Callable[..., Any]:
    """Jits `function(model, *args)` and binds the model. `donate` numbers `args`; `static` names keywords."""
    runtime.use_compile_cache()

    def call(weights: Weights, *args: Any, **kwargs: Any) -> Any:
        return function(assemble(skeleton, weights), *args, **kwargs)

    # XLA leaves half of an AVX-512 register idle unless it is told otherwise.
    options = {"xla_cpu_prefer_vector_width": 512} if jax.default_backend() == "cpu" else None
    donated = [number + 1 for number in donate]
    jitted = jax.jit(call, static_argnames=static, donate_argnums=donated, compiler_options=options)
    return functools.partial(jitted, weights)
