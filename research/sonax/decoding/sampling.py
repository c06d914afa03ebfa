"""Temperature, top-k and top-p sampling, and classifier-free guidance."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp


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


class Draws(NamedTuple):
    """What sampling takes from each row."""

    uniforms_BTK: jax.Array
    least_B: jax.Array  # frames before which a row may not end


class Rules(NamedTuple):
    """How all rows choose their tokens. These are traced, so changing one compiles nothing."""

    temperatures_K: jax.Array
    top_p: jax.Array
    scales_G: jax.Array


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
