"""Every bundled recipe's steps lower for TPU. That proves neither that they compile there nor that they fit."""

import json

import jax
import numpy as np
import pytest

import sonax
from sonax import config as recipes
from sonax.layers import target, weights
from sonax.runs.dry_run import rehearse
from sonax.tasks import task_for

DEVICES = {"voice-1500m": 256, "voice-300m": 32, "song": 64}


def stand_ins(name, golden):
    """Tiny codecs and encoders in place of those that a test cannot fetch. The models keep their size."""
    recipe, musicgen = recipes.read_recipe(name), golden / "musicgen1"
    changes = {"data.dev_share": 0} | ({"codec.name": str(musicgen), "codec.codebooks": 3} if "codec" in recipe else {})
    if "tags" in recipe:
        changes |= {"tags.vocab": str(musicgen), "model.tags.pretrained": str(golden / "umt5")}
    if name == "voice-300m":
        changes["model.decoder.kernel"] = "pallas"
    return changes, {"whisper-finetune": "openai/whisper-tiny", "musicgen-finetune": musicgen}.get(name)


class Lowered(Exception):
    pass


def lower_decoding(bundle, monkeypatch, audio):
    """Runs a prediction in which each program is lowered for TPU, and gives zeros. It stops at the decode loop."""

    def compiled(function, skeleton, _, *, static=(), donate=()):
        def run(*arguments, **options):
            def call(values, *arguments):
                return function(weights.assemble(skeleton, values), *arguments, **options)

            exported = jax.export.export(jax.jit(call), platforms=["tpu"])(weights.shapes(skeleton), *arguments)
            if (name := getattr(function, "func", function).__name__) in ("advance", "best_path"):
                raise Lowered(name)
            return exported.out_tree.unflatten([np.zeros(aval.shape, aval.dtype) for aval in exported.out_avals])

        return run

    for module in ("text_to_audio.sampler", "joint_lm.sampler", "speech_to_text.searcher"):
        monkeypatch.setattr(f"sonax.tasks.{module}.compiled", compiled)
    model = task_for(bundle.recipe).predictor(bundle)
    with pytest.raises(Lowered):
        model.transcribe(audio, language="en") if hasattr(model, "transcribe") else model.generate("The baker")


@pytest.mark.parametrize("name", recipes.recipes())
def test_train_and_decode_steps_lower(name, golden, tiny_corpus, sample_clips, tmp_path, monkeypatch):
    rows = [row | {"language": "en"} for row in map(json.loads, tiny_corpus.read_text().splitlines())][:4]
    (manifest := tiny_corpus.with_name(f"{name}.jsonl")).write_text("\n".join(map(json.dumps, rows)))
    changes, init = stand_ins(name, golden)
    rehearsal = rehearse(name, sonax.prepare(name, manifest, tmp_path, changes), changes, init, DEVICES.get(name, 1))
    with target.accelerator():
        exported = jax.export.export(rehearsal.stepper.update, platforms=["tpu"])(
            rehearsal.stepper.abstract_state, rehearsal.batch, np.int32(1)
        )
        lower_decoding(rehearsal.bundle, monkeypatch, sample_clips[0])
    assert exported.nr_devices == DEVICES.get(name, 1)
    assert ("tpu_custom_call" in exported.mlir_module()) == (name == "voice-300m")
    if name == "voice-1500m":
        kernel = rehearsal.stepper.abstract_state["weights"]["decoder.layers.0.mlp.up.kernel"]
        assert kernel.sharding.shard_shape(kernel.shape) == (2048 // 64, 5632)
