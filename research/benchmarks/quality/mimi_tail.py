"""Distils `data/mimi_tail` from Mimi's decoder.

    python research/benchmarks/quality/mimi_tail.py latents latents.npy CORPUS...
    python research/benchmarks/quality/mimi_tail.py train latents.npy data/mimi_tail

The second step holds 3 GB for each hour of latents.
"""

import dataclasses
import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

import sonax
from sonax import corpus, sharding
from sonax.checkpoints.tensors import save_tensors
from sonax.codecs import codec_tensors
from sonax.layers.padding import CausalPadding
from sonax.layers.positions import Span
from sonax.layers.weights import fingerprint, skeleton, weights_of
from sonax.models import mimi
from sonax.models.mimi_tail import Tail, TailConfig
from sonax.pretrained import mimi as importer
from sonax.training.config import TrainConfig
from sonax.training.job import Job, Loss
from sonax.training.trainer import STOP, Trainer, final_weights
from sonax.tuning import lanes
from sonax.tuning.compiled import compiled

CONFIG = TailConfig(kept=5, inputs=256, samples=20, width=128, layers=2)
TRAIN = TrainConfig(steps=10_000, schedule="linear", warmup=100, weight_decay=0.01)
FRAMES, ROWS, SAMPLES = 32, 16, 5120  # that Mimi decodes at a time; of a batch; of a row
WINDOWS, POWER, PHASE_SHARE = (128, 1024), 0.3, 0.3
GAIN = 0.01  # of the output in training, which brings its weights to the scale of the others


def latents(out, *sources):
    """Of recordings through 8, 12 or 32 codebooks, and of the starter's voices saying their texts."""
    codec, starter, rng = sonax.load_codec("kyutai/mimi", 32), sonax.load(), np.random.default_rng(0)
    found, texts = [], []
    for clip in (clip for source in sources for clip in corpus.load(corpus.read(source))):
        codes_TK, kept = codec.encode(clip.audio.samples, clip.audio.rate), rng.choice([8, 12, 32, 32])
        found.append(codec.latent(codes_TK) - codec.split(codes_TK, kept)[:, kept:])
        texts += [clip.row.text] * (clip.seconds < 6)
    for speaker in starter.speakers[:4] * 8 + starter.speakers[4::3]:
        said = starter.generate(rng.choice(texts, 4).tolist(), speaker=speaker, distilled=False)
        found += [codec.latent(speech.codes) for speech in said]
    np.save(out, np.concatenate(found).astype(np.float16))


class Spy(nnx.Module):
    def __call__(self, x_BTC, _):
        self.seen = nnx.data(x_BTC)
        return x_BTC


@compiled
def lesson(decoder, latents_FE):
    """What goes into the layers that the tail stands for, and the samples that come out of them."""
    decoder.seanet.layers.insert(CONFIG.kept, spy := Spy())
    state = mimi.initial_state(decoder, rows=1, most_frames=None)
    samples_1FS, _ = decoder(latents_FE[None], Span.whole(1, FRAMES), state)
    return spy.seen[0].astype(jnp.bfloat16), samples_1FS.reshape(-1, CONFIG.samples)


def compressed(x_BS, size):
    """Magnitudes raised to a power, which weighs quiet sounds about as hearing does; and those with their phases."""
    hops_BTH = x_BS.reshape(len(x_BS), -1, size // 4)
    frames_BTW = jnp.concatenate([hops_BTH[:, n : hops_BTH.shape[1] - 3 + n] for n in range(4)], axis=-1)
    spectra_BTF = jnp.fft.rfft(frames_BTW * np.hanning(size)) * size**-0.5
    squares_BTF = spectra_BTF.real**2 + spectra_BTF.imag**2 + 1e-11
    return squares_BTF ** (POWER / 2), spectra_BTF * squares_BTF ** (POWER / 2 - 0.5)


def loss(tail, batch):
    padding = CausalPadding(jnp.zeros((ROWS, 4096)), jnp.ones((ROWS, 1), bool))
    found_BS = GAIN * tail(batch["inputs"].astype(jnp.float32), padding)[:, -SAMPLES:, 0]
    wanted_BS, total = batch["samples"].reshape(ROWS, -1)[:, -SAMPLES:], 0
    for size in WINDOWS:
        magnitudes, phased = map(jnp.subtract, compressed(found_BS, size), compressed(wanted_BS, size))
        total += ((1 - PHASE_SHARE) * magnitudes**2 + PHASE_SHARE * (phased.real**2 + phased.imag**2)).mean()
    decibels = 10 * jnp.log10(wanted_BS.var(1) / (found_BS - wanted_BS).var(1)).mean()
    return Loss(1e3 * total, jnp.ones(()), {"signal_to_error": decibels})


def train(source, out):
    raw, tensors = codec_tensors("kyutai/mimi")
    teacher = importer.load(skeleton(mimi.Decoder, importer.translate(raw, 2)), tensors)
    latents_NE = np.load(source).astype(np.float32)
    pieces = np.split(latents_NE, range(FRAMES, len(latents_NE), FRAMES))[:-1]
    lessons = lanes.side_by_side(lambda piece: jax.device_get(lesson(teacher, piece)), pieces)
    inputs_NC, samples_NS = map(np.concatenate, zip(*lessons, strict=True))
    del lessons

    job = Job(build=lambda rngs: Tail(CONFIG, rngs=rngs), given={}, is_frozen=lambda _: False, loss=loss, train=None)
    trainer = Trainer(job, TRAIN, sharding.make_mesh(TRAIN.mesh, jax.local_devices()[:1]))
    state, rng = trainer.initial_state(), np.random.default_rng(0)
    length = SAMPLES // CONFIG.samples + 8  # since the first steps lack their context
    for step in range(1, TRAIN.steps + 1):
        steps_BT = rng.integers(len(inputs_NC) - length, size=(ROWS, 1)) + np.arange(length)
        batch = {"inputs": inputs_NC[steps_BT], "samples": samples_NS[steps_BT], STOP: np.zeros(ROWS, bool)}
        state, metrics = trainer.update(state, batch, np.int32(step))
        if step % 500 == 0:
            print(f"step {step}: loss {metrics['loss']:.3f}, {metrics['signal_to_error']:.1f} dB", flush=True)

    weights = {name: x * (GAIN if name.startswith("write.") else 1) for name, x in final_weights(state).items()}
    save_tensors(Path(out, "model.safetensors"), jax.tree.map(np.float16, weights))
    config = dataclasses.replace(CONFIG, teacher=fingerprint(weights_of(teacher.seanet)))
    Path(out, "config.json").write_text(json.dumps(dataclasses.asdict(config)) + "\n")


if __name__ == "__main__":
    sonax.setup()
    {"latents": latents, "train": train}[sys.argv[1]](*sys.argv[2:])
