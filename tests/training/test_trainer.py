import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from sonax import sharding
from sonax.runs.dry_run import planned
from sonax.training.config import TrainConfig
from sonax.training.job import Job, Loss
from sonax.training.trainer import STOP, Trainer
from sonax.tuning import lanes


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


def test_a_loss_from_outside_sees_the_whole_batch():
    """The squares about the mean of 1, 2, 3 and 6 add up to 14, but those about the means of its halves to 5."""

    def loss(module, batch):
        return Loss(jnp.square((y := module(batch["x"])) - y.mean()).sum(), jnp.array(1), {})

    job = Job(
        build=lambda rngs: nnx.Linear(1, 1, rngs=rngs),
        given={"kernel": np.ones((1, 1))},
        is_frozen=lambda _: False,
        loss=loss,
        train=None,
    )
    trainer = Trainer(job, config := TrainConfig(), sharding.make_mesh(config.mesh))
    batch = {"x": jnp.array([[1.0], [2], [3], [6]]), STOP: jnp.zeros(4, bool)}
    assert float(trainer.step(trainer.initial_state(), batch, np.int32(1))[1]["loss"]) == pytest.approx(14)


@pytest.mark.skipif(lanes.dividing(4) == 1, reason="needs a lone CPU of several cores")
@pytest.mark.parametrize("accumulate", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_lanes_give_the_update_of_the_whole_batch_with_its_dropout(tiny, monkeypatch, accumulate):
    changes = {"train": {"accumulate": accumulate, "optimizer": "adamw"}, "model": {"decoder": {"dropout": 0.3}}}
    plan = planned(tiny.recipe("voice"), tiny.data("voice"), changes, None, sharding.make_mesh)
    batch, trainer = next(plan.job.train.numpy()), plan.trainer
    batch[STOP] = np.zeros(len(batch["real"]), bool)
    whole, wanted = trainer.update(trainer.initial_state(), batch, np.int32(3))
    monkeypatch.delattr(trainer, "update")
    in_lanes, found = trainer.step(trainer.initial_state(), batch, np.int32(3))
    assert jax.tree.map(float, found) == pytest.approx(jax.tree.map(float, wanted), rel=1e-5)
    for moment, same in zip(*(jax.tree.leaves(state["optimizer"]) for state in (in_lanes, whole)), strict=True):
        np.testing.assert_allclose(moment, same, atol=1e-7)
