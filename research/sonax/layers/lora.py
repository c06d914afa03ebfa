"""Low-rank adapters on linear layers, through Flax's `LoRALinear`."""

from collections.abc import Collection, Mapping
from typing import Any

import jax
from flax import nnx

from sonax.layers.weights import Weights, swap


def attach[M: nnx.Module](module: M, layers: Collection[str], rank: int, *, rngs: nnx.Rngs) -> M:
    """Gives the named `nnx.Linear` layers an adapter each, which starts by adding nothing."""

    def adapted(name: str, layer: nnx.Linear) -> nnx.LoRALinear | None:
        if name not in layers:
            return None
        new = nnx.LoRALinear(layer.in_features, layer.out_features, use_bias=layer.use_bias, lora_rank=rank, rngs=rngs)
        new.kernel, new.bias, new.precision = layer.kernel, layer.bias, layer.precision
        return new

    return swap(module, adapted)


def kernel_of(layer: nnx.Linear) -> jax.Array:
    """The matrix that a layer multiplies by, its adapter included."""
    adapter = layer.lora if isinstance(layer, nnx.LoRALinear) else None
    return layer.kernel[...] if adapter is None else layer.kernel[...] + adapter.lora_a[...] @ adapter.lora_b[...]


def merged(weights: Mapping[str, Any], layers: Collection[str]) -> Weights:
    """The weights of the same model without the adapters of these layers."""
    plain = dict(weights)
    for name in layers:
        change = plain.pop(f"{name}.lora.lora_a") @ plain.pop(f"{name}.lora.lora_b")
        plain[f"{name}.kernel"] = plain[f"{name}.kernel"] + change
    return plain
