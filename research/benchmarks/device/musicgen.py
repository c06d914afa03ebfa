"""MusicGen's shape with random weights, trained and decoded by the same programs as the commands use."""

import functools

import jax
import numpy as np
from flax import nnx

from sonax.decoding import loop
from sonax.decoding.sampling import Noise, SamplingParams
from sonax.layers.config import StackConfig
from sonax.layers.weights import assemble, skeleton, weights_of
from sonax.models.codec_lm import CodecLm, CodecLmConfig, Prompt
from sonax.models.heads import HeadConfig
from sonax.models.heads.delay import DelayHead
from sonax.models.text_encoder import EncoderConfig
from sonax.tasks.text_to_audio import objective, programs
from sonax.tokens.codes import CodeSpace
from sonax.training.job import Job
from sonax.training.trainer import STOP, Trainer
from sonax.tuning import prng
from sonax.tuning.precision import with_precision

TOY = jax.default_backend() == "cpu"
CODES, CODEBOOKS, VOCABULARY, TEXT = 2048, 4, 1000, 64


def builder(layers, width, kernel="auto"):
    def build(rngs):
        sizes = {"width": width, "heads": width // 64, "kernel": kernel}
        style = {"norm": "layer", "norm_bias": True, "activation": "gelu", "gated": False}
        config = CodecLmConfig(
            text=EncoderConfig(stack=StackConfig(layers=1, hidden=64, relative_bias="shared", **sizes)),
            decoder=StackConfig(layers=layers, hidden=4 * width, **sizes, **style),
            ends=False,
            sinusoids=True,
            project_text=False,
        )
        codes = CodeSpace(size=CODES, spaces=(CODEBOOKS,), width=128, frame_rate=50, fingerprint="")
        head = DelayHead(HeadConfig(width=width, codes=codes), rngs=rngs)
        return CodecLm(config, {"text": VOCABULARY}, head, rngs=rngs)

    return build


def drawn(build):
    """Weights that are the same on any device."""
    return jax.device_get(jax.jit(lambda: weights_of(build(rngs=nnx.Rngs(prng.key(0)))))())


def trainer(build, weights, config, mesh):
    job = Job(
        build=build, given=weights, is_frozen=lambda name: name.startswith("text."), loss=objective.loss, train=None
    )
    return Trainer(job, config, mesh)


def batch(rows, frames):
    """`rows` lists the lengths of the clips in each. A row's text is shared out among its clips."""
    rng, segments_BT = np.random.default_rng(0), np.zeros((len(rows), frames), np.int32)
    for row, lengths in zip(segments_BT, rows, strict=True):
        row[: sum(lengths)] = np.repeat(1 + np.arange(len(lengths)), lengths)
    segments_BS = segments_BT[:, :: frames // TEXT]
    codes_BTK = rng.integers(CODES, size=(*segments_BT.shape, CODEBOOKS), dtype=np.int32)
    return {
        "targets": np.where(segments_BT[..., None], codes_BTK, np.int32(CODES)),
        "segments": segments_BT,
        "real": segments_BT > 0,
        "text": rng.integers(VOCABULARY, size=segments_BS.shape, dtype=np.int32),
        "text_segments": segments_BS,
        "text_shown": segments_BS,
        STOP: np.zeros(len(rows), bool),
    }


def decoder(build, weights, precision):
    module = with_precision(assemble(skeleton(build), jax.device_put(weights)), precision)
    return functools.partial(_decode, module)


def _decode(module, sentences, steps, temperature=1.0):
    """With a guidance of 3 and the top 250 codes."""
    rng, capacity = np.random.default_rng(0), -(-steps // 128) * 128
    ids_BS = rng.integers(VOCABULARY, size=(2 * sentences, TEXT), dtype=np.int32)
    shown_BS = np.tile(np.array([[1], [0]], np.int32), (sentences, TEXT))
    encoded = programs.encode(module, {"text": Prompt(ids_BS, shown_BS, shown_BS)}, None)
    limits_N = np.full(sentences, steps, np.int32)
    state, context = programs.begin(module, encoded, None, limits_N, capacity=capacity, last_empty=True)
    noise = Noise(rng.random((sentences, capacity, CODEBOOKS), np.float32), limits_N)
    params = SamplingParams(np.full(CODEBOOKS, temperature, np.float32), np.float32(1), np.float32([3]), 250, 0)
    return np.asarray(programs.advance(module, state, (context, noise), loop.Goal(limits_N), params).tokens_BTK)[
        :, :steps
    ]
