"""Takes recordings through every step from audio to clips, and collects the lines of the corpus's tables."""

import collections
import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import regex

from sonax import files, progress
from sonax.audio.io import Recording
from sonax.audio.wave import Audio
from sonax.layers.weights import fingerprint, weights_of
from sonax.progress import log
from sonax.segmenting import cutting, hearing, sheets, words
from sonax.segmenting.following import Follower
from sonax.segmenting.script import Script
from sonax.tasks.speech_to_text.transcriber import Transcriber
from sonax.text import languages
from sonax.text.spelling import ENGLISH_SHARE, english_share
from sonax.text.subtitles import Segment

Text = str | list[Segment]

_MUCH_LOST = 0.25


class Segmenter:
    """Writes clips that last from `seconds[0]` to `seconds[1]` below `folder`. `work` keeps what models have heard."""

    def __init__(self, aligner: Transcriber, folder: Path, work: Path, seconds: tuple[float, float]):
        self._aligner, self._folder, self._work, self._seconds = aligner, folder, work, seconds
        self._rate, self._fingerprint = aligner.config.features.rate, _fingerprint(aligner)
        self._step = aligner.module.encoder.config.hop / self._rate
        self._stems = collections.Counter[str]()
        self.clips: list[sheets.Line] = []
        self.left_out: list[sheets.Line] = []

    def add_with_text(self, recordings: dict[Path, str], text: Text, labels: sheets.Line) -> None:
        """Adds the clips of recordings that share a text. Each comes with a digest of its content."""
        language = languages.code(labels["language"]) or _language_of(text)
        self._add(recordings, Script(text, self._aligner.tokenizer, language), labels, transcribed=False)

    def add_transcribed(self, path: Path, digest: str, model: Transcriber, labels: sheets.Line) -> None:
        """Adds the clips of a recording whose text `model` writes. They get the language that most of it is in."""
        cues, start, spoken, language = [], 0.0, collections.Counter[str](), labels["language"]
        for windows, kept in self._blocks("Transcribing", path, f"{digest}-{_fingerprint(model, language)}"):
            audio, kept = Audio(np.concatenate(windows), self._rate), kept.with_suffix(".json")
            if not kept.exists():
                found = model.transcribe(audio, timestamps=True, **({"language": language} if language else {}))
                files.write_json(kept, [found.language or "", [(s.start, s.end, s.text) for s in found.segments]])
            heard, segments = json.loads(kept.read_bytes())
            cues += [Segment(start + first, start + last, text) for first, last, text in segments]
            spoken[heard] += len(segments)
            start += audio.seconds
        language = language or spoken.most_common(1)[0][0]
        if not (script := Script(cues, self._aligner.tokenizer, languages.code(language) or _language_of(cues))).words:
            log.warning(f"{path}: no words were heard.")
        else:
            self._add({path: digest}, script, labels | {"language": language}, transcribed=True)

    def _add(self, recordings: dict[Path, str], script: Script, labels: sheets.Line, *, transcribed: bool) -> None:
        aligner, spoken_W = self._aligner, np.zeros(len(script.words), bool)
        follower = Follower(script, aligner.tokenizer, aligner.module.end_id, transcribed=transcribed)
        for path, digest in recordings.items():
            blocks = self._blocks("Aligning", path, f"{digest}-{self._fingerprint}")
            found = follower.follow((hearing.hear(*block, aligner) for block in blocks), self._step)
            items = words.said(found, script, self._step)
            spoken_W[[item.word for item in items if item.flaw != words.UNWRITTEN]] = True
            cuts = cutting.cuts(items, script, found.decibels_T, self._step, self._seconds)
            texts = [script.text(items[cut.first].word, items[cut.stop - 1].word + 1) for cut in cuts]
            self._write(path, zip(cuts, texts, strict=True), labels)
            gaps = list(sheets.speech_left_out(items, cuts, script, found.guesses_T, aligner.tokenizer))
            self.left_out += [_place(path, start * self._step, stop * self._step) | line for start, stop, line in gaps]
            kept, lost = sum(cut.end - cut.start for cut in cuts), self._step * sum(b - a for a, b, _ in gaps)
            log.info(f"{path}: {len(cuts)} clips hold {kept:,.0f} s, and {lost:,.0f} s of speech are left out.")
            if lost > _MUCH_LOST * kept:
                log.warning("That is much. Is this the recording's text, and does --aligner know its language?")
        self.left_out += sheets.text_left_out(script, spoken_W)

    def _write(self, path: Path, clips: Iterable[tuple[cutting.Cut, str]], labels: sheets.Line) -> None:
        stem, recording = regex.sub(r"[^\w-]+", "_", path.stem)[:50], Recording(path)
        self._stems[stem.casefold()] += 1
        if (count := self._stems[stem.casefold()]) > 1:
            stem += f".{count}"
        for cut, text in clips:
            name = f"clips/{stem}-{round(1000 * cut.start):08d}.flac"
            recording.cut(cut.start, cut.end - cut.start).save(self._folder / name)
            self.clips.append({"file_name": name, "text": text} | labels | _place(path, cut.start, cut.end))

    def _blocks(self, title: str, path: Path, key: str) -> Iterator[tuple[list[np.ndarray], Path]]:
        """A recording's blocks of windows, each with the file that keeps what was heard in it."""
        seconds = 0.0
        with progress.bar(title, None) as advance:
            for number, windows in enumerate(hearing.blocks(path, self._aligner)):
                yield windows, self._work / key / f"{number:06d}.safetensors"
                seconds += sum(map(len, windows)) / self._rate
                advance(note=f"{seconds / 60:.0f} minutes of {path.name} are done")


def _place(path: Path, start: float, end: float) -> sheets.Line:
    return {"source": path, "source_from": f"{start:.2f}", "source_to": f"{end:.2f}"}


def _language_of(text: Text) -> str:
    texts = text.splitlines() if isinstance(text, str) else [cue.text for cue in text]
    return "en" if english_share(texts) >= ENGLISH_SHARE else languages.detect(filter(str.strip, texts))


def _fingerprint(model: Transcriber, *options: Any) -> str:
    return hashlib.sha256(repr((options, fingerprint(weights_of(model.module)))).encode()).hexdigest()[:8]
