"""Samples a turn of a conversation from CSM."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sonax.audio.wave import Audio
from sonax.decoding import drivers, loop
from sonax.decoding.sampling import Noise, SamplingParams, sample
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.layers.cache import Cache
from sonax.layers.positions import Span
from sonax.models.csm import AUDIO, Csm
from sonax.tasks.audio.speech import Options, Request
from sonax.tasks.audio.synthesiser import MAX_SECONDS, Synthesiser
from sonax.tasks.csm import turns as layout
from sonax.tuning.compiled import compiled
from sonax.tuning.shapes import full_batch, length_bucket, padded

Carried = tuple[Cache | None, jax.Array]  # the cache, and each row's next position
Turn = tuple[str | int, str, PathLike | Audio]  # who spoke, what they said, and its recording
_TEXT_END = -1  # a frame of it stands for the token that ends the text


@functools.partial(compiled, static=("capacity",))
def begin(
    model: Csm, prompts: layout.Steps, lengths_B: jax.Array, limits_B: jax.Array, *, capacity: int
) -> loop.DecodeState:
    """Reads each prompt, short of the token that ends its text, into the cache."""
    x_BTD = model.read(*jax.tree.map(jnp.asarray, prompts))
    batch, steps, _ = x_BTD.shape
    empty = model.backbone.empty_cache(batch, length_bucket(steps) + capacity)
    _, cache = model.backbone(x_BTD, Span.padded(lengths_B, steps), cache=empty)
    first_BK = jnp.full((batch, model.config.codebooks), _TEXT_END, jnp.int32)
    return loop.begin(first_BK, limits_B, capacity, (cache, lengths_B))


@functools.partial(compiled, static=("size",), donate=(1,))
def advance(
    model: Csm, state: loop.DecodeState, noise: Noise, goal: loop.Goal, params: SamplingParams, *, size: int
) -> loop.DecodeState:
    """`size` is the number of codes that the codec has. The model's further ids are never drawn."""
    config = model.config

    def step(last_BK: jax.Array, carried: Carried) -> tuple[jax.Array, Carried]:
        cache, positions_B = carried
        tokens_B1 = jnp.where(last_BK[:, :1] == _TEXT_END, config.text_end, AUDIO)
        x_B1D = model.read(tokens_B1, jnp.maximum(last_BK, 0)[:, None])
        states_B1D, cache = model.backbone(x_B1D, Span.at(positions_B), cache=cache)
        return states_B1D, (cache, positions_B + 1)

    def select(states_B1D: jax.Array, state: loop.DecodeState) -> loop.DecodeState:
        uniforms_BK = loop.at_steps(noise.uniforms_BTK, state.steps_B)

        def draw(logits_B1V: jax.Array, k: Any) -> jax.Array:
            logits_BV, temperature = logits_B1V[:, 0, :size].astype(jnp.float32), params.temperatures_K[k]
            return sample(logits_BV, uniforms_BK[:, k], temperature, params.top_k, params.top_p)[:, None]

        def after(k: Any, x_BKD: jax.Array, cache: Cache | None) -> tuple[jax.Array, Cache | None]:
            """Draws the code that follows codebook `k`."""
            depths_BKD, cache = model.depth(x_BKD, cache)
            return draw(model.depth.logits(depths_BKD[:, -1:], k), k + 1), cache

        def deeper(carried: tuple[jax.Array, Cache | None], k: jax.Array) -> tuple[Any, jax.Array]:
            carried = after(k, model.read_codes(carried[0], k), carried[1])
            return carried, carried[0][:, 0]

        first_B1 = draw(model.first(states_B1D), 0)
        x_B2D = jnp.concatenate([states_B1D, model.read_codes(first_B1)], axis=1)
        second = after(0, x_B2D, model.depth.stack.empty_cache(len(x_B2D), config.codebooks))
        _, rest_KB = jax.lax.scan(deeper, second, jnp.arange(1, config.codebooks - 1))
        frame_BK = jnp.concatenate([first_B1, second[0], rest_KB.T], axis=1)
        return loop.append(state, frame_BK, (frame_BK[:, :-1] == config.end_code).all(1))

    return loop.decode(step, select, state, goal)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CsmOptions(Options):
    speaker: int
    earlier: tuple[layout.Steps, ...]


class CsmSynthesiser(Synthesiser):
    def options(  # type: ignore[override]
        self, *, turns: PathLike | Iterable[Turn] | None = None, speaker: str | int | None = None, **settings: Any
    ) -> CsmOptions:
        """`turns` is the conversation so far: (speaker, text, audio) for each turn, or a corpus whose rows they are."""
        options, known = super().options(**settings), self.task.metadata["speakers"]
        sampling = options.sampling
        if options.tags or options.negative or sampling.drawn_codebooks or {sampling.speed, sampling.guidance} != {1}:
            raise InputError("CSM takes no tags, negative prompt, speed, guidance or drawn_codebooks")
        heard = _heard(turns or ())
        names = [name for name, *_ in heard]
        name = next(str(each) for each in (speaker, sampling.speaker, *names[:1], *known) if each is not None)
        if name not in (*known, *names) and not layout.is_number(name):
            raise unknown("speaker", name, {*known, *names})
        numbers = layout.numbered([*names, name], {} if self.task.metadata.get("imported") else known)
        ids = layout.encode(self.tokenizer, ((numbers[who], text) for who, text, _ in heard))
        clips = [audio.resample(self.codec.rate).samples for *_, audio in heard]
        codes = self.codec.encode(clips, self.codec.rate) if clips else []
        earlier = tuple(layout.Steps.of(self.config.model, *turn) for turn in zip(ids, codes, strict=True))
        return CsmOptions(**vars(options), speaker=numbers[name], earlier=earlier)

    def _voice(self, speaker: str | None, prompt: Any) -> None:
        if prompt:
            raise InputError("CSM needs a clip's text too; give the clip as an earlier turn, with --turns or turns=")

    def _start(self, requests: Sequence[Request], options: Any) -> drivers.Batch:
        rows, config = full_batch(requests, options.sampling.batch), self.config.model
        ids = layout.encode(self.tokenizer, ((options.speaker, row.text) for row in rows))
        prompts = [layout.Steps.join([*options.earlier, layout.Steps.of(config, each)]) for each in ids]
        lengths_B = np.array([len(prompt.tokens_T) - 1 for prompt in prompts], np.int32)
        least_B, most_B = np.array([self._bounds(len(each), options) for each in ids], np.int32).T
        if (room_B := config.context - 1 - lengths_B).min() < 1:
            raise InputError(
                f"the text and the earlier turns take {lengths_B.max() + 1} steps, which fills the model's context of "
                f"{config.context}; give fewer turns, or set piece_characters"
            )
        limits_B, steps = np.minimum(most_B, room_B), length_bucket(int(lengths_B.max()), 16)
        capacity = length_bucket(int(limits_B.max()) + 1)
        given = layout.Steps(*(padded([x[:-1] for x in column], steps) for column in zip(*prompts, strict=True)))
        state = begin(self.module, given, lengths_B, limits_B, capacity=capacity)
        noise = options.noise(rows, least_B, capacity, config.codebooks)
        return drivers.Batch(state, noise, len(rows), {slot: (row, ()) for slot, row in enumerate(requests)})

    def _runner(self, options: Options) -> drivers.Run:
        params = options.params(self.config.model.codebooks)
        return functools.partial(advance, self.module, params=params, size=self.task.metadata["codes"]["size"])

    def _steps(self, frames: int) -> int:
        return frames

    def _codes(self, row: loop.DecodeState) -> np.ndarray:
        return np.asarray(row.tokens_BTK[0, : min(row.steps_B[0], row.lengths_B[0])])


def _heard(turns: PathLike | Iterable[Turn]) -> list[tuple[str, str, Audio]]:
    from sonax import corpus
    from sonax.audio.io import read_audio

    if not isinstance(turns, str | os.PathLike):
        return [(str(who), text, clip if isinstance(clip, Audio) else read_audio(clip)) for who, text, clip in turns]
    heard, seconds = [], 0.0
    for item in corpus.load(corpus.read(turns)):
        if isinstance(item, corpus.Rejected) or item.audio is None:
            raise InputError(str(item) if isinstance(item, corpus.Rejected) else f"{item.row.origin}: it has no audio")
        if (seconds := seconds + item.seconds) > MAX_SECONDS:
            raise InputError(f"{turns} lasts over {MAX_SECONDS} s, far more than the model's context; give a few turns")
        heard.append((item.row.speaker, item.row.text, item.audio))
    return heard
