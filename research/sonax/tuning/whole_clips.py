"""`MirrorCodec.encode` and `decode` for clips of any lengths. An accelerator runs those two in padded batches.

A CPU splits a SEANet in two: the layers that resample are local, and take windows; the others need a whole clip.
"""

import functools
import math
from typing import Any

import jax
import numpy as np

from sonax.layers.padding import ReflectPadding
from sonax.layers.positions import Span
from sonax.layers.seanet import Seanet, Upsample, convolutions
from sonax.tuning import layouts, target
from sonax.tuning.compiled import compiled
from sonax.tuning.convolution import with_winograd
from sonax.tuning.layouts import Clips

_BATCH_SECONDS = 64
_WINDOW_SAMPLES = (12_000, 36_000)
_ROW_FRAMES = 1024


def tuned(model: Any) -> Any:
    if target.on_cpu() and not isinstance(model.decoder, Seanet):
        with_winograd(model.decoder)
    return model


def encode(model: Any, clips: Clips) -> Clips:
    hop = model.config.seanet.hop
    if not target.on_cpu():
        return _by_length(compiled(type(model).encode), model, clips, hop)
    return _by_length(_quantise, model, _in_windows(model, "encoder", clips, (hop, 1)))


def decode(model: Any, latents: Clips, gap: int) -> Clips:
    def vocode(latent_BFE: np.ndarray, span: Span) -> np.ndarray:
        extra = (0, layouts.bucket(latent_BFE.shape[1]) - latent_BFE.shape[1])
        padded = np.pad(latent_BFE, ((0, 0), extra, (0, 0))), np.pad(span.segments_BT, ((0, 0), extra))
        return np.asarray(_vocode(model, *padded))

    if not target.on_cpu():
        return _by_length(compiled(type(model).decode), model, latents)
    if not isinstance(model.decoder, Seanet):
        return layouts.packed(vocode, latents, gap=gap, frames=_ROW_FRAMES)
    return _in_windows(model, "decoder", _by_length(_expand, model, latents), (1, model.config.seanet.hop))


def _by_length(stage: layouts.Program, model: Any, clips: Clips, hop: int = 1) -> Clips:
    frames = _BATCH_SECONDS * model.config.rate // model.config.seanet.hop
    return layouts.by_length(functools.partial(stage, model), clips, batch_frames=frames, hop=hop)


def _in_windows(model: Any, side: str, clips: Clips, steps: tuple[int, int]) -> Clips:
    seanet, reach, rate = getattr(model, side), 0.0, 1  # in frames, and steps a frame, going outward from the latent
    for layer in list(seanet.layers)[_parts(seanet)[1]][:: 1 if seanet.decoder else -1]:
        for conv in convolutions(layer):
            rate *= conv.stride
            reach += (conv.context if model.config.causal else math.ceil(conv.context / 2)) / rate
        rate *= layer.stride if isinstance(layer, Upsample) else 1
    run, sizes = functools.partial(_resample, model, side=side), [-(-n // max(steps)) for n in _WINDOW_SAMPLES]
    return layouts.in_windows(run, clips, steps=steps, sizes=sizes, margin=math.ceil(reach))


def _parts(seanet: Seanet) -> tuple[slice, slice]:
    """The layers at the frame rate, and those that resample."""
    outer = 1 + bool(seanet.config.lstm_layers)
    return (slice(outer), slice(outer, None)) if seanet.decoder else (slice(-outer, None), slice(-outer))


def _part(model: Any, x_BTC: jax.Array, lengths_B: jax.Array, *, side: str, number: int = 1) -> jax.Array:
    return (seanet := getattr(model, side))(
        x_BTC, ReflectPadding(lengths_B, model.config.causal), _parts(seanet)[number]
    )


_resample = compiled(_part, static=("side",))
_quantise = compiled(lambda model, *given: model.quantizer(_part(model, *given, side="encoder", number=0)))
_expand = compiled(lambda model, *given: _part(model, *given, side="decoder", number=0))
_vocode = compiled(lambda model, *given: model.decoder(*given), fft=True)
