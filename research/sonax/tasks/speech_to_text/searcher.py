"""From an encoder's states to tokens, with Whisper's retries."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sonax.decoding import drivers, loop
from sonax.decoding.ctc import collapse
from sonax.layers.attention import Memory
from sonax.tasks.base import Model
from sonax.tasks.speech_to_text import programs
from sonax.tasks.speech_to_text.programs import SearchConfig
from sonax.tasks.speech_to_text.prompts import Prompts
from sonax.tasks.speech_to_text.recipe import DecodingConfig
from sonax.tuning import lanes
from sonax.tuning.attention import BLOCK

# OpenAI's thresholds: the odds of no speech, a text's mean log-probability, and how well a repetitive text compresses.
_SILENCE, _DOUBT, _COMPRESSION = 0.6, -1.0, 2.4
_REFILL = 4  # long windows that are readied at a time, since each waits with a cache of its own
LEAST_SPEECH_SECONDS = 0.3  # less may go without words
_FASTEST_SPEECH = 30  # characters a second


class Request(NamedTuple):
    memory: Memory  # of one row
    prefix: list[int]
    steps: int  # of the memory that hold audio
    speech_seconds: float
    rounded: bool  # the same for all that are searched together


class Found(NamedTuple):
    tokens: list[int]  # after the prefix; none for a window without speech
    score: float = 0.0  # their mean log-probability
    repeats: bool = False
    loops: bool = False  # it repeats itself without end, or more often than the speech has time for


class Searcher:
    def __init__(self, model: Model, prompts: Prompts, decoding: DecodingConfig, checked: bool):
        self._module, self._model, self._tokenizer = model.module, model.config.model, model.tokenizer
        self._controls, self._context = prompts.controls, np.array(prompts.context(decoding.prompt), np.int32)
        self._temperatures = decoding.temperatures if self._controls else ()
        ctc_weight = decoding.ctc_weight if self._model.ctc and self._model.decoder else float(self._model.ctc)
        self._checked, self._heads = checked, dict[Any, jax.Array]()
        stamps = bool(self._controls) and decoding.timestamps
        self._config = SearchConfig(decoding.beam, ctc_weight, decoding.length_penalty, self._controls, stamps, False)

    def texts(self, requests: Sequence[Request], batch: int) -> list[Found]:
        """Whisper samples at ever higher temperatures while a text loops or is unlikely, and keeps the best."""
        if self._config.ctc_weight == 1 and self._config.beam == 1:
            paths = [programs.best_path(self._module, request.memory) for request in requests]
            return [Found(collapse(np.asarray(path_T), self._module.end_id)) for path_T in paths]
        found = self._search(requests, batch, None)
        for temperature in self._temperatures:
            failed = [number for number, each in enumerate(found) if each.loops or each.score < _DOUBT]
            retried = self._search([requests[number] for number in failed], batch, np.float32(temperature))
            for number, other in zip(failed, retried, strict=True):
                if other.tokens:
                    found[number] = max(found[number], other, key=lambda each: (not each.loops, each.score))
        return found

    def _search(self, requests: Sequence[Request], batch: int, temperature: np.float32 | None) -> list[Found]:
        config = self._config._replace(rounded=any(request.rounded for request in requests))
        config = config if temperature is None else config._replace(beam=1)

        head_DV = self._head() if config.rounded and self._model.decoder.tied else None

        def start(numbers: Sequence[int]) -> drivers.Batch:
            memories, prefixes, steps, *_ = zip(*_filled([requests[n] for n in numbers], batch), strict=True)
            memory, limits_N = _stacked(memories), self._most_tokens(np.array(steps))
            capacity = -(-int(self._most_tokens(memory.states_BSD.shape[1]) + len(self._context) + 1) // BLOCK) * BLOCK
            state, encoded = programs.begin(
                self._module, memory, limits_N, self._context, config=config, capacity=capacity
            )
            given = programs.Given(encoded, jax.device_put(np.array(prefixes, np.int32)))
            return drivers.Batch(state, given, len(limits_N), dict(enumerate(numbers)))

        def run(state: loop.DecodeState, given: programs.Given, goal: loop.Goal) -> loop.DecodeState:
            return programs.advance(self._module, state, given, goal, temperature, head_DV, config=config)

        refill = min(batch, _REFILL) if config.rounded else batch
        finished = dict(drivers.completed(run, start, range(len(requests)), batch, refill=refill))
        return [self._judged(finished[number], request) for number, request in enumerate(requests)]

    def _head(self) -> jax.Array:
        if (device := lanes.own_device()) not in self._heads:
            self._heads[device] = programs.rounded_head(self._module)
        return self._heads[device]

    def _most_tokens(self, steps: np.ndarray | int) -> np.ndarray:
        context = self._model.decoder.context if self._model.decoder else np.inf
        return np.minimum(2 * steps + 15, context - 1 - len(self._context)).astype(np.int32)

    def _judged(self, state: loop.DecodeState, request: Request) -> Found:
        tokens = state.tokens_BTK[0, len(request.prefix) : state.lengths_B[0], 0].tolist()
        score = float(state.scores_B[0]) / (len(tokens) + 1)
        if self._controls is None:
            return Found(tokens, score)
        # The odds that anything is said count as part of the score, which weighs only on a stray word or two.
        silence = float(state.no_speech_B[0])
        if silence > _SILENCE and score + np.log(max(1 - silence, 1e-9)) / (len(tokens) + 1) < _DOUBT:
            return Found([], -np.inf if self._checked and request.speech_seconds >= LEAST_SPEECH_SECONDS else 0.0)
        text = self._tokenizer.decode(tokens)
        repeats = len(text.encode()) > _COMPRESSION * len(zlib.compress(text.encode()))
        endless = state.lengths_B[0] >= self._most_tokens(request.steps)
        return Found(
            tokens, score, repeats, repeats and bool(endless or len(text) > _FASTEST_SPEECH * request.speech_seconds)
        )


def _filled(requests: list[Request], most: int) -> list[Request]:
    """One request runs alone; more are repeated up to a multiple of four."""
    return (requests * 4)[: min(-(-len(requests) // 4) * 4, most)] if len(requests) > 1 else requests


@jax.jit
def _joined(memories: Sequence[Memory]) -> Memory:
    return jax.tree.map(lambda *rows: jnp.concatenate(rows), *memories)


def _stacked(memories: Sequence[Memory]) -> Memory:
    """Pads first, so that a mix of lengths compiles nothing new."""
    steps = max(memory.states_BSD.shape[1] for memory in memories)

    def widened(row: jax.Array) -> jax.Array:
        missing = steps - row.shape[1]
        return jnp.pad(row, [(0, 0), (0, missing), (0, 0)][: row.ndim]) if missing else row

    return _joined(jax.tree.map(widened, list(memories)))
