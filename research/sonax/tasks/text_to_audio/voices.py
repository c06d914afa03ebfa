"""A cloned voice: what must change in a model for it to speak like one person."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from sonax import files
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.layers import lora
from sonax.layers.weights import Weights, check_fit, fingerprint

SUFFIX = ".safetensors"
_FORMAT = 1
_MEAN = "mean"
_ADAPTER = ".lora.lora_a"
_NOTICE = "A cloned voice for sonax. Use it only with the consent of the person whose voice it is."


@dataclasses.dataclass(frozen=True, eq=False)
class Voice:
    """It works only with the model that it was made from. One without `weights` only approaches its speaker."""

    model: str  # that model's `fingerprint`
    mean_E: np.ndarray = dataclasses.field(repr=False)  # the mean code vector, which the model is conditioned on
    weights: Weights = dataclasses.field(default_factory=dict, repr=False)  # low-rank adapters, and small arrays whole

    def save(self, path: PathLike) -> None:
        check_name(path := files.path(path))
        described = {"sonax_voice": json.dumps({"format": _FORMAT, "model": self.model}), "notice": _NOTICE}
        try:
            with files.atomic(path) as scratch:
                scratch.write_bytes(safetensors.numpy.save(self.weights | {_MEAN: self.mean_E}, described))
        except OSError as error:
            raise InputError(f"{path}: cannot write it ({error.strerror or error})") from error

    @classmethod
    def load(cls, path: PathLike) -> "Voice":
        try:
            with safetensors.safe_open(files.local(path), "numpy") as file:
                described = json.loads((file.metadata() or {})["sonax_voice"])
                if described["format"] > _FORMAT:
                    raise ValueError("it has a newer format; upgrade sonax to read it")
                weights = {name: file.get_tensor(name) for name in file.offset_keys()}
            if not all(np.isfinite(array).all() for array in weights.values()):
                raise ValueError("it holds numbers that are not finite")
            return cls(described["model"], weights.pop(_MEAN), weights)
        except (KeyError, TypeError):
            raise InputError(f"{path} is not a voice that `sonax clone` saved") from None
        except (OSError, ValueError, safetensors.SafetensorError) as error:
            raise InputError(f"cannot read the voice {path}: {error}") from error

    def applied(self, weights: Weights) -> Weights:
        """The model's weights, as this voice changes them. They keep their names and shapes, so nothing recompiles."""
        if fingerprint(weights) != self.model:
            raise InputError("this voice was cloned with another model; clone it again with this one")
        layers = [name.removesuffix(_ADAPTER) for name in self.weights if name.endswith(_ADAPTER)]
        try:
            changed = lora.merged(weights | {name: x.astype(np.float32) for name, x in self.weights.items()}, layers)
        except (KeyError, ValueError) as error:
            raise InputError(f"this voice is damaged: its adapters do not fit the model ({error})") from error
        check_fit(weights, changed, "this voice is damaged")
        return changed


def check_name(path: Path) -> None:
    if path.suffix != SUFFIX:
        raise InputError(f"{path}: a voice's file name must end in {SUFFIX}")
