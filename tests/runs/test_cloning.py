import numpy as np
import pytest
import safetensors.numpy

import sonax
from sonax import config, resources
from sonax.corpus import Clip, Row
from sonax.layers.weights import fingerprint, weights_of
from sonax.tasks.text_to_audio import cloning
from sonax.tasks.text_to_audio.voices import Voice


@pytest.fixture(scope="module")
def model(tiny):
    return sonax.load(tiny.run("voice"))


@pytest.mark.slow
def test_a_voice_is_learned_once_and_speaks_alike_from_its_file(tiny, sample_clips, tmp_path, monkeypatch):
    """The tiny voice reads letters and has a codec of random weights, so hearing and the checks are stood in for."""
    model, heard = sonax.load(tiny.run("voice")), []
    clips = [sonax.Audio(clip.samples[:26_000], clip.rate) for clip in sample_clips[:2]]

    def transcribed(pieces):
        heard.append(len(pieces))
        return [Clip(Row(str(n), "we thank", "", piece, split="train"), piece) for n, piece in enumerate(pieces)]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    brief = {"audio": {"copies": 1}, "train": {"steps": 2, "learning_rate": 0.05, "lora": {"rank": 2}}}
    changes = {"RECIPE": config.merge(cloning.RECIPE, brief), "LEAST_SECONDS": 1, "_obstacle": lambda *_: ""}
    for name, value in (changes | {"_transcribed": transcribed}).items():
        monkeypatch.setattr(cloning, name, value)

    def codes(**options):
        return model.generate("the baker", attempts=1, **options).codes.tolist()

    usual, cloned = codes(), codes(voice=clips)
    (voice := model.clone(clips)).save(tmp_path / "voice.safetensors")
    assert heard == [2] and codes(voice=tmp_path / "voice.safetensors") == cloned and codes() == usual
    assert {name.partition(".")[0] for name in voice.weights} == {"decoder", "head"}
    assert cloned != codes(voice=Voice(voice.model, voice.mean_E), drawn_codebooks=4, fine_temperature=0.7)
    model.clone(clips[::-1])
    assert heard == [2, 2]


def test_long_speech_is_cut_in_its_pauses_and_only_a_minute_is_used():
    noise = np.random.default_rng(0).normal(0, 0.1, 70_000).astype(np.float32)
    noise.reshape(10, 7000)[:, 6000:6400] = 0
    ends = np.cumsum([piece.seconds for piece in cloning._pieces([sonax.Audio(noise, 1000)])])
    assert ends[-1] == pytest.approx(60) and all(6 < end % 7 < 6.4 for end in ends[:-1])


def test_the_bundled_aligner_finds_a_pause_between_sentences(sample_clips):
    from sonax.models.aligner import Utterance
    from sonax.tasks.audio.preparing import clip_cepstra

    tokenizer, (first, second) = sonax.load().tokenizer, sample_clips[:2]
    texts = (resources.DATA / "sample" / "sentences.txt").read_text().splitlines()[:2]
    both = sonax.Audio(np.concatenate([first.samples, np.zeros(first.rate, np.float32), second.samples]), first.rate)
    ids, words, _ = tokenizer.spell(" ".join(texts))
    spoken = Utterance.of(clip_cepstra(Clip(Row("", "", "", both), both)), ids, tokenizer.silent)
    (frames_S,) = cloning._aligner(tokenizer.symbols).durations([spoken])
    start = frames_S[: words[len(tokenizer.spell(texts[0]).words)].start].sum() / 100
    assert start == pytest.approx(first.seconds + 1, abs=0.2)


def test_what_cannot_be_cloned_is_approached_with_a_warning(model, sample_clips, caplog):
    options = [model.options(voice=sample_clips[0], clone=clone) for clone in (True, False)]
    np.testing.assert_array_equal(options[0].voice, options[1].voice)
    assert caplog.text.count("not cloned, since that needs an aligned model of English phonemes") == 1


def test_a_wrong_voice_file_is_refused(model, tmp_path):
    file, mean_E, own = tmp_path / "v.safetensors", model.options().voice, fingerprint(weights_of(model.module))
    for voice, message in (
        (Voice("other", mean_E), "another model"),
        (Voice(own, mean_E[1:]), "damaged"),
        (Voice(own, mean_E, {"head.prior": mean_E}), "damaged"),
        (Voice(own, mean_E * np.nan), "not finite"),
    ):
        voice.save(file)
        with pytest.raises(sonax.InputError, match=message):
            model.generate("a", voice=file)
    safetensors.numpy.save_file({"mean": mean_E}, file)
    with pytest.raises(sonax.InputError, match="not a voice"):
        model.generate("a", voice=file)
