"""Muon or AdamW, with warm-up and decay."""

from typing import Any

import jax.numpy as jnp
import optax

from sonax.training.config import TrainConfig


def schedule(config: TrainConfig) -> optax.Schedule:
    """The rate of each update, counted from 0. `final_rate` is a share of the peak."""
    warmup = config.warmup_steps

    def rate(count: Any) -> Any:
        through = jnp.clip((count - warmup) / max(config.steps - warmup, 1), 0, 1)
        left = (1 + jnp.cos(jnp.pi * through)) / 2 if config.schedule == "cosine" else 1 - through
        decayed = config.final_rate + (1 - config.final_rate) * left
        if config.schedule == "inverse_sqrt":
            decayed = (warmup / (count + 1)) ** 0.5
        return config.learning_rate * jnp.where(count < warmup, (count + 1) / warmup, decayed)

    return rate


def optimizer(config: TrainConfig) -> optax.GradientTransformation:
    """Matrices and embeddings decay. Muon takes the projections, and leaves the rest to Adam."""
    rate, (b1, b2) = schedule(config), config.betas

    def matrices(weights: dict[str, Any]) -> dict[str, bool]:
        return {name: getattr(value, "ndim", 0) > 1 for name, value in weights.items()}

    def projections(weights: dict[str, Any]) -> dict[str, Any]:
        return {
            name: optax.contrib.MuonDimensionNumbers(tuple(range(value.ndim - 1)), value.ndim - 1)
            if name.endswith(".kernel") and hasattr(value, "ndim") and value.shape[-1] > 1
            else None
            for name, value in weights.items()
        }

    if config.optimizer == "adamw":
        update = optax.adamw(rate, b1, b2, weight_decay=config.weight_decay, mask=matrices)
    else:
        update = optax.contrib.muon(
            rate,
            adam_b1=b1,
            adam_b2=b2,
            weight_decay=config.weight_decay,
            consistent_rms=0.2,
            muon_weight_dimension_numbers=projections,
        )
    if config.lora.rank:
        faster = optax.masked(optax.scale(config.lora.rate_scale), lambda tree: {n: ".lora." in n for n in tree})
        update = optax.chain(update, faster)
    return optax.chain(optax.clip_by_global_norm(config.clip), update)
