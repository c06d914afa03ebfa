"""`jax.jit` for inference with a module. `nnx.jit` would walk the whole module at every call."""

import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import jax
from flax import nnx

from sonax.layers.attention import CrossAttention
from sonax.layers.convolution import Conv
from sonax.layers.waveform import Subsampler
from sonax.layers.weights import swap
from sonax.tuning import lanes, target, traces
from sonax.tuning.convolution import multiply_adds
from sonax.tuning.cross_attention import DecodingCrossAttention
from sonax.tuning.products import flatten_products
from sonax.tuning.subsampler import BlockedSubsampler

Function = Callable[..., Any]
Names = tuple[str, ...]
Numbers = tuple[int, ...]


def compiled(function: Function, *, static: Names = (), donate: Numbers = (), fft: bool = False) -> Function:
    """Jits `function(module, *args)`. It runs on a copy in evaluation mode, with the module's current weights.

    In a lane it runs on that lane's device. The function takes all that varies as arguments, and closes over nothing.
    """

    def run(module: nnx.Module, *args: Any, **kwargs: Any) -> Any:
        if (split := _SPLITS.get(module)) is None or split.stale:
            split = _SPLITS[module] = _Split(module)
        if function not in split.programs:
            split.programs[function] = program(function, split.graph, split.tree, static, donate, fft)
        return split.programs[function](split.arrays, *args, **kwargs)

    return functools.wraps(function)(run)


class _Split:
    """A module's structure, which holds until one of its layers has an attribute replaced."""

    def __init__(self, module: nnx.Module):
        self.graph, state = nnx.split(module)
        self.tree, self.programs = jax.tree.structure(state), dict[Function, Function]()
        self._slots = jax.tree.leaves(state, is_leaf=lambda leaf: isinstance(leaf, nnx.Variable))
        self._attributes = [vars(layer) for _, layer in nnx.iter_modules(module)]
        self._seen, self._copies = self._values(), dict[Any, tuple[list[jax.Array], list[jax.Array]]]()

    def _values(self) -> list[Any]:
        return [value for attributes in self._attributes for value in attributes.values()]

    @property
    def stale(self) -> bool:
        return len(now := self._values()) != len(self._seen) or any(map(operator.is_not, now, self._seen))

    @property
    def arrays(self) -> list[jax.Array]:
        arrays = [slot.get_raw_value() if isinstance(slot, nnx.Variable) else slot for slot in self._slots]
        if (device := lanes.own_device()) is None:
            return arrays
        if device not in self._copies or any(map(operator.is_not, arrays, self._copies[device][0])):
            # Through the host, so that they are not committed, and results may pass from one lane to another.
            self._copies[device] = arrays, jax.device_put(jax.device_get(arrays))
        return self._copies[device][1]


_SPLITS = weakref.WeakKeyDictionary[nnx.Module, _Split]()


@functools.lru_cache(64)
def program(function: Function, graph: Any, tree: Any, static: Names, donate: Numbers, fft: bool) -> Function:
    """Modules of the same structure share their compiled programs."""

    def call(arrays: list[jax.Array], *args: Any, **kwargs: Any) -> Any:
        return traces.reused(trace, (function.__code__, graph), arrays, *args, **kwargs)

    def trace(arrays: list[jax.Array], *args: Any, **kwargs: Any) -> Any:
        module = nnx.merge(graph, tree.unflatten(arrays))
        module.eval()
        flatten_products(module)
        return function(swap(module, _faster), *args, **kwargs)

    options = target.CPU_OPTIONS | (lanes.UNTHREADED_FFT if fft else {}) if jax.default_backend() == "cpu" else None
    return jax.jit(call, static_argnames=static, donate_argnums=donate, compiler_options=options)


def _faster(_: str, layer: nnx.Module) -> nnx.Module | None:
    if type(layer) is Subsampler and target.on_cpu():
        return BlockedSubsampler(layer)
    if type(layer) is Conv and layer.in_features == layer.stride == layer.kernel_dilation == 1 and target.on_cpu():
        layer.conv_general_dilated = multiply_adds
    return DecodingCrossAttention(layer) if type(layer) is CrossAttention and isinstance(layer.kv, nnx.Linear) else None
