"""Name maps for the layers that imported models share. A map may name weights that a model lacks."""

import functools
from collections.abc import Callable, Collection

import numpy as np

from sonax.layers.config import StackConfig
from sonax.layers.seanet import Lstm, Residual, Seanet, Step, Upsample
from sonax.pretrained.loader import Names, Source


def linear(ours: str, theirs: str) -> Names:
    """Also serves kernel-1 convolutions."""
    kernel = Source((f"{theirs}.weight",), _matrix, _transposed)
    return {f"{ours}.kernel": kernel, f"{ours}.bias": Source((f"{theirs}.bias",))}


def conv(ours: str, theirs: str) -> Names:
    return linear(ours, theirs) | {f"{ours}.kernel": Source((f"{theirs}.weight",), np.transpose, _transposed)}


def norm(ours: str, theirs: str) -> Names:
    return {f"{ours}.scale": Source((f"{theirs}.weight",)), f"{ours}.bias": Source((f"{theirs}.bias",))}


def _matrix(weight: np.ndarray) -> np.ndarray:
    return weight.reshape(len(weight), -1).T


def _transposed(kernel: np.ndarray) -> list[np.ndarray]:
    return [kernel.T]


def fused(ours: str, theirs: list[str], heads: int, key_bias: bool = True, group: int = 1) -> Names:
    """Joins projections that end in (key, value), head by head. A missing key bias is zero.

    One that training has changed may be dropped again, since it shifts all of a query's scores alike. The first
    projection may have a `group` of heads for each head of the others.
    """

    def join(*parts: np.ndarray) -> np.ndarray:
        joined = np.concatenate([part.reshape(heads, len(part) // heads, -1) for part in parts], axis=1)
        return joined.reshape(-1, joined.shape[-1]).T

    def join_biases(*parts: np.ndarray) -> np.ndarray:
        return join(*(parts if key_bias else (*parts[:-1], 0 * parts[-1], parts[-1])))[0]

    def split(kernel: np.ndarray) -> list[np.ndarray]:
        by_head = kernel.T.reshape(heads, group + len(theirs) - 1, -1, len(kernel))
        return [part.reshape(-1, len(kernel)) for part in np.split(by_head, range(group, by_head.shape[1]), axis=1)]

    def split_biases(bias: np.ndarray) -> list[np.ndarray]:
        return [part[:, 0] for name, part in zip(theirs, split(bias[None]), strict=True) if name in biased]

    biased = theirs if key_bias else [*theirs[:-2], theirs[-1]]
    return {
        f"{ours}.kernel": Source(tuple(f"{name}.weight" for name in theirs), join, split),
        f"{ours}.bias": Source(tuple(f"{name}.bias" for name in biased), join_biases, split_biases),
    }


def fairseq_stack(ours: str, theirs: str, config: StackConfig, key_bias: bool = True) -> Names:
    """The layer names that Whisper, Speech2Text and MusicGen inherit from fairseq."""
    names = norm(f"{ours}.norm", f"{theirs}.layer_norm")
    for number in range(config.layers):
        here, there = f"{ours}.layers.{number}", f"{theirs}.layers.{number}"
        names |= (
            norm(f"{here}.attention.norm", f"{there}.self_attn_layer_norm")
            | fused(f"{here}.attention.qkv", [f"{there}.self_attn.{p}_proj" for p in "qkv"], config.heads, key_bias)
            | linear(f"{here}.attention.out", f"{there}.self_attn.out_proj")
            | norm(f"{here}.cross.norm", f"{there}.encoder_attn_layer_norm")
            | linear(f"{here}.cross.q", f"{there}.encoder_attn.q_proj")
            | fused(f"{here}.cross.kv", [f"{there}.encoder_attn.{p}_proj" for p in "kv"], config.heads, key_bias)
            | linear(f"{here}.cross.out", f"{there}.encoder_attn.out_proj")
            | norm(f"{here}.mlp.norm", f"{there}.final_layer_norm")
            | linear(f"{here}.mlp.up", f"{there}.fc1")
            | linear(f"{here}.mlp.down", f"{there}.fc2")
        )
    return names


def llama_stack(ours: str, theirs: str, config: StackConfig) -> Names:
    names, group = norm(f"{ours}.norm", f"{theirs}.norm"), config.heads // config.groups
    for number in range(config.layers):
        here, there = f"{ours}.layers.{number}", f"{theirs}.layers.{number}"
        names |= (
            norm(f"{here}.attention.norm", f"{there}.input_layernorm")
            | fused(f"{here}.attention.qkv", [f"{there}.self_attn.{p}_proj" for p in "qkv"], config.groups, group=group)
            | linear(f"{here}.attention.out", f"{there}.self_attn.o_proj")
            | norm(f"{here}.mlp.norm", f"{there}.post_attention_layernorm")
        )
        for part in "gate", "up", "down":
            names |= linear(f"{here}.mlp.{part}", f"{there}.mlp.{part}_proj")
    return names


def seanet(ours: str, theirs: str, skeleton: Seanet, present: Collection[str]) -> Names:
    """Their list of layers also counts the ELUs. Weight normalisation is folded in."""

    def folded(here: str, there: str, convert: Callable[[np.ndarray], np.ndarray]) -> Names:
        names = linear(here, f"{there}.conv")
        for gain, direction in (("_g", "_v"), (".original0", ".original1")):
            stem = f"{there}.conv.weight" if gain == "_g" else f"{there}.conv.parametrizations.weight"
            if stem + gain in present:
                source = Source((stem + gain, stem + direction), lambda g, v: convert(_fold(g, v)))
                return names | {f"{here}.kernel": source}
        return names | {f"{here}.kernel": Source((f"{there}.conv.weight",), convert)}

    names: Names = {}
    index = 0
    for number, layer in enumerate(skeleton.layers):
        index += isinstance(layer, Upsample) or (isinstance(layer, Step) and layer.activate)
        here, there = f"{ours}.layers.{number}", f"{theirs}.layers.{index}"
        if isinstance(layer, Step):
            names |= folded(f"{here}.conv", there, np.transpose)
        elif isinstance(layer, Upsample):
            names |= folded(f"{here}.conv", there, _two_taps)
            repeat = functools.partial(np.tile, reps=layer.stride)
            names[f"{here}.conv.bias"] = Source((f"{there}.conv.bias",), repeat)
        elif isinstance(layer, Residual):
            names |= folded(f"{here}.first.conv", f"{there}.block.1", np.transpose)
            names |= folded(f"{here}.second", f"{there}.block.3", _matrix)
            names |= folded(f"{here}.shortcut", f"{there}.shortcut", _matrix)
        elif isinstance(layer, Lstm):
            for i in range(len(layer.inputs)):
                biases = (f"{there}.lstm.bias_ih_l{i}", f"{there}.lstm.bias_hh_l{i}")
                names[f"{here}.inputs.{i}.kernel"] = Source((f"{there}.lstm.weight_ih_l{i}",), np.transpose)
                names[f"{here}.inputs.{i}.bias"] = Source(biases, np.add)
                names[f"{here}.recurrent.{i}"] = Source((f"{there}.lstm.weight_hh_l{i}",), np.transpose)
        index += 1
    return names


def _fold(gain: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return gain * direction / np.linalg.norm(direction, axis=(1, 2), keepdims=True)


def _two_taps(weight: np.ndarray) -> np.ndarray:
    """(in, out, 2 x stride) to (2, in, stride x out). The previous step gives the kernel's later half."""
    inputs, outputs, _ = weight.shape
    return weight.reshape(inputs, outputs, 2, -1).transpose(2, 0, 3, 1)[::-1].reshape(2, inputs, -1)
