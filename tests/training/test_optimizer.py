import jax
import numpy as np
import optax
import pytest

from sonax import sharding
from sonax.training.config import TrainConfig
from sonax.training.optimizer import optimizer, schedule

SHAPES = {"a.kernel": (6, 4), "b.kernel": (6, 4), "c.kernel": (2, 3, 8), "d.embedding": (5, 4), "e.bias": (4,)}


@pytest.mark.parametrize("decay_embeddings", [True, False])
def test_muon_equals_optax_and_keeps_its_state(decay_embeddings):
    config = TrainConfig(learning_rate=0.1, warmup=1, weight_decay=0.5, decay_embeddings=decay_embeddings)
    numbers = optax.contrib.MuonDimensionNumbers
    axes = dict.fromkeys(SHAPES) | {"a.kernel": numbers(), "b.kernel": numbers(), "c.kernel": numbers((0, 1), 2)}
    muon = optax.contrib.muon(
        schedule(config), adam_b2=0.98, weight_decay=0.5, consistent_rms=0.2, muon_weight_dimension_numbers=axes
    )
    pair = optimizer(config, sharding.make_mesh(config.mesh)), optax.chain(optax.clip_by_global_norm(1), muon)
    rng = np.random.default_rng(0)
    weights, *gradients = ({n: rng.normal(size=s).astype(np.float32) for n, s in SHAPES.items()} for _ in range(4))
    states, updates = [each.init(weights) for each in pair], [jax.jit(each.update) for each in pair]
    assert jax.tree.structure(states[0]) == jax.tree.structure(states[1])
    for gradient in gradients:
        (ours, theirs), states = zip(
            *(f(gradient, s, weights) for f, s in zip(updates, states, strict=True)), strict=True
        )
        theirs["d.embedding"] -= decay_embeddings * 0.1 * 0.5 * weights["d.embedding"]
        for name in SHAPES:
            np.testing.assert_allclose(ours[name], theirs[name], atol=2e-6)
