import jax.numpy as jnp
import numpy as np
import pytest

from sonax import sharding
from sonax.layers.basic import Linear
from sonax.training.config import TrainConfig
from sonax.training.job import Job, Loss
from sonax.training.step import STOP, Stepper


@pytest.mark.parametrize("accumulate", [1, 2])
def test_one_update_by_hand(accumulate):
    """The loss is the mean over real rows of w·x, so its gradient is their mean x, and Adam moves by the rate."""

    def loss(model, batch, drop):
        return Loss((model(batch["x"])[:, 0] * batch["real"]).sum(), batch["real"].sum(), {})

    config = TrainConfig(
        optimizer="adamw", learning_rate=0.1, warmup=1, weight_decay=0.5, ema=0.5, accumulate=accumulate
    )
    job = Job(skeleton=Linear(2, 1), given={"kernel": np.ones((2, 1))}, frozen=(), loss=loss, train=None, dev=None)
    stepper = Stepper(job, config, sharding.make_mesh(config.mesh))
    x = jnp.array([[9.0, 0], [0, -6], [0, -6], [100, 100]])
    batch = {"x": x, "real": jnp.array([1, 1, 1, 0]), STOP: jnp.zeros(4, bool)}
    state, metrics = stepper.update(stepper.initial_state(), batch, np.int32(90))
    assert (float(metrics["loss"]), float(metrics["gradient_norm"])) == pytest.approx((-1, 5))
    np.testing.assert_allclose(state["weights"]["kernel"][:, 0], [0.85, 1.05], rtol=1e-5)
    np.testing.assert_allclose(state["average"]["kernel"][:, 0], [0.925, 1.025], rtol=1e-5)
