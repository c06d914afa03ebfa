"""From features to tokens, with Whisper's guards against silence and loops."""

import functools
import zlib
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from sonax.decoding import drivers, loop
from sonax.decoding.ctc import collapse
from sonax.decoding.search import best_row
from sonax.decoding.whisper import Controls
from sonax.layers.attention import Memory
from sonax.models.recogniser import Encoded
from sonax.tasks.base import Model
from sonax.tasks.speech_to_text import programs, waveforms
from sonax.tasks.speech_to_text.programs import SearchConfig
from sonax.tasks.speech_to_text.prompts import normaliser_of
from sonax.tasks.speech_to_text.recipe import DecodingConfig
from sonax.tuning.layouts import each_row
from sonax.tuning.shapes import full_batch, length_bucket

# Whisper's own thresholds: for a window without speech, and for a text that is stuck in a loop.
_SILENCE, _DOUBT, _COMPRESSION = 0.6, -1.0, 2.4
_RETRY_TEMPERATURES = (0.4, 0.8)


class Searcher:
    def __init__(self, model: Model, controls: Controls | None):
        self._module, self._model, self._controls = model.module, model.config.model, controls
        self._tokenizer, self._normalise = model.tokenizer, normaliser_of(model.task)

    def texts(
        self, features: Sequence[np.ndarray], prefix: list[int], decoding: DecodingConfig, stamps: bool
    ) -> list[list[int]]:
        """Each clip's tokens, prefix included; none for a window without speech."""
        encode, model = functools.partial(programs.encode, self._module), self._model
        if model.encoder.waveform:
            memories = waveforms.memories(self._module, list(map(self._normalise, features)), decoding.batch)
        else:
            memories = each_row(encode, list(map(self._padded, features)), decoding.batch)
        ctc_weight = decoding.ctc_weight if model.ctc and model.decoder else float(model.ctc)
        if ctc_weight == 1 and decoding.beam == 1:
            paths = [programs.best_path(self._module, memory) for memory in memories]
            return [prefix + collapse(np.asarray(path_T), self._module.end_id) for path_T in paths]

        config = SearchConfig(decoding.beam, ctc_weight, decoding.length_penalty, self._controls, stamps)
        texts = self._search(memories, prefix, config, decoding.batch)
        for temperature in _RETRY_TEMPERATURES if self._controls else ():
            for number in [number for number, tokens in enumerate(texts) if self._loops(tokens)]:
                (texts[number],) = self._search([memories[number]], prefix, config._replace(beam=1), 1, temperature)
        return texts

    def _padded(self, features_TF: np.ndarray) -> tuple[np.ndarray, np.int32]:
        frames = len(features_TF)
        padding = 0 if self._model.encoder.hears_padding else length_bucket(frames, least=256) - frames
        return np.pad(self._normalise(features_TF), ((0, padding), (0, 0))), np.int32(frames)

    def _search(
        self, memories: list[Memory], prefix: list[int], config: SearchConfig, batch: int, temperature: float = 0
    ) -> list[list[int]]:
        def start(numbers: Sequence[int]) -> drivers.Batch:
            memory = _stacked(full_batch([memories[number] for number in numbers], batch))
            limits_N = self._most_tokens(np.asarray(memory.real_BS).sum(1))
            capacity = length_bucket(int(self._most_tokens(np.array(memory.states_BSD.shape[1]))) + 1)
            state, encoded = programs.begin(self._module, memory, limits_N, config=config, capacity=capacity)
            return drivers.Batch(state, encoded, len(limits_N), dict(enumerate(numbers)))

        def run(state: loop.DecodeState, encoded: Encoded, goal: loop.Goal) -> loop.DecodeState:
            uniforms_T = np.random.default_rng(0).random(state.tokens_BTK.shape[1], np.float32)
            heat = (np.float32(temperature), uniforms_T) if temperature else None
            return programs.advance(self._module, state, encoded, goal, np.array(prefix, np.int32), heat, config=config)

        def tokens(found: loop.DecodeState) -> list[int]:
            row = best_row(found, config.length_penalty)
            confident = found.scores_B[row] / (found.lengths_B[row] - len(prefix) + 1) >= _DOUBT
            spoken = confident or found.no_speech_B[row] <= _SILENCE
            return found.tokens_BTK[row, : found.lengths_B[row], 0].tolist() if spoken else []

        finished = dict(drivers.completed(run, start, range(len(memories)), batch))
        return [tokens(finished[number]) for number in range(len(memories))]

    def _most_tokens(self, steps: np.ndarray) -> np.ndarray:
        context = self._model.decoder.context if self._model.decoder else np.inf
        return np.minimum(2 * steps + 15, context - 1).astype(np.int32)

    def _loops(self, tokens: list[int]) -> bool:
        text = self._tokenizer.decode(tokens).encode()
        return len(text) > _COMPRESSION * len(zlib.compress(text))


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
