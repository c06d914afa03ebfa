"""Named slices of accelerators, and devices for which XLA compiles although they are not there."""

import importlib.util
import itertools
import math
import re
from typing import Any, NamedTuple

import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh

from sonax import sharding
from sonax.errors import InputError, unknown
from sonax.training.hardware import CHIPS, Chip

_GPUS_IN_A_NODE = 8
_GPU_MEMORY_SHARE = 0.75  # what JAX takes, unless XLA_PYTHON_CLIENT_MEM_FRACTION says otherwise
# Compute capability, multiprocessors, kilobytes of shared memory in each, megabytes of L2 cache, and TB/s
_GPUS = {
    "l4": (8.9, 58, 100, 48, 0.3),
    "a100": (8.0, 108, 164, 40, 1.555),
    "h100": (9.0, 132, 228, 50, 3.35),
    "h200": (9.0, 132, 228, 50, 4.8),
}


class NoCompiler(InputError):
    """JAX's plugin for that kind of device is not installed."""


class Slice(NamedTuple):
    """`copies` equal groups of devices, each with a fast network of its own: TPU slices, or GPU nodes."""

    family: str
    each: int
    copies: int

    @classmethod
    def named(cls, name: str) -> "Slice":
        """Takes Google's names, with a count in front for several slices, and such names as h100-64.

        >>> Slice.named("2xv5p-128"), Slice.named("h100-64")
        (Slice(family='v5p', each=64, copies=2), Slice(family='h100', each=8, copies=8))
        """
        if not (parts := re.fullmatch(r"(?:([1-9]\d?)x)?(\w+)-([1-9]\d{0,4})", name.lower())):
            raise InputError(f"a slice is named like v5litepod-256, 2xv5p-128 or h100-8, not {name!r}")
        if (family := parts[2].replace("v5e", "v5litepod")) not in CHIPS:
            raise unknown("chip", family, CHIPS)
        chips, count = max(1, int(parts[3]) // CHIPS[family].units), int(parts[1] or 1)
        if family not in _GPUS or chips <= _GPUS_IN_A_NODE:
            return cls(family, chips, count)
        if chips % _GPUS_IN_A_NODE:
            raise InputError(f"{name} is not a whole number of nodes of {_GPUS_IN_A_NODE}; write it like 3x{family}-4")
        return cls(family, _GPUS_IN_A_NODE, count * chips // _GPUS_IN_A_NODE)

    @property
    def chip(self) -> Chip:
        return CHIPS[self.family]

    @property
    def size(self) -> int:
        return self.each * self.copies

    @property
    def usable_bytes(self) -> float:
        return self.chip.gibibytes * 2**30 * (_GPU_MEMORY_SHARE if self.family in _GPUS else 1)

    def devices(self) -> list[Any]:
        gpu = self.family in _GPUS
        try:
            if not gpu and not importlib.util.find_spec("libtpu"):
                raise NotImplementedError
            return topologies.get_topology_desc(**(self._gpus() if gpu else self._tpus())).devices
        except (NotImplementedError, RuntimeError) as error:
            raise NoCompiler(
                f"the compiler for {self.family} is not installed, or did not start; "
                f"`pip install 'sonax[{self.chip.platform}]'` adds it on Linux, with or without the hardware"
            ) from error

    def mesh(self, config: sharding.MeshConfig) -> Mesh:
        """Absent GPUs do not say which node they are in, but come in the nodes' order."""
        if self.family in _GPUS:
            return sharding.mesh_of(np.reshape(self.devices(), config.sizes(self.size, self.copies)))
        return sharding.make_mesh(config, self.devices())

    @property
    def torus(self) -> tuple[int, ...]:
        """The usual shape of a TPU slice, which is the one nearest to a square or a cube.

        >>> [Slice.named(name).torus for name in ("v6e-128", "v4-8", "v4-64", "v5p-384")]
        [(8, 16), (2, 2, 1), (2, 4, 4), (4, 4, 12)]
        """
        dimensions = 3 if self.chip.units == 2 else 2
        step = 4 if self.each >= 64 else 1
        sides = [side for side in range(step, self.each + 1, step) if self.each % side == 0]
        shapes = [s for s in itertools.combinations_with_replacement(sides, dimensions) if math.prod(s) == self.each]
        if not shapes:
            raise InputError(f"there is no {self.family} slice of {self.each} chips")
        return tuple(sorted(min(shapes, key=sum), key=lambda side: side == 1))

    def _tpus(self) -> dict[str, Any]:
        generation, cubic = {"v5litepod": "v5e", "v5p": "v5"}.get(self.family, self.family), len(self.torus) == 3
        rings = [self.each >= 64] * 3 if cubic else [*(side == 16 for side in self.torus), False]
        return {
            "platform": "tpu",
            "topology_name": f"{generation}:{'x'.join(map(str, self.torus))}",
            "chip_config_name": "megacore" if cubic else "default",
            "chips_per_host_bounds": (2, 2, 1) if self.each > 1 else (1, 1, 1),
            "num_slices": self.copies,
            "wrap": tuple(rings),
        }

    def _gpus(self) -> dict[str, Any]:
        capability, cores, shared, cache, bandwidth = _GPUS[self.family]
        major, minor = str(capability).split(".")
        limits = {
            "core_count": cores,
            "fpus_per_core": 64 if capability == 8 else 128,
            "clock_rate_ghz": 1.41 if capability == 8 else 2,
            "threads_per_warp": 32,
            "threads_per_block_limit": 1024,
            "threads_per_core_limit": 1536 if capability == 8.9 else 2048,
            "block_dim_limit_x": 2**31 - 1,
            "block_dim_limit_y": 2**16 - 1,
            "block_dim_limit_z": 2**16 - 1,
            "registers_per_block_limit": 2**16,
            "registers_per_core_limit": 2**16,
            "shared_memory_per_block": 48 << 10,
            "shared_memory_per_block_optin": (shared - 1) << 10,
            "shared_memory_per_core": shared << 10,
            "l2_cache_size": cache << 20,
            "memory_bandwidth": round(bandwidth * 1e12),
            "device_memory_size": self.chip.gibibytes << 30,
            "cuda_compute_capability": f"{{major: {major} minor: {minor}}}",
        }
        device = " ".join(f"{name}: {value}" for name, value in limits.items())
        return {
            "platform": "cuda",
            "topology_name": self.family,
            "topology": f"{self.copies}x1x{self.each}",
            "target_config": f'platform_name: "CUDA" device_description_str: "{self.chip.kind}" '
            f"dnn_version_info {{major: 9 minor: 10}} gpu_device_info {{{device}}}",
        }
