import json

import numpy as np
import pytest

import sonax
from sonax.checkpoints.tensors import save_tensors
from sonax.layers.weights import shapes
from sonax.models.mirror_codec import MirrorCodec
from sonax.pretrained import wavtokenizer

YAML = """
model:
  init_args:
    feature_extractor: {init_args: {dowmsamples: [8, 5, 4, 2], vq_bins: 4096}}
    backbone: {init_args: {input_channels: 512, dim: 768, intermediate_dim: 2304, num_layers: 12}}
"""


@pytest.fixture(scope="module")
def original(shared, tmp_path_factory):
    stored = np.load(shared / "golden" / "wavtokenizer_tiny.npz")
    folder = tmp_path_factory.mktemp("wavtokenizer")
    (folder / "config.json").write_text(json.dumps(json.loads(str(stored["config"])) | {"model_type": "wavtokenizer"}))
    save_tensors(folder / "model.safetensors", {k[8:]: v for k, v in stored.items() if k.startswith("weights/")})
    return sonax.load_codec(folder), stored


@pytest.mark.parametrize("name", ["long", "short"])
def test_wavtokenizer_matches_the_original_though_padded(original, name):
    codec, stored = original
    codes = codec.encode(stored[f"{name}/input"][0], 24_000)
    np.testing.assert_array_equal(codes, stored[f"{name}/codes"][0].T)
    np.testing.assert_allclose(codec.decode(codes).samples, stored[f"{name}/output"][0], atol=1e-4)


def test_a_batched_row_equals_the_clip_alone(original):
    codec, stored = original
    clips = [stored["long/input"][0, :length] for length in (1900, 61, 700, 1201)]
    codes = codec.encode(clips, 24_000)
    for clip, together, decoded in zip(clips, codes, codec.decode(codes), strict=True):
        np.testing.assert_array_equal(codec.encode(clip, 24_000), together)
        np.testing.assert_allclose(codec.decode(together).samples, decoded.samples, atol=1e-4)


@pytest.mark.parametrize(("rate", "ratios"), [("40", "6, 5, 5, 4"), ("75", "8, 5, 4, 2")])
def test_every_key_of_the_full_models_is_used_or_known(shared, tmp_path, rate, ratios):
    keys = json.loads((shared / "golden" / "wavtokenizer_keys.json").read_text())[rate]
    tensors = {name: np.broadcast_to(np.float32(1), shape) for name, shape in keys.items()}
    (tmp_path / "model.yaml").write_text(YAML.replace("8, 5, 4, 2", ratios))
    skeleton = MirrorCodec(wavtokenizer.translate(wavtokenizer.original_config(tmp_path / "model.ckpt"), tensors))
    assert wavtokenizer.load(skeleton, tensors | {"multiperioddisc.w": np.ones(1)}).keys() == shapes(skeleton).keys()
    with pytest.raises(sonax.InputError, match="unknown tensors.*backbone.extra"):
        wavtokenizer.load(skeleton, tensors | {"backbone.extra": np.ones(1)})
    del tensors["backbone.convnext.11.gamma"]
    with pytest.raises(sonax.InputError, match="lacks.*gamma"):
        wavtokenizer.load(skeleton, tensors)


@pytest.mark.parametrize("folder", ["musicgen1", "musicgen2"])
@pytest.mark.parametrize("name", ["long", "short"])
def test_encodec_encodes_as_transformers_does(golden, folder, name):
    expected = np.load(golden / folder / "expected.npz")
    np.testing.assert_array_equal(
        sonax.load_codec(golden / folder).encode(expected[name], 8000), expected[f"{name}_codes"]
    )


@pytest.mark.parametrize("folder", ["musicgen1", "musicgen2"])
def test_the_margin_of_a_window_hides_its_edges(golden, folder):
    codec = sonax.load_codec(golden / folder)
    model, rng = codec._model, np.random.default_rng(0)
    samples = rng.normal(size=600 * codec.hop + 1).astype(np.float32)
    for stage, clip, seanet, steps in (
        (MirrorCodec.downsample, samples, model.encoder, (codec.hop, 1)),
        (MirrorCodec.upsample, rng.normal(size=(601, 16)).astype(np.float32), model.decoder, (1, codec.hop)),
    ):
        row = np.pad(clip, [(0, -len(clip) % steps[0])] + [(0, 0)] * (clip.ndim - 1))[None]
        at_once = codec._program(stage)(row, np.array([len(clip)]))[0]
        np.testing.assert_allclose(codec._in_windows(stage, [clip], seanet, steps)[0], at_once, atol=1e-5)


def test_no_clips_and_empty_ones_are_no_error(original):
    codec, _ = original
    assert codec.encode([], 24_000) == codec.decode([]) == []
    assert codec.decode(np.zeros((0, 1), int)).samples.shape == (0,)
    with pytest.raises(sonax.InputError, match="at most 300 s"):
        codec.decode(np.zeros((round(301 * codec.frame_rate), 1), int))
