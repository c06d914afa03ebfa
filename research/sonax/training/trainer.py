"""The pure functions of training: the state, one update, and the dev loss."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.interpreters import partial_eval
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

from sonax import sharding
from sonax.layers.weights import Constant, Weights, assemble, skeleton, weights_of
from sonax.training import flops
from sonax.training.config import TrainConfig
from sonax.training.job import Batch, Job, Loss
from sonax.training.optimizer import optimizer, schedule
from sonax.tuning import lanes, prng, target
from sonax.tuning.precision import with_precision
from sonax.tuning.products import flatten_products
from sonax.tuning.residuals import store_residuals

# weights, frozen, optimizer, skipped and skipped_in_a_row; with an EMA, average; with batch statistics, variables
TrainState = dict[str, Any]
Found = tuple[Weights, Loss, Weights]  # gradients, the loss, and batch statistics after the pass
_MOST_WEIGHTS_IN_LANES = 2**26  # since each lane holds its own gradients
STOP = "stop"  # a batch field, true in the rows of a host that has been told to stop


class Trainer:
    def __init__(self, job: Job, config: TrainConfig, mesh: Mesh | AbstractMesh):
        self._job, self._config, self._optimizer = job, config, optimizer(config, mesh)
        self.skeleton, self._mesh = skeleton(job.build), mesh
        unplaced = jax.eval_shape(self._state, weights_of(self.skeleton))
        self._shardings = sharding.place(unplaced, mesh)
        self.abstract_state = jax.tree.map(lambda leaf, where: leaf.update(sharding=where), unplaced, self._shardings)
        everywhere = NamedSharding(mesh, PartitionSpec())
        on_cpu = isinstance(mesh, Mesh) and mesh.devices.flat[0].platform == "cpu"
        jit = functools.partial(jax.jit, compiler_options=target.CPU_OPTIONS if on_cpu else None)
        changing = functools.partial(jit, donate_argnums=0, out_shardings=(self._shardings, everywhere))
        self.update, self._finish = changing(self._update), changing(self._apply)
        self._lane = jit(self._of_lane, static_argnames="parts")
        self.evaluate = jit(self._evaluate, out_shardings=everywhere)

    def step(self, state: TrainState, batch: Batch, step: Any) -> tuple[TrainState, dict[str, Any]]:
        """`update`. On a lone CPU, parts of the batch run side by side where that gives the same result."""
        if (parts := self.parts(len(batch[STOP]))) == 1:
            return self.update(state, batch, step)
        found = lanes.side_by_side(
            lambda part: jax.block_until_ready(self._lane(state, batch, step, part, parts=parts)), range(parts)
        )
        return self._finish(state, found, np.asarray(batch[STOP]).any(), step)

    def parts(self, rows: int) -> int:
        return lanes.dividing(rows // self._config.accumulate) if self._divisible else 1

    @functools.cached_property
    def _divisible(self) -> bool:
        """Code from outside may compare rows, as batch statistics and contrastive losses do."""
        task = getattr(self._job.loss, "__self__", self._job.loss)
        code = [task, *(layer for _, layer in nnx.iter_modules(self.skeleton))]
        known = all(getattr(part, "__module__", "").startswith(("sonax.", "flax.")) for part in code)
        small = sum(x.size for x in self.abstract_state["weights"].values()) <= _MOST_WEIGHTS_IN_LANES
        return known and small and "variables" not in self.abstract_state

    def initial_state(self) -> TrainState:
        """Draws each weight that is not given, directly in its sharding. Values do not depend on the mesh."""

        def initialise(given: Weights, seed: int) -> TrainState:
            return self._state(weights_of(self._job.build(rngs=nnx.Rngs(prng.key(seed)))) | given)

        given = sharding.from_host(self._job.given, sharding.place(dict(self._job.given), self._mesh))
        return jax.jit(initialise, out_shardings=self._shardings)(given, np.int32(self._config.seed))

    def model_flops(self, batch: Batch) -> float:
        """Three times the forward pass, as is usual: with all of attention, and without recomputation or optimiser."""
        with target.tracing_for("other"):  # A new function, so that no trace is shared with `evaluate`.
            program = jax.make_jaxpr(lambda *given: self._evaluate(*given))(self.abstract_state, batch).jaxpr
        return 3 * flops.count(partial_eval.dce_jaxpr(program, [True] * len(program.outvars))[0])

    def activation_bytes(self, batch: Batch) -> int:
        """What the forward pass keeps for the backward one, before any fusion: an upper estimate."""

        def residuals(state: TrainState, batch: Batch) -> Any:
            every = final_weights(state)
            return jax.vjp(lambda own: self._loss(every | own, batch, prng.key(0))[0].total, state["weights"])[1]

        weights = {slot.shape for slot in weights_of(self.skeleton).values()}
        kept = jax.tree.leaves(jax.eval_shape(residuals, self.abstract_state, batch))
        return sum(leaf.size * leaf.dtype.itemsize for leaf in kept if leaf.shape not in weights)

    def _state(self, weights: Weights) -> TrainState:
        parameters, constants = (weights_of(self.skeleton, kind) for kind in (nnx.Param, Constant))
        state: TrainState = {"weights": {}, "frozen": {}}
        for name, value in weights.items():
            frozen = name in constants or self._job.is_frozen(name)
            state.setdefault("frozen" if frozen else "weights" if name in parameters else "variables", {})[name] = value
        state |= {"skipped": jnp.zeros((), jnp.int32), "skipped_in_a_row": jnp.zeros((), jnp.int32)}
        state["optimizer"] = self._optimizer.init(state["weights"])
        return state | ({"average": state["weights"]} if self._config.ema else {})

    def _loss(self, weights: Weights, batch: Batch, key: jax.Array | None) -> tuple[Loss, Weights]:
        """Also the weights after the forward pass, which may update statistics. Without a key it evaluates."""
        module = with_precision(assemble(self.skeleton, weights, key), self._config.dtype)
        module.eval() if key is None else module.train()
        with jax.sharding.use_abstract_mesh(self._mesh.abstract_mesh):
            flatten_products(module, training=True)
            store_residuals(module)
            return self._job.loss(module, batch), weights_of(module)

    def _evaluate(self, state: TrainState, batch: Batch) -> Loss:
        return self._loss(final_weights(state), batch, None)[0]

    def _gradients(self, state: TrainState, batch: Batch, key: jax.Array) -> Found:
        def of_part(variables: Weights, part: Batch, key: jax.Array) -> Found:
            def total(weights: Weights) -> tuple[jax.Array, tuple[Loss, Weights]]:
                loss, after = self._loss(weights | variables | state["frozen"], part, key)
                return loss.total, (loss, {name: after[name] for name in variables})

            gradients, (loss, updated) = jax.grad(total, has_aux=True)(state["weights"])
            return gradients, loss, updated

        def add(sums: Any, inputs: tuple[Batch, jax.Array]) -> tuple[Any, None]:
            found = of_part(sums[2], *inputs)
            return (*jax.tree.map(jnp.add, sums[:2], found[:2]), found[2]), None

        variables = state.get("variables", {})
        if (parts := self._config.accumulate) == 1:
            return of_part(variables, batch, key)
        # Part i takes every n-th row, so each device keeps its own rows.
        split = jax.tree.map(lambda x: x.reshape(-1, parts, *x.shape[1:]).swapaxes(0, 1), batch)
        shapes = jax.eval_shape(of_part, variables, jax.tree.map(lambda x: x[0], split), key)
        zeros = (*jax.tree.map(jnp.zeros_like, shapes[:2]), variables)
        return jax.lax.scan(add, zeros, (split, jax.random.split(key, parts)))[0]

    def _of_lane(self, state: TrainState, batch: Batch, step: jax.Array, part: jax.Array, parts: int) -> Found:
        own = jax.tree.map(lambda x: x.reshape(parts, -1, *x.shape[1:])[part], batch)
        return self._gradients(state, own, prng.for_part(self._key(step), part))

    def _key(self, step: jax.Array) -> jax.Array:
        return jax.random.fold_in(prng.key(self._config.seed), ~step)

    def _update(self, state: TrainState, batch: Batch, step: jax.Array) -> tuple[TrainState, dict[str, Any]]:
        return self._apply(state, [self._gradients(state, batch, self._key(step))], batch[STOP].any(), step)

    def _apply(
        self, state: TrainState, found: list[Found], stop: jax.Array, step: jax.Array
    ) -> tuple[TrainState, dict[str, Any]]:
        config = self._config
        gradients, loss, variables = functools.reduce(optax.tree.add, found)
        gradients = jax.tree.map(lambda gradient: gradient / jnp.maximum(loss.tokens, 1), gradients)
        updates, moments = self._optimizer.update(gradients, state["optimizer"], state["weights"])
        changed = {"weights": optax.apply_updates(state["weights"], updates), "optimizer": moments}
        changed |= {"variables": variables} if variables else {}
        if config.ema:
            share = 1 - jnp.minimum(config.ema, step / (step + 9))  # so that the random start fades quickly
            changed["average"] = optax.incremental_update(changed["weights"], state["average"], share)

        norm, rate = optax.tree.norm(gradients), schedule(config)(step - 1 - state["skipped"])
        finite = jnp.isfinite(loss.total) & jnp.isfinite(norm) & jnp.isfinite(optax.tree.norm(updates))
        state = state | optax.tree.where(finite, changed, {name: state[name] for name in changed})
        state["skipped"] += ~finite
        state["skipped_in_a_row"] = jnp.where(finite, 0, state["skipped_in_a_row"] + 1)
        metrics = {"learning_rate": rate, "gradient_norm": norm, "tokens": loss.tokens, STOP: stop}
        return state, loss.means() | metrics | {name: state[name] for name in ("skipped", "skipped_in_a_row")}


def final_weights(state: TrainState) -> Weights:
    return state.get("average", state["weights"]) | state.get("variables", {}) | state.get("frozen", {})
