"""A module's arrays as a flat dict by dotted name, which `jax.jit`, Optax, Orbax and safetensors take as it is."""

import hashlib
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx

from sonax.errors import InputError

Weights = dict[str, Any]

_SAMPLED = 4096  # values of each array that a fingerprint looks at


class Constant(nnx.Variable):
    """An array that is stored with a model, but that training never changes."""


def dotted(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))


def skeleton[M: nnx.Module](build: Callable[..., M], *args: Any, **kwargs: Any) -> M:
    """`build(*args, rngs=..., **kwargs)` with shapes in place of arrays, which costs no memory at any size."""

    def traced() -> M:
        rngs: Any = nnx.Rngs(0)
        rngs.params = _QuickStream(1, tag="params")
        return build(*args, rngs=rngs, **kwargs)

    return nnx.eval_shape(traced)


class _QuickStream(nnx.RngStream):
    """Gives one key over and over. Tracing new ones would be most of the time that a skeleton takes."""

    def __call__(self) -> jax.Array:
        return self.key.get_value()


def weights_of(module: nnx.Module, which: nnx.filterlib.Filter = ...) -> Weights:
    """Parameters, statistics and constants, but not the state of random streams."""
    state = nnx.state(module, nnx.All(which, nnx.Not(nnx.RngState)))
    return {dotted(path): jax.tree.leaves(slot)[0] for path, slot in nnx.to_flat_state(state)}


def parameter_count(module: nnx.Module) -> int:
    return sum(value.size for value in weights_of(module).values())


def fingerprint(weights: Mapping[str, Any]) -> str:
    """Some of every weight is enough to tell two models apart."""
    digest = hashlib.sha256()
    for name in sorted(weights):
        values = np.asarray(weights[name]).ravel()
        digest.update(values[:: len(values) // _SAMPLED + 1].tobytes())
    return digest.hexdigest()[:16]


def check_fit(
    shapes: Weights,
    weights: Mapping[str, Any],
    problem: str = "the weights do not fit the model",
    *,
    whole: bool = False,
) -> None:
    if unused := sorted(weights.keys() - shapes.keys()):
        raise InputError(f"{problem}: it would drop {len(unused)} arrays: {', '.join(unused[:20])}")
    if whole and (missing := sorted(shapes.keys() - weights.keys())):
        raise InputError(f"{problem}: {len(missing)} arrays are missing: {', '.join(missing[:20])}")
    for name, value in weights.items():
        if value.shape != shapes[name].shape:
            raise InputError(f"{problem}: {name} has shape {value.shape}, not {shapes[name].shape}")


def assemble[M: nnx.Module](module: M, weights: Mapping[str, Any], key: jax.Array | None = None) -> M:
    """A copy of `module`, or of its skeleton, that holds exactly `weights`. Its random streams start from `key`."""
    check_fit(weights_of(module), weights, whole=True)

    def fill(path: tuple[Any, ...], slot: Any) -> Any:
        value = weights.get(dotted(path))
        if isinstance(slot, nnx.RngCount):
            value = jax.device_put(np.zeros(slot.shape, np.uint32))
        elif isinstance(slot, nnx.RngKey):
            number: Any = np.uint32(zlib.crc32(dotted(path).encode()))
            value = jax.random.wrap_key_data(number.repeat(2)) if key is None else jax.random.fold_in(key, number)
            value = jax.random.split(value, slot.shape) if slot.shape else value
        return slot.replace(value) if isinstance(slot, nnx.Variable) else value

    graph, state = nnx.split(module)
    return nnx.merge(graph, nnx.map_state(fill, state))


def swap[M: nnx.Module](module: M, replace: Callable[[str, Any], Any]) -> M:
    """Puts `replace(name, layer)` in the place of each layer below `module`, where that is not None."""
    for path, parent in list(nnx.iter_modules(module)):
        for name, child in list(vars(parent).items()):
            if isinstance(child, nnx.Module) and (new := replace(dotted((*path, name)), child)) is not None:
                setattr(parent, name, new)
    return module
