"""`tfds:NAME[/CONFIG][@SPLIT]`, through the builders of TensorFlow Datasets."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sonax import archives
from sonax.audio.wave import mono
from sonax.corpus.readers.fields import Item
from sonax.corpus.readers.paths import listing, stem_of
from sonax.corpus.readers.splits import split_in
from sonax.corpus.rows import Rejected, Row
from sonax.errors import InputError, unknown
from sonax.progress import log
from sonax.tensorflow import tensorflow

PREFIX = "tfds:"
MANUAL_DIR = "TFDS_MANUAL_DIR"
"""The environment variable that names a folder of downloaded archives. With it set, nothing is fetched."""

_SOURCE = re.compile(r"tfds:(?P<name>(?P<dataset>\w+)(?:/[\w.-]+)?)(?:@(?P<split>[\w.-]+))?")
"""It admits no `namespace:name`, which TFDS would look up in an index in the cloud."""
_TEXT_KEYS = ("text_normalized", "text", "transcription", "sentence", "label")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_warn_once = functools.cache(log.warning)  # preparing reads a source several times


def read(source: str) -> Iterator[Item]:
    """Builds the dataset on first use. A dataset with labels and no transcripts gives the label as text."""
    if not (parts := _SOURCE.fullmatch(source)):
        raise InputError(f"{source}: write tfds:NAME, tfds:NAME/CONFIG or tfds:NAME@SPLIT")
    tensorflow()  # before TFDS imports it, so that it keeps off the GPU
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True  # its default; otherwise each builder would query Google Cloud
    try:
        builder = tfds.builder(parts["name"], try_gcs=False)
    except tfds.core.registered.DatasetNotFoundError as error:
        raise unknown("TFDS dataset", parts["dataset"], tfds.list_builders(with_community_datasets=False)) from error
    except ValueError as error:
        raise InputError(f"{source}: {error}") from error
    features = builder.info.features
    audio_key = next((key for key, kind in features.items() if isinstance(kind, tfds.features.Audio)), None)
    text_key = next((key for key in _TEXT_KEYS if key in features), None)
    if audio_key is None or text_key is None:
        raise InputError(f"{source} lacks audio, or a transcript or label; it has {', '.join(features.keys())}")
    if not (rate := features[audio_key].sample_rate):
        raise InputError(f"{source} does not state its sample rate; give sonax the corpus's own folder")

    builder = _prepared(tfds, builder, parts["name"])
    for name, split in _splits(list(builder.info.splits), parts["split"]).items():
        examples = tfds.as_numpy(builder.as_dataset(split=name, shuffle_files=False))
        for number, example in enumerate(examples, 1):
            origin = f"{PREFIX}{parts['name']}@{name}:{number}"
            labels = {"id": f"{name}-{number}"} | _labels(builder, example, text_key)
            samples = example[audio_key]
            try:
                if not labels["text"]:
                    raise InputError("empty transcript")
                audio = mono(_scaled(samples), rate)
            except InputError as error:
                yield Rejected(labels["id"], origin, str(error))
            else:
                yield Row(origin=origin, audio=audio, seconds=audio.seconds, split=split, **labels)


def _scaled(samples: np.ndarray) -> np.ndarray:
    """TFDS keeps raw PCM, and does not say how wide. From 24-bit and float files, such as FLEURS's, it is 32 bits."""
    if samples.dtype.kind != "i":
        return samples
    is_wide = samples.size and (samples.max() >= 2**15 or samples.min() < -(2**15))
    return samples / np.float32(2**31 if is_wide else 2**15)


def _prepared(tfds: Any, builder: Any, name: str) -> Any:
    if builder.is_prepared():
        return builder
    manual_dir = os.environ.get(MANUAL_DIR) or None
    registered = builder.url_infos or {}
    local = _local_archives(tfds, Path(manual_dir).expanduser(), _downloads(builder)) if manual_dir else {}
    official = {info.checksum for info in registered.values()}
    if unofficial := {url: info for url, info in local.items() if info.checksum not in official}:
        for url in sorted(unofficial.keys() & registered)[:1]:
            _warn_once(f"{local[url].filename} is not the archive that TFDS registers; using it anyway")
        # Kept apart, so that other programs never take it for the official dataset.
        checksums = "-".join(info.checksum[:12] for info in list(unofficial.values())[:16])
        builder = tfds.builder(name, data_dir=Path(builder.data_dir_root, "unofficial", checksums), try_gcs=False)

    def manager(*args: Any, make: Any = builder._make_download_manager, **options: Any) -> Any:
        made = make(*args, **options)
        made._url_infos = made._url_infos | local  # it takes a file from the manual folder only if it expects that one
        return made

    builder._make_download_manager = manager
    try:
        with contextlib.redirect_stdout(sys.stderr):
            config = tfds.download.DownloadConfig(manual_dir=manual_dir, try_download_gcs=False)
            builder.download_and_prepare(download_config=config)
    except Exception as error:  # builders raise anything, from a missing package to a bad archive
        raise InputError(
            f"TFDS could not build {name} ({type(error).__name__}: {error!s:.400}). "
            f"To work offline, set {MANUAL_DIR} to a folder that holds its archive"
        ) from error
    return builder


def _downloads(builder: Any) -> dict[str, str]:
    """The name of the file at each URL that a dataset needs."""
    if builder.name == "xtreme_s":  # which registers none, and has one for each language
        config = builder.builder_config
        languages = builder.info.features["lang_id"].names if config.lang_name == "all" else [config.lang_name]
        return {config.data_urls[0].format(language): f"{language}.tar.gz" for language in languages}
    if not builder.url_infos:
        raise InputError(f"TFDS does not list the files of {builder.name}, so it cannot use {MANUAL_DIR}; unset that")
    return {url: info.filename for url, info in builder.url_infos.items()}


def _local_archives(tfds: Any, folder: Path, names: dict[str, str]) -> dict[str, Any]:
    """Each URL's stand-in: the file of its name or, for a dataset of one URL, the folder's only archive."""
    present = [path for path in listing(folder) if path.name.endswith(archives.SUFFIXES)]
    found = {}
    for url, name in names.items():
        path = folder / name
        if not path.is_file() and len(names) == len(present) == 1:
            path = present[0]
        if not path.is_file():
            raise InputError(f"{MANUAL_DIR}={folder} lacks {name}; download it from {url}")
        found[url] = tfds.download.checksums.compute_url_info(path)
    return found


def _splits(names: list[str], chosen: str | None) -> dict[str, str]:
    """The TFDS splits to read, and what sonax calls each. A lone split says nothing about its use."""
    if chosen and chosen not in names:
        raise unknown("split", chosen, names)
    if chosen or len(names) == 1:
        return {chosen or names[0]: ""}
    return {name: split_in(name) for name in sorted(names)}


def _labels(builder: Any, example: dict[str, Any], text_key: str) -> dict[str, str]:
    def string(key: str) -> str:
        value, feature = example[key], builder.info.features[key]
        if hasattr(feature, "int2str"):
            return feature.int2str(int(value))
        return value.decode().strip() if isinstance(value, bytes) else str(value)

    if builder.name == "spoken_digit":
        name = stem_of(string("audio/filename"))
        return {"id": name, "text": _DIGITS[example["label"]], "speaker": name.split("_")[1]}
    if builder.name == "xtreme_s":  # whose ids are its sentences'
        return {"id": stem_of(string("path")), "text": string(text_key), "language": string("lang_id")}
    keys = {"id": "id", "speaker": "speaker", "speaker_id": "speaker", text_key: "text"}
    return {field: string(key) for key, field in keys.items() if key in example}
