"""Muon or AdamW, with warm-up and decay."""

from typing import Any

import jax.numpy as jnp
import optax
from jax.sharding import AbstractMesh, Mesh

from sonax.layers.weights import Weights
from sonax.training.config import TrainConfig
from sonax.training.muon import scale_by_muon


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


def optimizer(config: TrainConfig, mesh: Mesh | AbstractMesh) -> optax.GradientTransformation:
    """Matrices and embeddings decay. Muon takes the projections, and leaves the rest to Adam."""
    rate, (b1, b2) = schedule(config), config.betas

    def projection(name: str, value: Any) -> bool:
        return name.endswith(".kernel") and value.shape[-1] > 1

    def decaying(weights: Weights) -> dict[str, bool]:
        return {
            name: getattr(value, "ndim", 0) > 1 and (config.decay_embeddings or projection(name, value))
            for name, value in weights.items()
        }

    def labels(weights: Weights) -> dict[str, str]:
        return {name: "muon" if projection(name, value) else "adam" for name, value in weights.items()}

    decay, step = optax.add_decayed_weights(config.weight_decay, decaying), optax.scale_by_learning_rate(rate)
    if config.optimizer == "adamw":
        update = optax.chain(optax.scale_by_adam(b1, b2), decay, step)
    else:  # Checkpoints hold this state, which is laid out as in `optax.contrib.muon`.
        unstored = optax.stateless(lambda updates, weights: decay.update(updates, decay.init(weights), weights)[0])
        muon = optax.chain(scale_by_muon(mesh, config.dtype), optax.identity(), unstored, step)
        adam = optax.chain(optax.scale_by_adam(b1, b2, nesterov=True), unstored, step)
        update = optax.partition({"muon": muon, "adam": adam}, labels)
    if config.lora.rank:
        faster = optax.masked(optax.scale(config.lora.rate_scale), lambda tree: {n: ".lora." in n for n in tree})
        update = optax.chain(update, faster)
    return optax.chain(optax.clip_by_global_norm(config.clip), update)
