import json

import numpy as np
import pytest

import sonax
from sonax.checkpoints.tensors import save_tensors
from sonax.layers.weights import skeleton, weights_of
from sonax.models.mirror_codec import MirrorCodec
from sonax.pretrained import wavtokenizer
from sonax.tuning import target

YAML = """
model:
  init_args:
    feature_extractor: {init_args: {dowmsamples: [8, 5, 4, 2], vq_bins: 4096}}
    backbone: {init_args: {input_channels: 512, dim: 768, intermediate_dim: 2304, num_layers: 12}}
"""


@pytest.fixture(scope="module")
def original_folder(shared, tmp_path_factory):
    stored = np.load(shared / "golden" / "wavtokenizer_tiny.npz")
    folder = tmp_path_factory.mktemp("wavtokenizer")
    (folder / "config.json").write_text(json.dumps(json.loads(str(stored["config"])) | {"model_type": "wavtokenizer"}))
    save_tensors(folder / "model.safetensors", {k[8:]: v for k, v in stored.items() if k.startswith("weights/")})
    return folder


@pytest.fixture(scope="module")
def original(shared, original_folder):
    return sonax.load_codec(original_folder), np.load(shared / "golden" / "wavtokenizer_tiny.npz")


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
    shapes = skeleton(
        MirrorCodec, wavtokenizer.translate(wavtokenizer.original_config(tmp_path / "model.ckpt"), tensors)
    )
    assert (
        weights_of(wavtokenizer.load(shapes, tensors | {"multiperioddisc.w": np.ones(1)})).keys()
        == weights_of(shapes).keys()
    )
    with pytest.raises(sonax.InputError, match="unknown tensors.*backbone.extra"):
        wavtokenizer.load(shapes, tensors | {"backbone.extra": np.ones(1)})
    del tensors["backbone.convnext.11.gamma"]
    with pytest.raises(sonax.InputError, match="lacks.*gamma"):
        wavtokenizer.load(shapes, tensors)


@pytest.mark.parametrize("folder", ["musicgen1", "musicgen2"])
@pytest.mark.parametrize("name", ["long", "short"])
def test_encodec_encodes_as_transformers_does(golden, folder, name):
    expected = np.load(golden / folder / "expected.npz")
    np.testing.assert_array_equal(
        sonax.load_codec(golden / folder).encode(expected[name], 8000), expected[f"{name}_codes"]
    )


@pytest.mark.parametrize("folder", ["musicgen1", "musicgen2", "wavtokenizer"])
@pytest.mark.slow
def test_windows_and_packed_rows_equal_the_plain_model(golden, folder, request):
    path = request.getfixturevalue("original_folder") if folder == "wavtokenizer" else golden / folder
    tuned, rng = sonax.load_codec(path), np.random.default_rng(0)
    clips = [rng.normal(size=size).astype(np.float32) for size in (48_001, 700)]
    codes = tuned.encode(clips, tuned.rate)
    with target.tracing_for("other"):
        plain = sonax.load_codec(path)
        wanted = plain.encode(clips, plain.rate), plain.decode(codes)
    assert (np.concatenate(codes) == np.concatenate(wanted[0])).mean() > 0.999
    for audio, same in zip(tuned.decode(codes), wanted[1], strict=True):
        np.testing.assert_allclose(audio.samples, same.samples, atol=1e-5 * max(1, abs(same.samples).max()))


def test_no_clips_and_empty_ones_are_no_error(original):
    codec, _ = original
    assert codec.encode([], 24_000) == codec.decode([]) == []
    assert codec.decode(np.zeros((0, 1), int)).samples.shape == (0,)
    with pytest.raises(sonax.InputError, match="at most 300 s"):
        codec.decode(np.zeros((round(301 * codec.frame_rate), 1), int))
