"""The one mesh, and the table that places every weight on it."""

import dataclasses
from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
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
    """How many devices share one copy of the weights, each way. The rest is data parallelism."""

    fsdp: int = 1
    tensor: int = 1

    def sizes(self, devices: int) -> tuple[int, int, int]:
        if min(self.fsdp, self.tensor) < 1 or devices % (self.fsdp * self.tensor):
            raise InputError(
                f"train.mesh.fsdp={self.fsdp} x train.mesh.tensor={self.tensor} must divide "
                f"the number of devices, {devices}"
            )
        return devices // (self.fsdp * self.tensor), self.fsdp, self.tensor


def make_mesh(config: MeshConfig) -> Mesh:
    if jax.local_device_count() % config.tensor:
        raise InputError(f"train.mesh.tensor must divide the {jax.local_device_count()} devices of one host")
    return jax.make_mesh(config.sizes(jax.device_count()), AXES, (AxisType.Auto,) * 3)


def abstract_mesh(config: MeshConfig, devices: int) -> AbstractMesh:
    return AbstractMesh(config.sizes(devices), AXES, (AxisType.Auto,) * 3)


def row_shards(mesh: Mesh | AbstractMesh) -> int:
    return mesh.shape["data"] * mesh.shape["fsdp"]


def place(tree: Any, mesh: Mesh | AbstractMesh) -> Any:
    """Shardings for weights, or for any tree of dicts of them, such as an optimiser's state.

    A dimension that its mesh axis does not divide is left whole.
    """

    def sharding(path: tuple[Any, ...], leaf: Any) -> NamedSharding:
        name = str(getattr(path[-1], "key", ""))
        axes = next(axes for pattern, axes in TABLE if fnmatch(name, pattern))[-leaf.ndim :][: leaf.ndim]
        sizes = leaf.shape[leaf.ndim - len(axes) :]
        fitting = [None if size % mesh.shape[axis] else axis for axis, size in zip(axes, sizes, strict=True)]
        return NamedSharding(mesh, PartitionSpec(*[None] * (leaf.ndim - len(axes)), *fitting))

    return jax.tree.map_with_path(sharding, tree)


def global_batch(batch: Mapping[str, np.ndarray], mesh: Mesh) -> dict[str, jax.Array]:
    """Joins this host's rows with those of the others."""
    return jax.make_array_from_process_local_data(NamedSharding(mesh, ROWS), dict(batch))


def to_host(weights: Mapping[str, jax.Array]) -> dict[str, np.ndarray]:
    """Whole copies of sharded arrays. Every host must call it."""
    if jax.process_count() == 1:
        return {name: np.asarray(value) for name, value in weights.items()}
    return {name: multihost_utils.process_allgather(value, tiled=True) for name, value in weights.items()}
