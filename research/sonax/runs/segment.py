"""`sonax.segment`: long recordings, with or without their text, to a corpus of clips."""

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from pathlib import Path

import regex

from sonax import files, outputs
from sonax.audio.io import naming, open_file
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.progress import log
from sonax.runs import listen
from sonax.segmenting import sheets
from sonax.segmenting.segmenter import Segmenter, Text
from sonax.text.cues import read_cues

Paths = PathLike | Sequence[PathLike]

ALIGNER, TRANSCRIBER = "facebook/wav2vec2-base-960h", "openai/whisper-base"
MAX_TEXT_BYTES = 20_000_000

_WORK = ".segment"  # what the models heard
_RECORD = f"{_WORK}/corpus.json"  # which request the corpus answers, and which files are its own


def segment(
    recordings: Paths,
    out: PathLike,
    *,
    text: Paths = (),
    speaker: str = "",
    language: str = "",
    min_seconds: float = 2.0,
    max_seconds: float = 20.0,
    aligner: PathLike = ALIGNER,
    model: PathLike = TRANSCRIBER,
    force: bool = False,
    trust: Collection[str] = (),
) -> Path:
    """Cuts recordings, or folders of them, into a corpus at `out`. Run again, it goes on from where it was stopped.

    `text` is one file of plain text or subtitles for all the recordings, or one for each. Without it, `model` writes
    the text. A finished corpus, which may have been corrected since, is replaced only with `force`.
    """
    if not 0 <= min_seconds < max_seconds <= 3600:
        raise InputError(f"need 0 <= min_seconds < max_seconds <= 3600, got {min_seconds:g} and {max_seconds:g}")
    folder, text_paths = files.path(out), list(map(files.path, files.several(text)))
    found = listen.recordings(list(map(files.path, files.several(recordings))))  # a folder may hold `out`'s clips
    paths = [path for path in dict.fromkeys(found) if not path.resolve().is_relative_to(folder.resolve() / "clips")]
    if not paths or len(text_paths) not in (0, 1, len(paths)):
        raise InputError(f"got {len(paths)} recordings and {len(text_paths)} texts; give one text for all, or one each")
    texts, digests = list(map(_read_text, text_paths)), {path: _digest(path) for path in paths}
    options = [speaker, language, float(min_seconds), float(max_seconds), str(aligner), str(model)]
    request = [list(digests.values()), list(map(_digest, text_paths)), options]
    with outputs.claim(folder):
        earlier = json.loads((folder / _RECORD).read_bytes()) if (folder / _RECORD).exists() else {"files": []}
        if not earlier["files"]:
            outputs.check_empty(folder, "a corpus needs a folder of its own")
        elif (folder / sheets.CLIPS).exists() and not force:
            if earlier["request"] != request:
                raise InputError(f"{folder} holds another corpus; choose another --out, or add --force to replace it")
            log.info(f"{folder} is finished, so it stays as it is. --force would cut it again.")
            return folder
        if not (listener := listen.load_recogniser(aligner, trust=trust)).config.model.encoder.waveform:
            raise InputError(f"{aligner} cannot align; give a wav2vec 2.0 CTC model, such as {ALIGNER}")
        with outputs.staged(folder, sheets.CLIPS, earlier["files"]) as scratch:
            segmenter = Segmenter(listener, scratch, folder / _WORK, (min_seconds, max_seconds))
            labels = {"speaker": speaker, "language": language}
            for number, own in enumerate(texts):
                readers = digests if len(texts) == 1 else {paths[number]: digests[paths[number]]}
                segmenter.add_with_text(readers, own, labels | {"labels": f"from {text_paths[number].name}"})
            if not texts:
                writer, labels["labels"] = listen.load_recogniser(model, trust=trust), f"model-labelled by {model}"
                for path, digest in digests.items():
                    segmenter.add_transcribed(path, digest, writer, labels)
            _write_tables(segmenter, scratch, request)
    log.info(f"Wrote {len(segmenter.clips)} clips. {folder / sheets.LEFT_OUT} lists what was left out, and why.")
    return folder


def _write_tables(segmenter: Segmenter, folder: Path, request: object) -> None:
    if not segmenter.clips:
        heard = next((f"; the speech begins {x['heard'][:80]!r}" for x in segmenter.left_out if x.get("heard")), "")
        raise InputError(f"no clip could be cut, since no speech of the right length fits the text{heard}")
    sheets.write(folder / sheets.CLIPS, segmenter.clips)
    sheets.write(folder / sheets.LEFT_OUT, segmenter.left_out)
    names = [_RECORD, sheets.CLIPS, sheets.LEFT_OUT, *(line["file_name"] for line in segmenter.clips)]
    files.write_json(folder / _RECORD, {"request": request, "files": names})


def _digest(path: Path) -> str:
    with naming(path), open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]  # type: ignore[call-overload]


def _read_text(path: Path) -> Text:
    """The content decides whether a file is subtitles."""
    with naming(path), open_file(path) as file:
        if file.seek(0, os.SEEK_END) > MAX_TEXT_BYTES:
            raise InputError(f"a text may hold at most {MAX_TEXT_BYTES:,} bytes")
    lines = files.read_lines(path)
    if cues := read_cues(lines):
        return cues
    if path.suffix.lower() in (".srt", ".vtt"):
        raise InputError(f"{path} holds no cue with words, below a line such as 00:00:01,000 --> 00:00:02,500")
    if not regex.search(r"\p{L}", text := "\n".join(lines)):
        raise InputError(f"{path} holds no words")
    return text
