"""Meshes of real topologies, on stand-ins that have what JAX reads of a device."""

import dataclasses
import itertools

import numpy as np
import pytest

from sonax import InputError, sharding
from sonax import config as recipes
from sonax.training.slices import Slice

V4, V5E, V5P, V6E = "TPU v4", "TPU v5 lite", "TPU v5", "TPU v6 lite"
# From Google's tables of slices.
TPUS = {
    "v4-8": (V4, (2, 2, 1)),
    "v4-128": (V4, (4, 4, 4)),
    "v4-512": (V4, (4, 8, 8)),
    "v5e-8": (V5E, (2, 4)),
    "v5e-64": (V5E, (8, 8)),
    "v5e-256": (V5E, (16, 16)),
    "v5p-128": (V5P, (4, 4, 4)),
    "v5p-256": (V5P, (4, 4, 8)),
    "v5p-384": (V5P, (4, 4, 12)),
    "v5p-512": (V5P, (4, 8, 8)),
    "v6e-16": (V6E, (4, 4)),
    "v6e-64": (V6E, (8, 8)),
    "v6e-256": (V6E, (16, 16)),
}


@dataclasses.dataclass(frozen=True)
class Device:
    id: int
    process_index: int
    slice_index: int
    device_kind: str = "NVIDIA H100 80GB HBM3"
    platform: str = "gpu"
    coords: tuple = ()
    core_on_chip: int = 0


def stand_ins(name):
    """A TPU host has a square of four chips, and hosts are numbered in no useful order."""
    count, _, name = name.rpartition("x")
    if name not in TPUS:
        return [Device(n, n // 8, n // 8) for n in range(int(name.split("-")[1]))]
    kind, torus = TPUS[name]
    chips = list(itertools.product(range(int(count or 1)), *map(range, (*torus, 1)[:3])))
    squares = sorted({(part, x // 2, y // 2, z) for part, x, y, z in chips})
    hosts = dict(zip(squares, np.random.default_rng(0).permutation(len(squares)).tolist(), strict=True))
    return [Device(n, hosts[s, x // 2, y // 2, z], s, kind, "tpu", (x, y, z)) for n, (s, x, y, z) in enumerate(chips)]


@pytest.mark.parametrize("recipe", ["voice-300m", "voice-1500m", "song"])
@pytest.mark.parametrize("name", [*TPUS, "2xv5p-128", "4xv6e-16", "h100-8", "h100-16", "h100-64"])
def test_each_host_feeds_the_rows_that_its_devices_hold(name, recipe):
    devices = stand_ins(name)
    mesh = sharding.arrange(sharding.MeshConfig(**recipes.read_recipe(recipe)["train"]["mesh"]), devices)
    assert sorted(device.id for device in mesh.flat) == list(range(Slice.named(name).size))
    assert all(len({device.slice_index for device in copy.flat}) == 1 for copy in mesh)  # of the weights
    assert mesh[0].size >= Slice.named(name).each / 3
    groups = mesh.reshape(-1, mesh.shape[-1])
    for host in {device.process_index for device in devices}:
        own, count = sharding.own_parts(mesh, host)
        held = [row for row, group in enumerate(groups) if host in [device.process_index for device in group]]
        assert np.arange(len(groups)).reshape(count, -1)[own].ravel().tolist() == held


@pytest.mark.parametrize("name", TPUS)
def test_a_slice_has_the_shape_that_google_gives_it(name):
    assert Slice.named(name).torus == TPUS[name][1]


def test_fsdp_may_span_nodes_but_tensor_may_not():
    mesh = sharding.arrange(sharding.MeshConfig(fsdp=8, tensor=4), stand_ins("h100-64"))
    nodes = np.vectorize(lambda device: device.slice_index)(mesh)
    assert nodes[..., 0].tolist() == [[0, 0, 1, 1, 2, 2, 3, 3], [4, 4, 5, 5, 6, 6, 7, 7]]
    assert (nodes == nodes[..., :1]).all() and sharding.own_parts(mesh, 5) == ([5], 8)
    with pytest.raises(InputError, match="tensor=16 must divide the number of devices in a slice or node, 8"):
        sharding.arrange(sharding.MeshConfig(tensor=16), stand_ins("h100-64"))
