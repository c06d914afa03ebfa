import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from sonax import sharding
from sonax.training.config import TrainConfig
from sonax.training.job import Job, Loss
from sonax.training.trainer import STOP, Trainer


@pytest.mark.parametrize("accumulate", [1, 2])
def test_one_update_by_hand(accumulate):
    """The loss is the mean over real rows of w·x, so its gradient is their mean x, and Adam moves by the rate."""

    def loss(model, batch):
        return Loss((model(batch["x"])[:, 0] * batch["real"]).sum(), batch["real"].sum(), {})

    config = TrainConfig(
        optimizer="adamw", learning_rate=0.1, warmup=1, weight_decay=0.5, ema=0.5, accumulate=accumulate
    )
    job = Job(
        build=lambda rngs: nnx.Linear(2, 1, use_bias=False, rngs=rngs),
        given={"kernel": np.ones((2, 1))},
        is_frozen=lambda _: False,
        loss=loss,
        train=None,
    )
    trainer = Trainer(job, config, sharding.make_mesh(config.mesh))
    x = jnp.array([[9.0, 0], [0, -6], [0, -6], [100, 100]])
    batch = {"x": x, "real": jnp.array([1, 1, 1, 0]), STOP: jnp.zeros(4, bool)}
    state, metrics = trainer.update(trainer.initial_state(), batch, np.int32(90))
    assert (float(metrics["loss"]), float(metrics["gradient_norm"])) == pytest.approx((-1, 5))
    np.testing.assert_allclose(state["weights"]["kernel"][:, 0], [0.85, 1.05], rtol=1e-5)
    np.testing.assert_allclose(state["average"]["kernel"][:, 0], [0.925, 1.025], rtol=1e-5)


@pytest.mark.parametrize(("accumulate", "mean"), [(1, 1.5), (2, 2.5)])
def test_batch_statistics_follow_each_pass_by_hand(accumulate, mean):
    """With a momentum of a half, a mean of 0 goes to 1.5 after all rows, or to 1 and then 2.5 after their halves."""

    def loss(module, batch):
        return Loss(module(batch["x"]).sum(), jnp.array(4), {})

    config = TrainConfig(accumulate=accumulate)
    job = Job(
        build=lambda rngs: nnx.BatchNorm(1, momentum=0.5, rngs=rngs),
        given={},
        is_frozen=lambda _: False,
        loss=loss,
        train=None,
    )
    trainer = Trainer(job, config, sharding.make_mesh(config.mesh))
    batch = {"x": jnp.array([[1.0], [2], [3], [6]]), STOP: jnp.zeros(4, bool)}
    state, _ = trainer.update(trainer.initial_state(), batch, np.int32(1))
    assert state["variables"]["mean"].tolist() == [mean] and state["weights"].keys() == {"scale", "bias"}
