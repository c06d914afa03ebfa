"""Samples codes from the joint language model."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sonax.decoding import drivers, loop
from sonax.decoding.sampling import Noise, SamplingParams, sample
from sonax.decoding.search import NEVER
from sonax.errors import InputError
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.models.token_lm import TokenLm
from sonax.tasks.audio import metadata
from sonax.tasks.audio.speech import Options, Request
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.base import Task
from sonax.tokens.joint import JointTokenizer
from sonax.tuning.compiled import compiled
from sonax.tuning.shapes import full_batch, length_bucket, padded

Carried = tuple[Cache | None, jax.Array]  # the cache, and each row's next position
_AUDIO_START = -1  # stands for it among output ids


def joint_tokenizer(task: Task) -> JointTokenizer:
    codes = metadata.code_space(task.metadata)
    return JointTokenizer(task.tokenizers["text"], codes.size, codes.codebooks)


@functools.partial(compiled, static=("capacity",))
def begin(
    model: TokenLm, ids_BS: jax.Array, lengths_B: jax.Array, limits_B: jax.Array, *, capacity: int
) -> loop.DecodeState:
    """Reads each prompt, short of its `<AUDIO_START>`, into the cache."""
    batch, steps = ids_BS.shape
    _, cache = model(
        ids_BS,
        Span.padded(lengths_B, steps),
        cache=model.stack.empty_cache(batch, length_bucket(steps) + capacity),
    )
    return loop.begin(jnp.full((batch, 1), _AUDIO_START, jnp.int32), limits_B, capacity, (cache, lengths_B))


@functools.partial(compiled, static=("joint",), donate=(1,))
def advance(
    model: TokenLm,
    state: loop.DecodeState,
    noise: Noise,
    goal: loop.Goal,
    params: SamplingParams,
    *,
    joint: JointTokenizer,
) -> loop.DecodeState:
    def step(last_B1: jax.Array, carried: Carried) -> tuple[jax.Array, Carried]:
        cache, positions_B = carried
        ids_B1 = jnp.where(last_B1 == _AUDIO_START, joint.audio_start_id, joint.to_input(last_B1))
        logits, cache = model(ids_B1, Span.at(positions_B), cache=cache)
        return logits.values()[:, 0], (cache, positions_B + 1)

    def select(logits_BV: jax.Array, state: loop.DecodeState) -> loop.DecodeState:
        """Only the codebook whose turn it is may be drawn from, and the end only between frames."""
        size, (frame_B, k_B) = joint.codebook_size, jnp.divmod(state.steps_B, joint.codebooks)
        end_B = jnp.where((k_B == 0) & (frame_B >= noise.least_B), logits_BV[:, joint.end_id], NEVER)
        own_BV = loop.at_steps(logits_BV[:, : joint.codebooks * size].reshape(len(k_B), -1, size), k_B)
        uniform_B = loop.at_steps(noise.uniforms_BTK.reshape(len(k_B), -1), state.steps_B)
        choices_BV = jnp.concatenate([own_BV, end_B[:, None]], axis=1)
        codes_B = sample(choices_BV, uniform_B, params.temperatures_K[k_B, None], params.top_k, params.top_p)
        ends_B = codes_B == size
        return loop.append(state, jnp.where(ends_B, joint.end_id, k_B * size + codes_B)[:, None], ends_B)

    return loop.decode(step, select, state, goal)


class JointSynthesiser(Synthesiser):
    def __init__(self, task: Task, module: TokenLm):
        super().__init__(task, module)
        self.joint, self._context = joint_tokenizer(task), task.config.model.context

    def options(self, **settings: Any) -> Options:  # type: ignore[override]
        options = super().options(**settings)
        sampling = options.sampling
        if (
            options.tags
            or options.negative
            or sampling.speed != 1
            or sampling.guidance != 1
            or sampling.drawn_codebooks
        ):
            raise InputError(
                "a joint language model takes no tags, negative prompt, speed, guidance or drawn_codebooks"
            )
        return options

    def _start(self, requests: Sequence[Request], options: Options) -> drivers.Batch:
        rows, codebooks = full_batch(requests, options.sampling.batch), self.joint.codebooks
        prompts = [self.joint.prompt(row.text)[:-1] for row in rows]
        lengths_B = np.array(list(map(len, prompts)), np.int32)
        least_B, most_B = np.array([self._bounds(length - 1, options) for length in lengths_B], np.int32).T
        if (room_B := (self._context - 1 - lengths_B) // codebooks).min() < 1:
            raise InputError(f"the text's {lengths_B.max()} tokens fill the model's context of {self._context}")
        limits_B = np.minimum(most_B, room_B) * codebooks
        capacity = length_bucket(int(limits_B.max()) + 1)
        ids_BS = padded(prompts, length_bucket(int(lengths_B.max()), 16))
        state = begin(self.module, ids_BS, lengths_B, limits_B, capacity=capacity)
        noise = options.noise(rows, least_B, -(-capacity // codebooks), codebooks)
        return drivers.Batch(state, noise, len(rows), {slot: (row, ()) for slot, row in enumerate(requests)})

    def _runner(self, options: Options) -> drivers.Run:
        return functools.partial(advance, self.module, params=options.params(self.joint.codebooks), joint=self.joint)

    def _steps(self, frames: int) -> int:
        return frames * self.joint.codebooks

    def _codes(self, row: loop.DecodeState) -> np.ndarray:
        frames = min(row.steps_B[0], row.lengths_B[0]) // self.joint.codebooks
        ids_T = np.asarray(row.tokens_BTK[0, : self._steps(int(frames))])
        return ids_T.reshape(-1, self.joint.codebooks) % self.joint.codebook_size
