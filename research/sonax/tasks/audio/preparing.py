"""Stores a clip as codec codes, beside its tokens and, if asked, how long each token lasts."""

import dataclasses
import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonax import config as recipes
from sonax import corpus, files, hosts
from sonax.audio.features import FeatureConfig, extract
from sonax.audio.wave import Audio
from sonax.checkpoints.tensors import Tensors, save_tensors
from sonax.codecs import Codec, load_codec
from sonax.corpus.prepare import Encoded, digest_rows
from sonax.corpus.survey import Survey
from sonax.errors import InputError
from sonax.models.aligner import Aligner, Utterance, cepstra
from sonax.tasks.audio.recipe import AudioConfig, AudioRecipe
from sonax.tasks.base import Preprocessor
from sonax.text import TextConfig, Tokenizer, build_tokenizer, languages
from sonax.text.spelling import SpellingTokenizer

_FBANK = FeatureConfig(bins=40)
_ALIGNER_CLIPS, _ALIGNER_SECONDS = 2000, 5400
_SILENT_RMS = 1e-5
_PEAK = 0.99
_PROMPT_SECONDS = 30

Codes = dict[tuple[Audio, int], np.ndarray]  # by clip and copy


def levelled(audio: Audio, config: AudioConfig, rate: int) -> np.ndarray:
    """The samples at `rate` and the recipe's level, short of clipping, between its silences."""
    samples = audio.resample(rate).samples
    if config.level:
        samples = samples - samples.mean()
        samples = samples * min(config.level / max(samples.std(), _SILENT_RMS), _PEAK / max(abs(samples).max(), 1e-9))
    return np.pad(samples, (round(config.lead_ms * rate / 1000), round(config.tail_ms * rate / 1000)))


def mean_voice(clips: Sequence[Audio], config: AudioConfig, codec: Codec) -> np.ndarray:
    """The mean code vector of the start of each clip."""
    starts = (Audio(clip.samples[: _PROMPT_SECONDS * clip.rate], clip.rate) for clip in clips)
    codes = codec.encode([levelled(start, config, codec.rate) for start in starts], codec.rate)
    return codec.voice(np.concatenate(codes))


def preprocessor(config: AudioRecipe, survey: Survey, folder: Path, *, align: bool) -> Preprocessor:
    codec = load_codec(config.codec.name, config.codec.codebooks)
    tokenizers = {"text": build_tokenizer(_in_language(config.text, survey), (row.text for row in survey.rows()))}
    if config.tags:
        tokenizers["tags"] = build_tokenizer(config.tags, (row.tags for row in survey.rows()))
    encoder = Encoder(config.audio, codec, tokenizers)
    metadata = {"codes": recipes.plain(codec.space), "aligned": align}
    if align:
        metadata["aligner"] = encoder.fit_aligner(survey, folder)
    return Preprocessor(encoder, tokenizers, metadata)


class Encoder:
    def __init__(
        self, audio: AudioConfig, codec: Codec, tokenizers: dict[str, Tokenizer], aligner: Aligner | None = None
    ):
        self._audio, self.codec, self.tokenizers, self._aligner = audio, codec, tokenizers, aligner
        self._silent: list[bool] = getattr(tokenizers["text"], "silent", [])

    def fit_aligner(self, survey: Survey, folder: Path) -> str:
        """Fits an aligner, unless `folder` has the one of these very rows, and returns its fingerprint."""
        text = self.tokenizers["text"]
        if not isinstance(text, SpellingTokenizer):
            raise InputError(f"model.aligned needs text.kind=characters or phonemes, not {text.kind}")
        settings = json.dumps([text.fingerprint, self._audio.letters, self._audio.copies])
        key = digest_rows(enumerate(survey.rows(most=_ALIGNER_CLIPS)), settings)
        path = folder / f"aligner-{key[:8]}.safetensors"
        with hosts.together() as leading:
            if leading and not path.exists():
                earlier = list(folder.glob(f"aligner-{'[0-9a-f]' * 8}.safetensors"))
                save_tensors(path, dataclasses.asdict(Aligner.fit(self._sample(survey), text.size)))
                for stale in set(earlier) - {path}:  # another part of an array job may be here too
                    stale.unlink(missing_ok=True)
        self._aligner = Aligner(**Tensors(files.local(path)))
        return files.digest(path)

    def _sample(self, survey: Survey) -> list[Utterance]:
        sample, seconds = [], 0.0
        for number, clip in enumerate(corpus.load(survey.rows(most=_ALIGNER_CLIPS), max_seconds=60)):
            if isinstance(clip, corpus.Clip) and not _flaw(clip):
                ids = self._ids(clip.row, number % self._audio.copies)
                sample.append(Utterance.of(clip_cepstra(clip), ids, self._silent))
                if (seconds := seconds + clip.seconds) > _ALIGNER_SECONDS:
                    break
        if not (sample := [utterance for utterance in sample if utterance.fits]):
            first = next(corpus.load((item for _, item in survey), survey.max_seconds), "it is empty")
            unfit = "aligning needs rows of at most 60 s, each long enough for its text"
            why = f"{first.row.origin}: {_flaw(first) or unfit}" if isinstance(first, corpus.Clip) else first
            raise InputError(f"the corpus has no usable training row ({why}); `sonax inspect` lists them all")
        return sample

    def _ids(self, row: corpus.Row, copy: int) -> list[int]:
        text = self.tokenizers["text"]
        if (copy or (self._audio.copies == 1 and row.split == "train")) and isinstance(text, SpellingTokenizer):
            rng = np.random.default_rng([zlib.crc32(row.id.encode(errors="replace")), copy])
            return text.spell(row.text, rng, self._audio.letters).ids
        return text.encode(row.text)

    def codes(self, wanted: Sequence[tuple[Audio, int]]) -> Codes:
        """The codes of these copies of these clips. Each copy starts a further fraction of a frame late."""
        level = {audio: levelled(audio, self._audio, self.codec.rate) for audio in {audio for audio, _ in wanted}}
        waves = [np.pad(level[audio], (int(copy / self._audio.copies * self.codec.hop), 0)) for audio, copy in wanted]
        return dict(zip(wanted, self.codec.encode(waves, self.codec.rate), strict=True))

    def __call__(self, clips: list[corpus.Clip], codes: Codes | None = None) -> list[Encoded | str]:
        results = [_flaw(clip) or self._texts(clip) for clip in clips]
        copies, utterances = [], []
        for number, (clip, result) in enumerate(zip(clips, results, strict=True)):
            if isinstance(result, str) or clip.audio is None:
                continue
            if self._aligner:
                x_TD = clip_cepstra(clip)
                spoken = [Utterance.of(x_TD, copy["tokens"].tolist(), self._silent) for copy in result.copies]
                if not all(utterance.fits for utterance in spoken):
                    results[number] = f"the text has nothing to say, or too much for {clip.seconds:.2f} s of audio"
                    continue
                utterances += spoken
            copies += [(copy, (clip.audio, order)) for order, copy in enumerate(result.copies)]

        codes = codes or self.codes([key for _, key in copies])
        for copy, key in copies:
            copy["codes"] = codes[key].astype(np.uint16)
            copy["voice"] = self.codec.voice(codes[key])[None].astype(np.float16)
        if self._aligner:
            for (copy, (_, order)), counts_S in zip(copies, self._aligner.durations(utterances), strict=True):
                copy["durations"] = self._in_frames(counts_S, order / self._audio.copies, len(copy["codes"]))
        return results

    def _texts(self, clip: corpus.Clip) -> Encoded | str:
        row, text = clip.row, self.tokenizers["text"]
        try:
            count = self._audio.copies if row.split == "train" else 1
            copies = [{"tokens": np.array(self._ids(row, copy), np.int32)} for copy in range(count)]
            if tags := self.tokenizers.get("tags"):
                copies = [copy | {"tags": np.array(tags.encode(row.tags), np.int32)} for copy in copies]
        except InputError as error:
            return str(error)
        return Encoded(copies, {"tokens": len(copies[0]["tokens"]), "unknown_tokens": len(text.unknown(row.text))})

    def _in_frames(self, counts_S: np.ndarray, late: float, frames: int) -> np.ndarray:
        """Durations in codec frames. The two boundary tokens take the added silence, so the sum is exact."""
        per_ms = self.codec.frame_rate / 1000
        durations_S = counts_S * _FBANK.stride_ms * per_ms
        centring_ms = 500 * (_FBANK.window - _FBANK.stride) / _FBANK.rate
        durations_S[0] += (self._audio.lead_ms + centring_ms) * per_ms + late
        durations_S[-1] += frames - durations_S.sum()
        return durations_S.astype(np.float32)


def _in_language(config: TextConfig, survey: Survey) -> TextConfig:
    """Takes the language that the rows name, if the recipe names none."""
    named = languages.prevailing(row.language or "und" for row in survey.rows(most=_ALIGNER_CLIPS))
    return dataclasses.replace(config, language=named) if config.language == "auto" and named != "und" else config


def _flaw(clip: corpus.Clip) -> str:
    if clip.audio is None:
        return "the row holds features, but a codec needs audio"
    if clip.seconds < 0.05:
        return f"the audio lasts only {clip.seconds:.3f} s"
    return "the audio is silent" if clip.audio.samples.std() < _SILENT_RMS else ""


def clip_cepstra(clip: corpus.Clip) -> np.ndarray:
    assert clip.audio is not None
    return cepstra(extract(_FBANK, [clip.audio.resample(_FBANK.rate).samples])[0])
