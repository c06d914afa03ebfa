"""Writes a corpus in fairseq's speech-to-text layout."""

import collections
import dataclasses
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml

from sonax import files, outputs
from sonax.audio.features import FeatureConfig, extract
from sonax.audio.normalise import Moments
from sonax.audio.specaugment import SpecAugment, policy
from sonax.corpus import fairseq_zip
from sonax.corpus.rows import Clip, Rejected
from sonax.errors import InputError, unknown
from sonax.progress import log
from sonax.text import TextConfig, build_tokenizer

_COLUMNS = ("id", "audio", "n_frames", "tgt_text", "speaker", "src_text", "src_lang", "tgt_lang")
_ESCAPED = re.compile(r'[\t\r\n\\"]')
_SUFFIXES = {"features": ".npy", "audio": ".flac"}
_STATISTICS = "gcmvn.npz"
_VOCABULARY = ("sentencepiece.txt", "sentencepiece.model")
_CONFIG = "config.yaml"
_RECORD = "# Written by sonax: "  # begins the config's first line, which lists the files

_Rows = dict[str, dict[str, str]]  # by id: the cells of a TSV row, with the member's stem under "audio"


@dataclasses.dataclass(frozen=True, kw_only=True)
class FairseqOptions:
    """What `write_fairseq` stores, and what its `config.yaml` asks of training.

    Attributes:
        content: "features" stores `.npy` members; "audio" stores FLAC at `features.rate`.
        symbols: Extra whole tokens for the vocabulary.
        language_tags: Adds `<lang:xx>` for each target language, and has it prepended to targets.
        max_frames: Applies to training splits only.
        filters: By the reason to report, tests that are true of the clips to drop.
        extra: Keys that are added to `config.yaml`, or replace its own.
        overwrite: Allows a folder that is not empty. Only what sonax wrote there is replaced.
    """

    content: Literal["features", "audio"] = "features"
    features: FeatureConfig = FeatureConfig()
    text: TextConfig = TextConfig(kind="sentencepiece")
    symbols: tuple[str, ...] = ()
    language_tags: bool = False
    cmvn: Literal["utterance", "global"] = "utterance"
    specaugment: str | SpecAugment | None = "lb"
    sampling_alpha: float | None = None
    min_frames: int = 5
    max_frames: int = 3000
    filters: Mapping[str, Callable[[Clip], bool]] = dataclasses.field(default_factory=dict)
    extra: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    overwrite: bool = False

    def __post_init__(self) -> None:
        policy(self.specaugment)
        if self.content not in _SUFFIXES:
            raise unknown("zip content", self.content, _SUFFIXES)
        if self.cmvn not in ("utterance", "global"):
            raise unknown("CMVN", self.cmvn, ("utterance", "global"))
        if self.text.kind != "sentencepiece":
            raise InputError(f"fairseq's layout needs text.kind=sentencepiece, got {self.text.kind!r}")


@dataclasses.dataclass(frozen=True)
class SplitReport:
    """The rows of a split that were written, and a count of the others by reason."""

    kept: int
    dropped: dict[str, int]


def write_fairseq(
    splits: Mapping[str, Iterable[Clip | Rejected]],
    out: files.PathLike,
    options: FairseqOptions | None = None,
) -> dict[str, SplitReport]:
    """Writes a zip, a `SPLIT.tsv` per split, the vocabulary, `config.yaml` and any global CMVN into `out`.

    Splits whose names start with "train" supply the vocabulary and statistics; if none does, all do.
    Only text is held in memory. Files appear in `out` once all are complete, `config.yaml` last.
    """
    options, out = options or FairseqOptions(), files.path(out).absolute()
    if odd := [name for name in splits if not re.fullmatch(r"\w[\w.-]*", name)]:
        raise InputError(f"the split name {odd[0]!r} is not a plain file name")
    with outputs.claim(out):
        if not options.overwrite:
            outputs.check_empty(out, "only overwrite=true writes to what is not an empty folder")
        names = [_CONFIG, _archive(options), *_VOCABULARY, *(f"{name}.tsv" for name in splits)]
        names += [_STATISTICS] * (options.cmvn == "global")
        outputs.check_ours(out, names, ours := _earlier(out / _CONFIG, names))
        with outputs.staged(out, _CONFIG, ours) as scratch:
            reports = _write_all(splits, scratch, options)
            config = yaml.safe_dump(_config(out, options), allow_unicode=True)
            files.write_text(scratch / _CONFIG, f"{_RECORD}{' '.join(names)}\n{config}")
    for stale in sorted(path for path in out.glob("*.tsv") if path.stem not in splits):
        log.warning("%s was not rewritten; any offsets it has into the replaced zip are now wrong", stale)
    return reports


def _earlier(config: Path, usual: list[str]) -> list[str]:
    """The files of an earlier output. A config that has lost its list is still known by its vocabulary's name."""
    lines = config.read_bytes().decode(errors="replace").splitlines() if config.is_file() else []
    if lines and lines[0].startswith(_RECORD):
        return lines[0].removeprefix(_RECORD).split()
    return usual if f"vocab_filename: {_VOCABULARY[0]}" in lines else []


def _archive(options: FairseqOptions) -> str:
    return "flac.zip" if options.content == "audio" else f"{options.features.kind}{options.features.width}.zip"


def _write_all(
    splits: Mapping[str, Iterable[Clip | Rejected]], folder: Path, options: FairseqOptions
) -> dict[str, SplitReport]:
    fitted = [name for name in splits if name.startswith("train")] or list(splits)
    archive = Path(_archive(options))
    moments, tables, reports = Moments(), {}, {}
    with tempfile.TemporaryFile(dir=folder) as scratch:
        spool = fairseq_zip.Spool(scratch)
        for name, items in splits.items():
            pooled = moments if name in fitted and options.cmvn == "global" else None
            tables[name], reports[name] = _collect(items, name.startswith("train"), spool, pooled, options)
        if not any(tables[name] for name in fitted):
            raise InputError(f"no usable rows to train a vocabulary on: {reports}")
        spool.write(folder / archive, _SUFFIXES[options.content])

    members = fairseq_zip.manifest(archive, root=folder)
    for name, rows in tables.items():
        _write_table(folder / f"{name}.tsv", rows, members)
    languages = {row["tgt_lang"] for rows in tables.values() for row in rows.values()}
    tags = [f"<lang:{language}>" for language in sorted(languages) if options.language_tags]
    texts = [row["tgt_text"] for name in fitted for row in tables[name].values()]
    for name, content in build_tokenizer(options.text, texts, symbols=[*options.symbols, *tags]).files().items():
        (folder / name).write_bytes(content)
    if options.cmvn == "global":
        moments.normaliser("global").save(folder / _STATISTICS)
    return reports


def _collect(
    items: Iterable[Clip | Rejected],
    train: bool,
    spool: fairseq_zip.Spool,
    moments: Moments | None,
    options: FairseqOptions,
) -> tuple[_Rows, SplitReport]:
    """Spools the clips of one split that pass the filters."""
    rows: _Rows = {}
    dropped: collections.Counter[str] = collections.Counter()
    for item in items:
        if isinstance(item, Rejected):
            log.warning("%s", item)
            dropped["unreadable"] += 1
            continue
        row = item.row
        clip = dataclasses.replace(item, audio=item.audio and item.audio.resample(options.features.rate))
        if reason := "duplicate id" if row.id in rows else _objection(clip, train, options):
            dropped[reason] += 1
            continue
        rows[row.id] = {
            "id": row.id,
            "audio": spool.add(row.id, _member(clip, moments, options)),
            "tgt_text": row.text,
            "speaker": row.speaker,
            "src_text": row.source_text,
            "src_lang": row.source_language,
            "tgt_lang": row.language,
        }
    return rows, SplitReport(len(rows), dict(dropped))


def _objection(clip: Clip, train: bool, options: FairseqOptions) -> str | None:
    """The first reason to drop a clip. One that contradicts the options is an error."""
    origin, config = clip.row.origin, options.features
    if options.language_tags and not clip.row.language:
        raise InputError(f"{origin}: language_tags is set, but the row has no language")
    if clip.audio:
        frames = config.frames(len(clip.audio.samples))
    elif clip.features is None or options.content == "audio":
        raise InputError(f"{origin}: the row has no audio to store; write features instead")
    elif clip.features.shape[1] != config.width:
        raise InputError(f"{origin}: the row's features have {clip.features.shape[1]} bins, not {config.width}")
    else:
        frames = len(clip.features)
    failures = {
        "empty text": not clip.row.text.strip(),
        f"under {options.min_frames} frames": frames < max(options.min_frames, 1),
        f"over {options.max_frames} frames": train and frames > options.max_frames,
        **{reason: drops(clip) for reason, drops in options.filters.items()},
    }
    return next((reason for reason, fails in failures.items() if fails), None)


def _member(clip: Clip, moments: Moments | None, options: FairseqOptions) -> bytes:
    """The bytes to store for a clip, whose features also go into `moments`."""
    if clip.audio and options.content == "audio":
        if moments:
            moments.add(_features(clip, options.features))
        return clip.audio.encode(".flac")
    features_TF, buffer = _features(clip, options.features), io.BytesIO()
    if moments:
        moments.add(features_TF)
    np.save(buffer, features_TF)
    return buffer.getvalue()


def _features(clip: Clip, config: FeatureConfig) -> np.ndarray:
    return extract(config, [clip.audio.samples])[0] if clip.audio else np.asarray(clip.features, np.float32)


def _write_table(path: Path, rows: _Rows, members: Mapping[str, tuple[str, int]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("\t".join(_COLUMNS) + "\n")
        for row in rows.values():
            location, length = members[row["audio"]]
            cells = row | {"audio": location, "n_frames": str(length)}
            file.write("\t".join(_ESCAPED.sub(r"\\\g<0>", cells[column]) for column in _COLUMNS) + "\n")


def _config(out: Path, options: FairseqOptions) -> dict[str, Any]:
    cmvn = f"{options.cmvn}_cmvn"
    config: dict[str, Any] = {
        "audio_root": str(out),
        "vocab_filename": _VOCABULARY[0],
        "bpe_tokenizer": {"bpe": "sentencepiece", "sentencepiece_model": str(out / _VOCABULARY[1])},
        "input_channels": 1,
        "input_feat_per_channel": options.features.width,
        "transforms": {"*": [cmvn]},
    }
    if masks := policy(options.specaugment):
        stated = {key: value for key, value in dataclasses.asdict(masks).items() if value is not None}
        config["specaugment"] = {"time_warp_W": 0, **stated}
        config["transforms"]["_train"] = [cmvn, "specaugment"]
    if options.cmvn == "global":
        config["global_cmvn"] = {"stats_npz_path": str(out / _STATISTICS)}
    if options.language_tags:
        config["prepend_tgt_lang_tag"] = True
    if options.sampling_alpha is not None:
        config["sampling_alpha"] = options.sampling_alpha
    return config | dict(options.extra)
