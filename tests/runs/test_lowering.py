"""Every bundled recipe's steps lower for TPU. That proves neither that they compile there nor that they fit."""

import functools
import json

import jax
import numpy as np
import pytest

import sonax
from sonax import config as recipes
from sonax import sharding
from sonax.runs.dry_run import planned
from sonax.tuning import compiled, target

DEVICES = {"voice-1500m": 256, "voice-300m": 32, "song": 64}
ALWAYS_RUN = ("joint-reference", "csm-lora")


def stand_ins(name, golden):
    """Tiny codecs and encoders in place of those that a test cannot fetch. The models keep their width."""
    recipe, musicgen = recipes.read_recipe(name), golden / "musicgen1"
    changes = {"data.dev_share": 0} | ({"codec.name": str(musicgen), "codec.codebooks": 3} if "codec" in recipe else {})
    if recipe["task"] == "csm":
        return changes | {"codec.name": str(golden / "csm"), "codec.codebooks": None}, golden / "csm"
    if "tags" in recipe:
        changes |= {"tags.vocab": str(musicgen), "model.tags.pretrained": str(golden / "umt5")}
    for stack in ("decoder", "stack", "text.stack", "encoder.stack", "decoder.stack"):
        changes |= {key: 1 for key in [f"model.{stack}.layers"] if any(recipes.values_at(recipe, [key]))}
    initial = {"whisper": "openai/whisper-tiny", "musicgen": musicgen, "wav2vec2": golden / "wav2vec2-base"}
    return changes, initial.get(name.removesuffix("-finetune"))


class Lowered(Exception):
    pass


def lower_decoding(task, monkeypatch, audio):
    """Runs a prediction in which each program is lowered for TPU, and gives zeros. It stops at the decode loop."""
    program = compiled.program.__wrapped__

    def lowered(function, *structure):
        def run(*arguments, **options):
            static = {name: options.pop(name) for name in structure[2]}
            call = functools.partial(program(function, *structure).__wrapped__, **static)
            exported = jax.export.export(jax.jit(call), platforms=["tpu"])(*arguments, **options)
            if function.__name__ in ("advance", "best_path"):
                raise Lowered(function.__name__)
            return exported.out_tree.unflatten([np.zeros(aval.shape, aval.dtype) for aval in exported.out_avals])

        return run

    monkeypatch.setattr(compiled, "program", lowered)
    model = task.predictor(task.skeleton)
    with pytest.raises(Lowered):
        if hasattr(model, "transcribe"):
            model.transcribe(audio, language="en", vad=False)
        else:
            model.generate("The baker")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in ALWAYS_RUN)) for name in recipes.recipes()],
)
def test_train_and_decode_steps_lower(name, golden, tiny_corpus, sample_clips, tmp_path, monkeypatch):
    rows = map(json.loads, tiny_corpus.read_text().splitlines()[:4])
    rows = [
        row | {"language": "en", "audio_filepath": str(tiny_corpus.with_name(row["audio_filepath"]))} for row in rows
    ]
    (manifest := tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    changes, init = stand_ins(name, golden)
    mesh = functools.partial(sharding.abstract_mesh, devices=DEVICES.get(name, 1))
    plan = planned(name, sonax.prepare(name, manifest, tmp_path / "data", changes), changes, init, mesh)
    with target.tracing_for("tpu"):
        exported = jax.export.export(plan.trainer.update, platforms=["tpu"])(
            plan.trainer.abstract_state, plan.batch, np.int32(1)
        )
        lower_decoding(plan.task, monkeypatch, sample_clips[0])
    assert exported.nr_devices == DEVICES.get(name, 1)
    assert "tpu_custom_call" in exported.mlir_module() or name not in DEVICES
    if name == "voice-1500m":
        kernel = plan.trainer.abstract_state["weights"]["decoder.layers.0.mlp.up.kernel"]
        assert kernel.sharding.shard_shape(kernel.shape) == (2048 // 256, 5632)
