"""The pure functions of training: the state, one update, and the dev loss."""

from fnmatch import fnmatch
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.interpreters import partial_eval
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from sonax import sharding
from sonax.layers import target
from sonax.layers.basic import Dropout
from sonax.layers.weights import Weights, assemble, initialise, shapes
from sonax.training import flops
from sonax.training.config import TrainConfig
from sonax.training.job import Batch, Job, Loss
from sonax.training.optimizer import optimizer

# weights, frozen, optimizer, skipped, skipped_in_a_row and, with an EMA, average
State = dict[str, Any]
STOP = "stop"  # a batch field, true in the rows of a host that has been told to stop


class Stepper:
    def __init__(self, job: Job, config: TrainConfig, mesh: Mesh | AbstractMesh):
        self._job, self._config, self._optimizer = job, config, optimizer(config)
        self._mesh = mesh.abstract_mesh
        unplaced = jax.eval_shape(self._state, shapes(job.skeleton))
        self._shardings = sharding.place(unplaced, mesh)
        self.abstract_state = jax.tree.map(lambda leaf, where: leaf.update(sharding=where), unplaced, self._shardings)
        everywhere = NamedSharding(mesh, PartitionSpec())
        self.update = jax.jit(self._update, donate_argnums=0, out_shardings=(self._shardings, everywhere))
        self.evaluate = jax.jit(self._evaluate, out_shardings=everywhere)

    @property
    def setup_programs(self) -> int:
        """What `initial_state` compiles: itself, and one draw for each shape and sharding."""
        slots = self.abstract_state["weights"] | self.abstract_state["frozen"]
        return 1 + len({(slot.shape, slot.sharding) for name, slot in slots.items() if name not in self._job.given})

    def initial_state(self) -> State:
        placed = self._shardings["weights"] | self._shardings["frozen"]
        weights = initialise(self._job.skeleton, self._config.seed, self._job.given, placed)
        return jax.jit(self._state, out_shardings=self._shardings)(weights)

    def model_flops(self, batch: Batch) -> float:
        """Three times the forward pass, as is usual: with all of attention, and without recomputation or optimiser."""
        with target.accelerator():  # A new function, so that no trace is shared with `evaluate`.
            program = jax.make_jaxpr(lambda *given: self._evaluate(*given))(self.abstract_state, batch).jaxpr
        wanted = [True] * len(program.outvars)
        return 3 * flops.count(partial_eval.dce_jaxpr(program, wanted)[0])

    def activation_bytes(self, batch: Batch) -> int:
        """What the forward pass keeps for the backward one, before any fusion: an upper estimate."""

        def residuals(state: State, batch: Batch) -> Any:
            def total(weights: Weights) -> jax.Array:
                return self._loss(weights | state["frozen"], batch, jax.random.key(0)).total

            return jax.vjp(total, state["weights"])[1]

        weights = {slot.shape for slot in shapes(self._job.skeleton).values()}
        kept = jax.tree.leaves(jax.eval_shape(residuals, self.abstract_state, batch))
        return sum(leaf.size * leaf.dtype.itemsize for leaf in kept if leaf.shape not in weights)

    def _state(self, weights: Weights) -> State:
        patterns = (*self._job.frozen, *self._config.freeze)
        frozen = {name: value for name, value in weights.items() if any(fnmatch(name, p) for p in patterns)}
        trained = {name: value for name, value in weights.items() if name not in frozen}
        state = {"weights": trained, "frozen": frozen, "optimizer": self._optimizer.init(trained)}
        state |= {"skipped": jnp.zeros((), jnp.int32), "skipped_in_a_row": jnp.zeros((), jnp.int32)}
        return state | ({"average": trained} if self._config.ema else {})

    def _loss(self, weights: Weights, batch: Batch, key: jax.Array | None) -> Loss:
        cast = {name: value.astype(self._config.dtype) for name, value in weights.items()}
        with jax.sharding.use_abstract_mesh(self._mesh):  # for kernels, which the compiler cannot shard
            return self._job.loss(assemble(self._job.skeleton, cast), batch, Dropout(key))

    def _evaluate(self, state: State, batch: Batch) -> Loss:
        return self._loss(final_weights(state), batch, None)

    def _gradients(self, state: State, batch: Batch, key: jax.Array) -> tuple[Weights, Loss]:
        def total(weights: Weights, batch: Batch, key: jax.Array) -> tuple[jax.Array, Loss]:
            loss = self._loss(weights | state["frozen"], batch, key)
            return loss.total, loss

        def of_part(part: Batch, key: jax.Array) -> tuple[Weights, Loss]:
            return jax.grad(total, has_aux=True)(state["weights"], part, key)

        if (parts := self._config.accumulate) == 1:
            return of_part(batch, key)
        # Part i takes every n-th row, so each device keeps its own rows.
        split = jax.tree.map(lambda x: x.reshape(-1, parts, *x.shape[1:]).swapaxes(0, 1), batch)
        shape = jax.eval_shape(of_part, jax.tree.map(lambda x: x[0], split), key)
        return jax.lax.scan(
            lambda sums, inputs: (jax.tree.map(jnp.add, sums, of_part(*inputs)), None),
            jax.tree.map(jnp.zeros_like, shape),
            (split, jax.random.split(key, parts)),
        )[0]

    def _update(self, state: State, batch: Batch, step: jax.Array) -> tuple[State, dict[str, jax.Array]]:
        config = self._config
        gradients, loss = self._gradients(state, batch, jax.random.fold_in(jax.random.key(config.seed), step))
        count = jnp.maximum(loss.tokens, 1)
        gradients = jax.tree.map(lambda gradient: gradient / count, gradients)
        updates, moments = self._optimizer.update(gradients, state["optimizer"], state["weights"])
        changed = {"weights": optax.apply_updates(state["weights"], updates), "optimizer": moments}
        if config.ema:
            share = 1 - jnp.minimum(config.ema, step / (step + 9))  # so that the random start fades quickly
            changed["average"] = optax.incremental_update(changed["weights"], state["average"], share)

        norm = optax.tree.norm(gradients)
        finite = jnp.isfinite(loss.total) & jnp.isfinite(norm) & jnp.isfinite(optax.tree.norm(updates))
        state = state | optax.tree.where(finite, changed, {name: state[name] for name in changed})
        state["skipped"] += ~finite
        state["skipped_in_a_row"] = jnp.where(finite, 0, state["skipped_in_a_row"] + 1)
        metrics = {"loss": loss.total / count, **{name: part / count for name, part in loss.parts.items()}}
        metrics |= {"gradient_norm": norm, "tokens": loss.tokens, STOP: batch[STOP].any()}
        return state, metrics | {name: state[name] for name in ("skipped", "skipped_in_a_row")}


def final_weights(state: State) -> Weights:
    return state.get("average", state["weights"]) | state["frozen"]
