"""What a codec language model asks of its head: to read a frame, to score a frame, and to sample a frame."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from sonax.decoding.sampling import Sampler
from sonax.errors import InputError
from sonax.tokens.codes import CodeSpace

HEADS = {
    "delay": "sonax.models.heads.delay:DelayHead",
    "depth": "sonax.models.heads.depth:DepthHead",
    "residual": "sonax.models.heads.residual:ResidualHead",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class HeadConfig:
    """What the recipe and the codec tell every head. Its own options come from `model.head_options`, as keywords."""

    width: int  # of the decoder
    codes: CodeSpace
    channels: int = 1
    hidden: int = 256
    vector_width: int = 64
    input_dropout: float = 0.0
    dropout: float = 0.0
    codebook_decay: float = 1.0

    @property
    def shares_K(self) -> np.ndarray:
        """Each codebook's share of the loss."""
        shares_K = self.codebook_decay ** np.arange(self.codes.codebooks * self.channels, dtype=np.float32)
        return shares_K / shares_K.sum()


class Head(nnx.Module):
    """Is built as `Head(config, rngs=rngs, **options)`. A frame has K columns: its codes, or its latent's numbers."""

    continuous = False  # whether frames are the codec's latent vectors, rather than their codes
    coded = 0  # so many codebooks are left out of a continuous frame's latent, and come before it as codes
    follows_means = False  # whether `sample` honours `sampler.drawn_codebooks`

    def __init__(self, config: HeadConfig):
        self.config = config

    @abc.abstractmethod
    def read(self, frames_BTK: jax.Array) -> jax.Array:
        """The decoder's input, (B, T, width), for frames that may be `blank`."""

    @abc.abstractmethod
    def loss(self, states_BTD: jax.Array, frames_BTK: jax.Array, real_BT: jax.Array) -> jax.Array:
        """The sum over the real frames."""

    @abc.abstractmethod
    def sample(self, states_BD: jax.Array, sampler: Sampler) -> jax.Array:
        """One frame, (B, K), for each row."""

    @property
    def delays(self) -> tuple[int, ...]:
        """How many steps late each column runs."""
        codes = self.config.codes
        return (0,) * (self.coded + codes.width if self.continuous else codes.codebooks * self.config.channels)

    @property
    def blank(self) -> Any:
        """What a column holds where there is no frame: before the first, after the last, and in a delay's gaps."""
        no_code = np.int32(self.config.codes.size)
        return np.float32(no_code * (np.arange(len(self.delays)) < self.coded)) if self.continuous else no_code

    def fit(self, frames_NK: np.ndarray, vectors: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Starting weights, by name, from training frames and from the code vectors of each quantizer."""
        return {}

    def resize(
        self,
        weights: Mapping[str, Any],
        frames_NK: np.ndarray,
        vectors: Sequence[np.ndarray],
        before: Sequence[np.ndarray],
    ) -> dict[str, np.ndarray]:
        """The trained weights that change when fine-tuning on more or fewer codebooks than `before`."""
        if not self.continuous:
            raise InputError(f"this head reads other codes; prepare them with codec.codebooks={sum(map(len, before))}")
        return {}
