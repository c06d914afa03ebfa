"""Which language a window is in, and whether another takes over within it."""

from typing import NamedTuple

import numpy as np

from sonax.decoding.whisper import Controls
from sonax.layers.attention import Memory
from sonax.models.recogniser import Recogniser
from sonax.tasks.speech_to_text import programs
from sonax.tasks.speech_to_text.windows import Window

_PARTS, _PART_SECONDS = 8, 3.5  # a window's speech is checked in so many parts, of at least this length
_SURE = 0.8


class Language(NamedTuple):
    code: str | None
    rivals: frozenset[str] = frozenset()  # others that it could well be
    changes_at: float | None = None


def detect(model: Recogniser, controls: Controls, window: Window, memory: Memory, step_seconds: float) -> Language:
    """The likeliest language is the one that OpenAI detects. With little speech, far less likely ones are rivals."""
    codes, ids = zip(*controls.languages, strict=True)
    times_S, speech = np.arange(memory.states_BSD.shape[1]) * step_seconds, window.speech_until(window.seconds)
    count = int(np.clip(speech // _PART_SECONDS, 1, _PARTS))
    parts_S = np.minimum(window.speech_until(times_S) / speech * count + 1, count) * (times_S < window.seconds)
    found = programs.language_odds(model, memory, parts_S.astype(np.int32), np.array(ids, np.int32), parts=_PARTS)
    whole_L, parts_PL = np.asarray(found)[0], np.asarray(found)[1 : count + 1]
    best, least = int(whole_L.argmax()), whole_L.max() * (0.1 if speech >= _PART_SECONDS else 0.01)
    rivals = frozenset(code for code, odds in zip(codes, whole_L, strict=True) if odds >= least) - {codes[best]}
    others_L = parts_PL.max(0) * (np.arange(len(codes)) != best)
    if count == 1 or others_L.max() < _SURE:
        return Language(codes[best], rivals)
    margins_P = np.cumsum(np.log(parts_PL[:, best] + 1e-3) - np.log(parts_PL[:, others_L.argmax()] + 1e-3))
    before = 1 + abs(2 * margins_P - margins_P[-1])[:-1].argmax()  # the parts that lean most the other way to the rest
    return Language(codes[best], rivals, float(times_S[np.argmax(parts_S >= before + 1)]))
