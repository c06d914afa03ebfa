import numpy as np
import pytest

from sonax.audio.features import FeatureConfig, extract
from sonax.audio.normalise import Normaliser
from sonax.corpus import store
from sonax.errors import InputError
from sonax.pipeline.batching import BatchingConfig
from sonax.pipeline.inputs import fit_normaliser
from sonax.pipeline.speech import SpeechPipeline
from sonax.pipeline.windows import split_batches
from sonax.text import TextConfig, build_tokenizer

FBANK = FeatureConfig()


@pytest.fixture
def prepare(tmp_path):
    """Stores audio (1-D) or features (2-D). Example i has the i + 1 tokens 10, 11, ..."""

    def prepare(arrays, languages=None):
        examples = []
        for i, array in enumerate(arrays):
            name, rate = ("audio", 16000) if array.ndim == 1 else ("features", 100)
            language = languages[i] if languages else ""
            label = store.Label(id=f"u{i}", text="x", seconds=len(array) / rate, language=language)
            examples.append(store.Example(label, {name: array, "tokens": np.arange(10, 11 + i, dtype=np.int32)}))
        store.write_shard(store.shard_path(tmp_path, 0), examples)
        store.write_index(tmp_path, 1)
        return store.Prepared(tmp_path)

    return prepare


def pipeline(prepared, features=FBANK, normaliser="none", *, train=False, options=None, **batching):
    examples = np.arange(len(prepared))
    fitted = fit_normaliser(normaliser, prepared, examples, features)
    return SpeechPipeline(
        prepared, examples, features, fitted, BatchingConfig(**batching), train=train, **(options or {})
    )


def noise(*lengths):
    return [np.random.default_rng(n).normal(0, n, n).astype(np.int16) for n in lengths]


def stored_features(*lengths):
    return [np.random.default_rng(n).normal(12, 3, (n, 80)).astype(np.float16) for n in lengths]


@pytest.mark.parametrize(("kind", "normaliser"), [("fbank", "utterance"), ("linear", "global"), ("logmel", "none")])
@pytest.mark.parametrize("lean", [False, True])
def test_tf_data_and_numpy_agree_with_jax(prepare, kind, normaliser, lean):
    clips, config = noise(3000, 1234, 2222), FeatureConfig(kind=kind)
    expected = extract(config, clips)
    expected = list(map(Normaliser.fit(normaliser, expected), expected))
    speech = pipeline(prepare(clips), config, normaliser, options={"row_multiple": 4})
    speech.lean = lean
    [batch] = speech.numpy()
    assert batch["example"].tolist() == [1, 2, 0, -1]
    assert batch["tokens"].tolist() == [[10, 11, 0], [10, 11, 12], [10, 0, 0], [0, 0, 0]]
    assert batch["token_counts"].tolist() == [2, 3, 1, 0]
    for features, frames, example in zip(batch["features"], batch["frames"], batch["example"], strict=True):
        np.testing.assert_allclose(
            features[:frames], expected[example] if frames else np.zeros((0, config.width)), atol=2e-3
        )
        assert not features[frames:].any()


def test_whisper_padding(prepare, golden):
    peers = np.load(golden / "features.npz")
    prepared = prepare([peers["pcm"], np.zeros(490_000, np.int16)])
    speech = pipeline(prepared, FeatureConfig(kind="logmel"), pad_seconds=30)
    [batch] = speech.numpy()
    np.testing.assert_allclose(batch["features"], peers["whisper_80"][None], atol=2e-4)
    assert batch["frames"].tolist() == [20] and speech.dropped == {"over the padded 30 seconds": 1}


def test_deepspeech2_batches(prepare, shared):
    stored, config = np.load(shared / "golden/linear_spectrogram.npz"), FeatureConfig(kind="linear")
    # Floats keep the half steps of the stereo clip's mix.
    prepared = prepare([stored["a_pcm"].astype(np.float32), stored["b_pcm"].mean(1, dtype=np.float32)])
    fitted = Normaliser.fit("sampled", extract(config, [stored["a_pcm"], stored["b_pcm"]]))
    np.testing.assert_allclose(fitted.mean, stored["mean"][:, 0], atol=1e-4)
    np.testing.assert_allclose(fitted.std, stored["std"][:, 0], atol=1e-4)
    for flatten, shape in [(True, (2, -1)), (False, (2, 161, 16))]:
        batching = BatchingConfig(batch_size=2, padding_to=16, layout="deepspeech2", flatten=flatten)
        [batch] = SpeechPipeline(prepared, [0, 1], config, fitted, batching, train=False).numpy()
        np.testing.assert_allclose(batch["audio_spectrogram"], stored["batch_flat_pad16"].reshape(shape), atol=1e-3)
        assert [list(row) for row in batch["transcript_text"]] == [[10, 11], [10]]
        assert batch["frames"].tolist() == [9, 14]


def test_fairseq_layout(prepare):
    tokenizer = build_tokenizer(TextConfig(), ["a"], symbols=["<lang:de>", "<lang:fr>"])
    de, fr = tokenizer.token_id("<lang:de>"), tokenizer.token_id("<lang:fr>")
    prepared = prepare(stored_features(9, 7), ["de", "fr"])
    options = {"tokenizer": tokenizer, "row_multiple": 3}
    [batch] = pipeline(prepared, layout="fairseq", language_tags=True, options=options).numpy()
    assert batch["src_lengths"].tolist() == [9, 7, 0] and batch["target_lengths"].tolist() == [3, 4, 0]
    assert batch["target"].tolist() == [[de, 10, 2, 1], [fr, 10, 11, 2], [1, 1, 1, 1]]
    assert batch["prev_output_tokens"].tolist() == [[2, de, 10, 1], [2, fr, 10, 11], [1, 1, 1, 1]]


def test_specaugment_fills_whole_frames_and_bins_with_the_mean(prepare):
    clips = stored_features(300, 200)
    masks = set()
    for batch in pipeline(prepare(clips), train=True, specaugment="ld").numpy(stop=4):
        for features, example in zip(batch["features"], batch["example"], strict=True):
            clip = clips[example].astype(np.float32)
            changed = features[: len(clip)] != clip
            np.testing.assert_array_equal(changed, changed.all(0) | changed.all(1, keepdims=True))
            np.testing.assert_allclose(features[: len(clip)][changed], clip.mean(), rtol=1e-5)
            assert changed.any() and not features[len(clip) :].any()
            masks.add(changed.tobytes())
    assert len(masks) == 8


def test_hosts_and_resuming_change_nothing(prepare):
    options = {"row_multiple": 2, "seed": 3}
    prepared = prepare(noise(*range(2000, 5000, 450)))
    speech = pipeline(prepared, train=True, frames_per_batch=100, speeds=(0.9, 1, 1.1), options=options)
    halves = [speech.dataset(start=5, stop=12, host=host, hosts=2) for host in range(2)]
    for whole, first, second in zip(list(speech.numpy(stop=12))[5:], *halves, strict=True):
        for name in whole:
            np.testing.assert_allclose(np.concatenate([first[name], second[name]]), whole[name], atol=1e-4)


def test_windows_are_augmented_in_numpy_as_in_tf_data_and_keep_their_numbers(tmp_path):
    clips, label = stored_features(*range(30, 42)), store.Label(id="u", text="x", seconds=1)
    for shard in range(4):
        arrays = [{"features": clip, "tokens": np.ones(2, np.int32)} for clip in clips[3 * shard :][:3]]
        store.write_shard(store.shard_path(tmp_path, shard), [store.Example(label, each) for each in arrays])
    store.write_index(tmp_path, 4)

    def make(data, examples, **options):
        return SpeechPipeline(
            data, examples, FBANK, Normaliser(), BatchingConfig(max_shapes=1, frames_per_batch=300), **options
        )

    speech = split_batches(make, store.Prepared(tmp_path), "train", shards=2, row_multiple=2, seed=0)
    lengths = {}
    for ours, theirs in zip(speech.numpy(stop=3), speech.dataset(stop=3), strict=True):
        assert ours.keys() == theirs.keys()
        np.testing.assert_allclose(ours["features"], theirs["features"], atol=1e-5)
        lengths |= dict(zip(ours["example"], ours["frames"], strict=True))
    assert lengths == {-1: 0} | {number: 30 + number for number in range(12)}


def test_speed_moves_length_and_pitch(prepare):
    tone = (9000 * np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000)).astype(np.int16)
    config = FeatureConfig(kind="linear")
    speech = pipeline(prepare([tone]), config, train=True, speeds=(0.8, 1, 1.25), specaugment=None, shuffle=False)
    [batch] = speech.numpy(stop=1)
    assert batch["frames"].tolist() == [79, 99, 124] and batch["example"].tolist() == [0, 0, 0]
    assert (50 * batch["features"][:, 40].argmax(1)).tolist() == [1250, 1000, 800]


def test_filters_count_by_reason(prepare):
    prepared = prepare(stored_features(4, 5, 30, 31, 20, 10))
    options = {"tokens": [np.ones(count, np.int32) for count in (1, 1, 1, 1, 0, 2)]}
    speech = pipeline(prepared, train=True, max_frames=30, max_seconds=0.1, options=options)
    assert speech.dropped == {"empty text": 1, "under 5 frames": 1, "over 30 frames": 1, "over 0.1 seconds": 1}
    [batch] = pipeline(prepared, max_frames=30, options=options).numpy()
    assert batch["example"].tolist() == [1, 5, 2, 3] and batch["tokens"][:2].tolist() == [[1, 0], [1, 1]]


def test_alpha_groups_by_language(prepare):
    prepared = prepare(stored_features(*[10] * 10), ["en"] * 9 + ["cy"])
    rows = pipeline(prepared, train=True, alpha=0.5).plan.batch(0).rows
    assert (len(rows), np.count_nonzero(np.concatenate(rows) == 9)) == (8 + 3, 3)


def test_sampled_normalisation_reads_only_its_sample(prepare):
    prepared = prepare([np.full((5, 80), 2.0**i, np.float16) for i in range(8)])
    fitted = fit_normaliser("sampled", prepared, range(8), FBANK, sample_size=4)
    assert int(4 * fitted.mean[0]).bit_count() == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"padding_to": 8}, "example 'u1' has 9 frames"),
        ({"speeds": (0.9,)}, "need stored audio"),
        ({"features": FeatureConfig(bins=40)}, "holds features of 80 bins"),
        ({"min_frames": 50}, "no examples are left"),
        ({"specaugment": "heavy"}, "unknown SpecAugment policy"),
        ({"flatten": True}, "needs layout=deepspeech2"),
        ({"language_tags": True}, "needs the tokenizer"),
    ],
)
def test_mistakes(prepare, options, message):
    with pytest.raises(InputError, match=message):
        pipeline(prepare(stored_features(7, 9)), train=True, **options)
