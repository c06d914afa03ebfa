"""Each check gives an error and its limit. The expected values come from the plain paths, on the CPU."""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np

from device import musicgen
from device.musicgen import TOY
from sonax import sharding
from sonax.layers.config import StackConfig
from sonax.layers.positions import Mask, Span
from sonax.layers.seanet import SeanetConfig
from sonax.layers.weights import assemble, skeleton
from sonax.models import mimi
from sonax.training.config import TrainConfig
from sonax.tuning import kernels, reference, target, tpu_decode
from sonax.tuning.streaming import Streamer

CPU = jax.local_devices(backend="cpu")[0]
SHAPE = (1, 64) if TOY else (2, 512)  # layers and width


@contextlib.contextmanager
def plainly_on_cpu():
    with jax.default_device(CPU), target.tracing_for("other"):
        yield


def relative_error(got, wanted):
    pairs = zip(*(jax.tree.leaves(jax.device_get(tree)) for tree in (got, wanted)), strict=True)
    return np.max([abs(np.float32(ours) - plain).max() / abs(plain).max() for ours, plain in pairs])


def kernel(function, kind, dtype, width):
    """On packed rows, with gradients, or for one step against a cache that is partly filled."""
    steps = 128 if TOY else 640
    q, k, v = np.random.default_rng(0).normal(0, 0.3, (3, 2, 2, steps, width)).astype(dtype)
    segments_BT = np.int32(np.digitize(np.arange(steps), [0, 70, steps - 20]) % 3 * np.array([[1], [2]]))
    span = Span(segments_BT, np.asarray(Span.of(segments_BT).positions_BT))
    mask = {
        "causal": Mask(span, span, causal=True),
        "encoder": Mask(span, span),
        "window": Mask(span, span, causal=True, window=32),
        "cross": Mask(span, Span(segments_BT % 4, span.positions_BT)),
        "decode": Mask(Span(*(part[:, 69:70] for part in span)), span, causal=True, filled=np.int32(70)),
    }[kind]

    def run(attend, q, k, v):
        if kind == "decode":
            return attend(q[:, :, :1], k, v, mask)
        y, pull_back = jax.vjp(lambda *qkv: attend(*qkv, mask), q, k, v)
        return y, pull_back(v)

    with plainly_on_cpu():
        wanted = jax.jit(functools.partial(run, reference.attend))(*map(np.float32, (q, k, v)))
    return relative_error(jax.jit(functools.partial(run, function))(q, k, v), wanted), 3e-2


def training(dtype, limit):
    """Three steps with Muon, on a mesh of all the devices."""
    weights = musicgen.drawn(musicgen.builder(*SHAPE))
    batch = musicgen.batch([[70, 50], [128]] * jax.device_count(), 128)

    def steps(kernel, devices, dtype):
        config = TrainConfig(dtype=dtype, learning_rate=1e-3, warmup=1, mesh=sharding.MeshConfig(fsdp="auto"))
        mesh = sharding.make_mesh(config.mesh, devices)
        trainer = musicgen.trainer(musicgen.builder(*SHAPE, kernel), weights, config, mesh)
        state, found = trainer.initial_state(), []
        for step in (1, 2, 3):
            state, metrics = trainer.update(state, sharding.global_batch([batch], 1, mesh), np.int32(step))
            found += [metrics["loss"], metrics["gradient_norm"]]
        return found

    with plainly_on_cpu():
        wanted = steps("xla", [CPU], "float32")
    with jax.default_matmul_precision("highest" if dtype == "float32" else "default"):
        return relative_error(steps("auto", jax.devices(), dtype), wanted), limit


def greedy_decoding():
    """The share of codes that differ."""
    weights = musicgen.drawn(musicgen.builder(*SHAPE))
    with plainly_on_cpu():
        wanted = musicgen.decoder(musicgen.builder(*SHAPE, "xla"), weights, "float32")(2, 100, temperature=0)
    with jax.default_matmul_precision("highest"):
        got = musicgen.decoder(musicgen.builder(*SHAPE), weights, "float32")(2, 100, temperature=0)
    return (got != wanted).mean(), 0


def mimi_codes():
    """The share that differ, with no precision set from outside. A near tie may go either way."""
    width, layers, filters = (64, 1, 2) if TOY else (512, 8, 64)
    seanet = SeanetConfig(
        width=width, filters=filters, ratios=(8, 6, 5, 4), last_kernel=3, shortcut=False, lstm_layers=0
    )
    stack = StackConfig(layers=layers, width=width, heads=width // 64, hidden=4 * width, rope_base=1e4, window=250)
    config = mimi.MimiConfig(
        seanet=seanet, stack=stack, rate=24000, codebooks=8, codebook_size=2048, codebook_width=256
    )
    weights, shapes = musicgen.drawn(functools.partial(mimi.Encoder, config)), skeleton(mimi.Encoder, config)
    clips = np.random.default_rng(0).normal(0, 0.1, (4, 64, config.hop)).astype(np.float32)

    @jax.jit
    def whole(weights):
        encoder = assemble(shapes, weights)
        return encoder(jnp.asarray(clips), Span.whole(4, 64), mimi.initial_state(encoder, rows=4, most_frames=64))[0]

    with plainly_on_cpu():
        wanted = np.asarray(whole(weights))
    got = Streamer(assemble(shapes, jax.device_put(weights)), mimi.initial_state)(list(clips))
    return (np.stack(got) != wanted).mean(), 5e-3


def every():
    served = {
        "cuda": [(kernels.flash, kind) for kind in ("causal", "encoder", "window")],
        "tpu": [(kernels.splash, kind) for kind in ("causal", "window", "cross")] + [(tpu_decode.attend, "decode")],
    }
    narrow, wide = [(jnp.bfloat16, 64), (jnp.bfloat16, 128)], [(np.float32, 64)]
    for platform in served if TOY else served.keys() & {target.platform()}:
        for function, kind in served[platform]:
            for dtype, width in wide if TOY else narrow + wide * (platform == "tpu"):
                name = f"{platform} kernel, {kind}, {np.dtype(dtype).name}, heads of {width}"
                yield name, functools.partial(kernel, function, kind, dtype, width)
    yield "training, float32", functools.partial(training, "float32", 2e-3)
    yield "training, bfloat16", functools.partial(training, "bfloat16", 5e-2)
    yield "greedy decoding", greedy_decoding
    yield "Mimi's codes", mimi_codes
