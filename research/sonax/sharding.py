"""The one mesh, and where weights, batches and activations lie on it."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from typing import Any, Literal

import jax
import numpy as np
from jax.experimental import mesh_utils, multihost_utils
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from sonax.errors import InputError

AXES = ("data", "fsdp", "tensor")
ROWS = PartitionSpec(("data", "fsdp"))

# The mesh axes of each weight's last dimensions. The first match wins.
TABLE = (
    ("*.out.kernel", ("tensor", "fsdp")),
    ("*.down.kernel", ("tensor", "fsdp")),
    ("*.kernel", ("fsdp", "tensor")),
    ("*.embedding", ("tensor", "fsdp")),
    ("*", ()),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class MeshConfig:
    """How many devices share one copy of the weights, each way. The rest is data parallelism.

    With `fsdp="auto"` there is one copy in each TPU slice or GPU node, so only gradients cross the slower network.
    """

    fsdp: int | Literal["auto"] = 1
    tensor: int = 1

    def sizes(self, devices: int, slices: int = 1) -> tuple[int, int, int]:
        if self.tensor < 1 or devices // slices % self.tensor:
            raise InputError(
                f"train.mesh.tensor={self.tensor} must divide the number of devices in a slice or node, "
                f"{devices // slices}"
            )
        # Widths are multiples of powers of two, and of little else.
        fsdp = math.gcd(devices // slices // self.tensor, 2**20) if self.fsdp == "auto" else self.fsdp
        if fsdp < 1 or devices % (fsdp * self.tensor):
            raise InputError(
                f"train.mesh.fsdp={fsdp} x train.mesh.tensor={self.tensor} must divide the number of devices, {devices}"
            )
        return devices // (fsdp * self.tensor), fsdp, self.tensor


def make_mesh(config: MeshConfig, devices: Sequence[Any] | None = None) -> Mesh:
    return mesh_of(arrange(config, devices or jax.devices()))


def mesh_of(devices: np.ndarray) -> Mesh:
    return Mesh(devices, AXES, (AxisType.Auto,) * 3)


def arrange(config: MeshConfig, devices: Sequence[Any]) -> np.ndarray:
    """The devices along `AXES`. Slices are spread over `data` first, then over `fsdp`, and never over `tensor`."""
    slices = len({getattr(device, "slice_index", 0) for device in devices})
    sizes = config.sizes(len(devices), slices)
    if slices == 1:
        return mesh_utils.create_device_mesh(sizes, devices, allow_split_physical_axes=True)
    between = (over_data := math.gcd(sizes[0], slices), slices // over_data, 1)
    within = [size // part for size, part in zip(sizes, between, strict=True)]
    return mesh_utils.create_hybrid_device_mesh(within, between, devices, allow_split_physical_axes=True)


def abstract_mesh(config: MeshConfig, devices: int, slices: int = 1) -> AbstractMesh:
    return AbstractMesh(config.sizes(devices, slices), AXES, (AxisType.Auto,) * 3)


def row_shards(mesh: Mesh | AbstractMesh) -> int:
    return mesh.shape["data"] * mesh.shape["fsdp"]


def axes_of(name: str) -> tuple[str, ...]:
    return next(axes for pattern, axes in TABLE if fnmatch(name, pattern))


def place(tree: Any, mesh: Mesh | AbstractMesh) -> Any:
    """Shardings for weights, or for any tree of dicts of them, such as an optimiser's state.

    A dimension that its mesh axis does not divide is left whole.
    """

    def sharding(path: tuple[Any, ...], leaf: Any) -> NamedSharding:
        axes = axes_of(str(getattr(path[-1], "key", "")))[-leaf.ndim :][: leaf.ndim]
        sizes = leaf.shape[leaf.ndim - len(axes) :]
        fitting = [None if size % mesh.shape[axis] else axis for axis, size in zip(axes, sizes, strict=True)]
        return NamedSharding(mesh, PartitionSpec(*[None] * (leaf.ndim - len(axes)), *fitting))

    return jax.tree.map_with_path(sharding, tree)


def from_host(weights: Mapping[str, Any], shardings: Mapping[str, NamedSharding]) -> dict[str, jax.Array]:
    """Sends each device its own shards and no more. Every host must hold the same weights."""
    return {
        name: jax.make_array_from_callback(value.shape, shardings[name], np.asarray(value).__getitem__)
        for name, value in weights.items()
    }


def own_parts(devices: np.ndarray, host: int) -> tuple[list[int], int]:
    """Cuts a batch into the fewest equal parts that this host's devices hold whole. Gives those, and how many exist.

    A mesh follows the network rather than the hosts, so a host's rows may lie apart, and two hosts may need the same.
    """
    held = np.array([any(each.process_index == host for each in group) for row in devices for group in row])
    cuts = (held.reshape(count, -1) for count in range(1, len(held) + 1) if len(held) % count == 0)
    parts = next(parts for parts in cuts if (parts == parts[:, :1]).all())
    return np.flatnonzero(parts[:, 0]).tolist(), len(parts)


def global_batch(own: Sequence[Mapping[str, np.ndarray]], parts: int, mesh: Mesh) -> dict[str, jax.Array]:
    """Joins this host's parts of a batch with those of the others."""
    rows = {name: np.concatenate([part[name] for part in own]) if own[1:] else own[0][name] for name in own[0]}
    shapes = {name: (parts * len(x), *x.shape[1:]) for name, x in own[0].items()}
    return jax.make_array_from_process_local_data(NamedSharding(mesh, ROWS), rows, shapes)


def current_mesh() -> AbstractMesh | None:
    """The mesh that a train step is being traced for, if it has several devices."""
    mesh = jax.sharding.get_abstract_mesh()
    return mesh if mesh.auto_axes == AXES and mesh.size > 1 else None


def by_rows(x: jax.Array, *, tensor: bool = False) -> jax.Array:
    """Keeps a batch's activations with their rows, so that weights travel instead. `tensor` splits the last axis."""
    if not (mesh := current_mesh()) or x.ndim < 2 or len(x) % row_shards(mesh):
        return x
    last = "tensor" if tensor and x.shape[-1] % mesh.shape["tensor"] == 0 else None
    return jax.lax.with_sharding_constraint(x, PartitionSpec(*ROWS, *[None] * (x.ndim - 2), last))


def whole(weight: jax.Array) -> jax.Array:
    """Gathers a weight that every row reads, such as an embedding."""
    return jax.lax.with_sharding_constraint(weight, PartitionSpec()) if current_mesh() else weight


def to_host(weights: Mapping[str, jax.Array]) -> dict[str, np.ndarray]:
    """Whole copies of sharded arrays. Every host must call it."""
    if jax.process_count() == 1:
        return {name: np.asarray(value) for name, value in weights.items()}
    return {name: multihost_utils.process_allgather(value, tiled=True) for name, value in weights.items()}
