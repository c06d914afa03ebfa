"""Temperature, top-k and top-p sampling, and classifier-free guidance."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct


@dataclasses.dataclass(frozen=True, kw_only=True)
class SamplingConfig:
    temperature: float = 1.0
    fine_temperature: float | None = None
    drawn_codebooks: int = 0  # the later ones follow the means of their distributions; 0 draws all
    top_k: int = 50
    top_p: float = 1.0
    guidance: float = 1.0
    tags_guidance: float = 1.0
    speed: float = 1.0
    speaker: str | None = None
    max_seconds: float = 30.0
    piece_characters: int = 0
    attempts: int = 3
    batch: int = 16
    rounded: bool = False  # the codec decodes with bfloat16 products, where that is faster
    distilled: bool = False  # and with a small network in place of its last layers, if it has one

    def __post_init__(self) -> None:
        amounts = (self.temperature, self.fine_temperature or 0, self.top_k, self.drawn_codebooks)
        if min(*amounts, self.piece_characters) < 0:
            raise ValueError("temperatures, top_k, drawn_codebooks and piece_characters cannot be negative")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p must be in (0, 1], got {self.top_p}")
        if not 0.25 <= self.speed <= 4:
            raise ValueError(f"speed must be in [0.25, 4], got {self.speed}")
        if min(self.attempts, self.batch, self.max_seconds) <= 0:
            raise ValueError("attempts, batch and max_seconds must be positive")

    def temperatures(self, codebooks: int) -> list[float]:
        fine = self.temperature if self.fine_temperature is None else self.fine_temperature
        return [self.temperature if k < max(self.drawn_codebooks, 1) else fine for k in range(codebooks)]


class Noise(NamedTuple):
    """What sampling takes from each row."""

    uniforms_BTK: jax.Array
    least_B: jax.Array  # frames before which a row may not end


class SamplingParams(struct.PyTreeNode):
    """How all rows choose their tokens. The arrays are traced, so changing one compiles nothing."""

    temperatures_K: jax.Array
    top_p: jax.Array
    scales_G: jax.Array  # of guidance, for each condition that it hides
    top_k: int = struct.field(pytree_node=False)
    drawn_codebooks: int = struct.field(pytree_node=False)


class Sampler:
    """One step's randomness and settings, for a head.

    Under guidance a sentence has several consecutive rows: itself, then a copy for each condition that is hidden.
    Every method gives all the rows of a sentence the same result, so a head need not know of them.
    """

    def __init__(self, params: SamplingParams, uniforms_NK: jax.Array):
        self._params, self._copies = params, len(params.scales_G) + 1
        self._uniforms_NK, self.drawn_codebooks = uniforms_NK, params.drawn_codebooks
        self.temperature = params.temperatures_K[0]

    def draw(self, logits_BKV: jax.Array, columns_K: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A code for each of these columns, after guidance, temperature, top-k and top-p; and the odds of all."""
        params, (_, columns, size) = self._params, logits_BKV.shape
        guided_NV = guide(logits_BKV.reshape(len(logits_BKV), -1), params.scales_G).reshape(-1, size)
        temperatures_N1 = jnp.tile(params.temperatures_K[columns_K], len(self._uniforms_NK))[:, None]
        codes_N = sample(
            guided_NV, self._uniforms_NK[:, columns_K].ravel(), temperatures_N1, params.top_k, params.top_p
        )
        odds_NKV = odds(guided_NV, temperatures_N1).reshape(-1, columns, size)
        return codes_N.reshape(-1, columns).repeat(self._copies, axis=0), odds_NKV.repeat(self._copies, axis=0)

    def guide(self, values_BK: jax.Array) -> jax.Array:
        """Moves each prediction away from those made without its conditions."""
        return guide(values_BK, self._params.scales_G).repeat(self._copies, axis=0)

    def normal(self) -> jax.Array:
        """This step's standard normal number for each row and column."""
        return jax.scipy.special.ndtri(self._uniforms_NK.clip(1e-7, 1 - 1e-7)).repeat(self._copies, axis=0)


def sample(
    logits_BV: jax.Array, uniform_B: jax.Array, temperature: jax.Array, top_k: int, top_p: jax.Array
) -> jax.Array:
    """Turns each row's own uniform number into a token, so no row depends on its batch.

    Temperature 0 is greedy, and `top_k` 0 keeps all. `top_p` keeps the fewest tokens that reach that share.

    >>> logits = jnp.log(jnp.array([[0.2, 0.5, 0.3]] * 3))
    >>> sample(logits, jnp.array([0.49, 0.51, 0.81]), 1.0, 0, 1.0).tolist()
    [1, 2, 0]
    """
    size = logits_BV.shape[-1]
    top_BN, tokens_BN = jax.lax.top_k(logits_BV, min(top_k or size, size))
    odds_BN = odds(top_BN, temperature)
    through_BN = odds_BN.cumsum(-1)
    kept_B1 = jnp.where(through_BN - odds_BN < top_p * through_BN[:, -1:], through_BN, 0).max(-1, keepdims=True)
    rank_B1 = (through_BN < uniform_B[:, None] * kept_B1).sum(-1, keepdims=True)
    return jnp.take_along_axis(tokens_BN, rank_B1, axis=-1)[:, 0]


def odds(logits_BV: jax.Array, temperature: jax.Array) -> jax.Array:
    """Each token's probability over the likeliest one's."""
    # Slicing the best off sorted logits instead would hide a top-k from XLA, which would then sort every row.
    return jnp.exp((logits_BV - logits_BV.max(-1, keepdims=True)) / jnp.maximum(temperature, 1e-20))


def guide(logits_BV: jax.Array, scales_G: jax.Array) -> jax.Array:
    """Each row comes with one copy per scale, in which that condition is hidden; this moves away from them.

    >>> guide(jnp.array([[1.0, 0.0], [0.5, 0.5]]), jnp.array([3.0])).tolist()
    [[2.0, -1.0]]
    """
    logits_BGV = logits_BV.reshape(-1, len(scales_G) + 1, logits_BV.shape[-1])
    full_B1V = logits_BGV[:, :1]
    return full_B1V[:, 0] + ((scales_G[:, None] - 1) * (full_B1V - logits_BGV[:, 1:])).sum(1)
