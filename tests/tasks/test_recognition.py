import json

import numpy as np
import pytest

import sonax
from sonax.audio.io import read_audio
from sonax.evaluation.metrics import basic


@pytest.fixture(scope="module")
def rows(tiny_corpus):
    return [
        row | {"audio_filepath": str(tiny_corpus.parent / row["audio_filepath"])}
        for row in map(json.loads, tiny_corpus.read_text().splitlines())
    ]


@pytest.fixture(scope="module")
def learned(tiny, rows, tmp_path_factory):
    """A model that knows four clips by heart: in "en" as they are, and in "xx" backwards."""
    folder = tmp_path_factory.mktemp("learned")
    both = [
        row | {"language": language, "text": row["text"][::step]}
        for row in rows[:4]
        for language, step in (("en", 1), ("xx", -1))
    ]
    (folder / "both.jsonl").write_text("\n".join(map(json.dumps, both)))
    sizes = [f"model.{side}.stack.{key}=48" for side in ("encoder", "decoder") for key in ("width", "hidden")]
    changes = [
        *sizes,
        "batching.language_tags=true",
        "batching.specaugment=none",
        "batching.frames_per_batch=512",
        "loss.ctc_weight=0.1",
    ]
    changes += ["train.steps=300", "train.save_every=300", "train.learning_rate=0.01", "model.decoder.scale_input=true"]
    return sonax.load(sonax.train(tiny.recipe("asr"), folder / "both.jsonl", folder / "run", changes))


@pytest.mark.parametrize("options", [{"ctc_weight": 0}, {"ctc_weight": 0, "beam": 3}, {"ctc_weight": 0.1, "beam": 3}])
@pytest.mark.slow
def test_the_language_tag_decides_the_output(learned, rows, options):
    for language, step in (("en", 1), ("xx", -1)):
        heard = learned.transcribe([row["audio_filepath"] for row in rows[:4]], language=language, **options)
        assert [basic(result.text) for result in heard] == [basic(row["text"][::step]) for row in rows[:4]]


@pytest.mark.parametrize(
    "options", [{"ctc_weight": 1}, pytest.param({"ctc_weight": 1, "beam": 2}, marks=pytest.mark.slow), {}]
)
def test_a_transcript_is_the_same_alone_and_among_longer_clips(learned, rows, sample_clips, options):
    clips = [read_audio(rows[5]["audio_filepath"]), sample_clips[1], read_audio(rows[2]["audio_filepath"])]
    together = learned.transcribe(clips, language="en", **options)
    assert all(result.text for result in together)
    assert [learned.transcribe(clip, language="en", **options) for clip in clips] == together


def test_padding_a_clip_with_silence_changes_nothing(learned, rows):
    clip = read_audio(rows[6]["audio_filepath"]).resample(8000)
    padded = sonax.Audio(np.pad(clip.samples, (1234, 9000)), 8000)
    assert learned.transcribe(padded, language="en").text == learned.transcribe(clip, language="en").text


def test_long_audio_is_cut_in_its_silences(learned, rows):
    clip = read_audio(rows[0]["audio_filepath"])
    audio = sonax.Audio(np.tile(np.pad(clip.samples, (0, 24_000 - len(clip.samples))), 4), clip.rate)
    segments = learned.transcribe(audio, language="en", window_seconds=1.4).segments
    assert len(segments) >= 3 and all(clip.seconds < segment.end % 1 < 1 for segment in segments[:-1])


@pytest.mark.slow
def test_targets_that_ctc_cannot_fit_are_counted_and_left_out(tiny, rows, tmp_path, caplog):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, [rows[0] | {"text": "a" * 12}, *rows[1:4]])))
    run = sonax.train(tiny.recipe("asr"), tmp_path / "rows.jsonl", tmp_path / "run", ["train.steps=1"])
    assert "Left out 1 of 4 training examples: too long for CTC" in caplog.text and tiny.losses(run)[1] < 10
    assert len(json.loads((run / "data" / "report.json").read_text())["too_long_for_ctc"]) == 1


@pytest.mark.slow
def test_a_codec_is_scored_against_the_recordings(golden, tiny_corpus, tmp_path):
    summary = sonax.evaluate(
        golden / "musicgen1", tiny_corpus, tmp_path, ids="^1$", options={"seconds": 0.2}, judge=golden / "speech2text"
    )
    assert summary["stop_reasons"] == {"length": 1} and list(summary["systems"]) == ["model", "recording", "round trip"]
    assert (
        summary["decoding"]["seconds"] == 0.2 and summary["seed"] == 0 and len([*tmp_path.glob("audio/*/1.wav")]) == 2
    )
    summary = sonax.evaluate("kyutai/mimi", tiny_corpus, tmp_path, ids="^12$")
    assert summary["systems"]["codec"]["mel_distance"]["value"] < 6


def test_words_come_from_the_ctc_path_and_move_with_the_audio(learned, rows):
    clip = read_audio(rows[0]["audio_filepath"]).resample(8000)
    late = sonax.Audio(np.pad(clip.samples, (16_000, 0)), 8000)
    first, second = learned.transcribe([clip, late], language="en", ctc_weight=0, words=True)
    assert [word.text for word in first.words] == basic(rows[0]["text"]).split()
    for word, moved in zip(first.words, second.words, strict=True):
        assert 0 <= word.start < word.end <= clip.seconds + 0.001 and 0 < word.confidence <= 1
        assert (moved.start - 2, moved.end - 2) == pytest.approx((word.start, word.end), abs=0.02)
