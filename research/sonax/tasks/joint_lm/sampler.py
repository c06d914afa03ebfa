"""Samples codes from the joint language model."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sonax.decoding import drivers, loop
from sonax.decoding.sampling import Draws, Rules, sample
from sonax.decoding.search import NEVER
from sonax.decoding.shapes import full_batch, length_bucket, padded
from sonax.errors import InputError
from sonax.layers.attention import BLOCK
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.layers.weights import compiled
from sonax.models.token_lm import TokenLm
from sonax.tasks.audio import facts
from sonax.tasks.audio.recipe import AudioRecipe
from sonax.tasks.audio.speech import Request, Style, Ticket
from sonax.tasks.audio.synthesiser import Synthesiser
from sonax.tasks.bundle import Bundle
from sonax.tokens.joint import JointTokenizer

Carried = tuple[Cache | None, jax.Array]  # the cache, and each row's next position
_AUDIO_START = -1  # stands for it among output ids


def joint_tokenizer(bundle: Bundle) -> JointTokenizer:
    codes = facts.code_space(bundle)
    return JointTokenizer(bundle.tokenizers["text"], codes.size, codes.codebooks)


def begin(model: TokenLm, ids_BS: jax.Array, lengths_B: jax.Array, limits_B: jax.Array, *, capacity: int) -> loop.State:
    """Reads each prompt, short of its `<AUDIO_START>`, into the cache."""
    batch, steps = ids_BS.shape
    _, cache = model(
        ids_BS,
        Span.padded(lengths_B, steps),
        cache=model.stack.empty_cache(batch, -(-steps // BLOCK) * BLOCK + capacity),
    )
    return loop.begin(jnp.full((batch, 1), _AUDIO_START), limits_B, capacity, (cache, lengths_B))


def advance(
    model: TokenLm, state: loop.State, draws: Draws, goal: loop.Goal, rules: Rules, *, joint: JointTokenizer, top_k: int
) -> loop.State:
    def step(last_B1: jax.Array, carried: Carried) -> tuple[jax.Array, Carried]:
        cache, positions_B = carried
        ids_B1 = jnp.where(last_B1 == _AUDIO_START, joint.audio_start_id, joint.to_input(last_B1))
        x_B1D, cache = model(ids_B1, Span.at(positions_B), cache=cache)
        return model.logits(x_B1D[:, 0]), (cache, positions_B + 1)

    def select(logits_BV: jax.Array, state: loop.State) -> loop.State:
        """Only the codebook whose turn it is may be drawn from, and the end only between frames."""
        size, (frame_B, k_B) = joint.codebook_size, jnp.divmod(state.steps_B, joint.codebooks)
        end_B = jnp.where((k_B == 0) & (frame_B >= draws.least_B), logits_BV[:, joint.end_id], NEVER)
        own_BV = loop.at_steps(logits_BV[:, : joint.codebooks * size].reshape(len(k_B), -1, size), k_B)
        uniform_B = loop.at_steps(draws.uniforms_BTK.reshape(len(k_B), -1), state.steps_B)
        choices_BV = jnp.concatenate([own_BV, end_B[:, None]], axis=1)
        codes_B = sample(choices_BV, uniform_B, rules.temperatures_K[k_B, None], top_k, rules.top_p)
        ends_B = codes_B == size
        return loop.append(state, jnp.where(ends_B, joint.end_id, k_B * size + codes_B)[:, None], ends_B)

    return loop.decode(step, select, state, goal)


class JointSynthesiser(Synthesiser):
    def __init__(self, config: AudioRecipe, bundle: Bundle, skeleton: TokenLm, context: int):
        super().__init__(config, bundle)
        self.joint, self._context = joint_tokenizer(bundle), context
        weights = jax.device_put(dict(bundle.weights))
        self._begin = compiled(begin, skeleton, weights, static=("capacity",))
        self._advance = compiled(
            functools.partial(advance, joint=self.joint), skeleton, weights, static=("top_k",), donate=(0,)
        )

    def style(self, **options: Any) -> Style:  # type: ignore[override]
        style = super().style(**options)
        sampling = style.sampling
        if style.tags or style.negative or sampling.speed != 1 or sampling.guidance != 1 or sampling.drawn_codebooks:
            raise InputError(
                "a joint language model takes no tags, negative prompt, speed, guidance or drawn_codebooks"
            )
        return style

    def _start(self, requests: Sequence[Request], style: Style) -> drivers.Batch:
        rows, codebooks = full_batch(requests, style.sampling.batch), self.joint.codebooks
        prompts = [self.joint.prompt(row.text)[:-1] for row in rows]
        lengths_B = np.array(list(map(len, prompts)), np.int32)
        least_B, most_B = np.array([self._bounds(length - 1, style) for length in lengths_B], np.int32).T
        if (room_B := (self._context - 1 - lengths_B) // codebooks).min() < 1:
            raise InputError(f"the text's {lengths_B.max()} tokens fill the model's context of {self._context}")
        limits_B = np.minimum(most_B, room_B) * codebooks
        capacity = length_bucket(int(limits_B.max()) + 1)
        ids_BS = padded(prompts, length_bucket(int(lengths_B.max()), 16))
        state = self._begin(ids_BS, lengths_B, limits_B, capacity=capacity)
        draws = style.draws(rows, least_B, -(-capacity // codebooks), codebooks)
        return drivers.Batch(state, draws, len(rows), dict(enumerate(map(Ticket, requests))))

    def _runner(self, style: Style) -> drivers.Run:
        return functools.partial(self._advance, rules=style.rules(self.joint.codebooks), top_k=style.sampling.top_k)

    def _steps(self, frames: int) -> int:
        return frames * self.joint.codebooks

    def _codes(self, row: loop.State) -> np.ndarray:
        frames = min(row.steps_B[0], row.lengths_B[0]) // self.joint.codebooks
        ids_T = np.asarray(row.tokens_BTK[0, : self._steps(int(frames))])
        return ids_T.reshape(-1, self.joint.codebooks) % self.joint.codebook_size
