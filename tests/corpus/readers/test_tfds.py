import logging
import os
import shutil
import tarfile

import numpy as np
import pytest
import soundfile

from sonax import corpus
from sonax.errors import InputError
from sonax.tensorflow import tensorflow


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "built"))
    monkeypatch.setenv("TFDS_MANUAL_DIR", str(tmp_path))
    tensorflow()
    import tensorflow_datasets as tfds

    monkeypatch.setattr(tfds.download.DownloadManager, "_download", lambda *_: pytest.fail("tried to download"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "exists", lambda *_: pytest.fail("looked in the cloud"))
    monkeypatch.setattr(tfds.core.community, "community_register", lambda: pytest.fail("opened the cloud's index"))


def test_spoken_digit_is_built_from_a_local_archive(tmp_path, capsys):
    with tarfile.open(tmp_path / "digits.tar.gz", "w:gz") as archive:
        for name in "7_ann_0", "0_bo_12":
            soundfile.write(tmp_path / "clip.wav", np.full(800, -16384, np.int16), 8000)
            archive.add(tmp_path / "clip.wav", f"free-spoken-digit-dataset-1.0.9/recordings/{name}.wav")
    clips = sorted(corpus.load(corpus.read("tfds:spoken_digit")), key=lambda clip: clip.row.id)
    assert [(c.row.id, c.row.text, c.row.speaker, c.row.split, c.seconds) for c in clips] == [
        ("0_bo_12", "zero", "bo", "", 0.1),
        ("7_ann_0", "seven", "ann", "", 0.1),
    ]
    assert set(clips[0].audio.samples) == {-0.5}
    assert capsys.readouterr().out == ""
    assert not list(tmp_path.glob("built/spoken_digit/*/dataset_info.json"))


@pytest.mark.skipif(not (shutil.which("ffprobe") or os.environ.get("CI") == "true"), reason="needs FFmpeg's programs")
def test_xtreme_s_needs_only_its_languages_archive(tmp_path):
    """FLEURS's files hold floats, and its ids repeat."""
    (folder := tmp_path / "source").mkdir()
    for number, split in enumerate(("train", "dev", "test")):
        (folder / "audio" / split).mkdir(parents=True)
        soundfile.write(folder / "audio" / split / f"{number}.wav", np.full(800, -0.25), 16_000, "FLOAT")
        (folder / f"{split}.tsv").write_text(f"7\t{number}.wav\tJa!\tja\tj a |\t800\tMALE\n")
    with tarfile.open(tmp_path / "de_de.tar.gz", "w:gz") as archive:
        archive.add(folder, "de_de")
    clips = sorted(corpus.load(corpus.read("tfds:xtreme_s/fleurs.de_de")), key=lambda clip: clip.row.id)
    assert [(c.row.id, c.row.text, c.row.language, c.row.split, set(c.audio.samples)) for c in clips] == [
        (str(number), "ja", "de_de", split, {-0.25}) for number, split in enumerate(("train", "dev", "test"))
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("tfds:spoken_digit", "lacks .*tar.gz"),
        ("tfds:spoken_digits", "did you mean 'spoken_digit'"),
        ("tfds:mnist", "lacks audio"),
        ("tfds:huggingface:x", "write tfds:NAME"),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(InputError, match=cause):
        list(corpus.read(source))


def test_reading_changes_no_setting_of_the_process(monkeypatch, caplog):
    """On a cloud machine, NO_GCE_CHECK would also take away the credentials for the user's buckets."""
    caplog.set_level(logging.WARNING, "absl")
    written = []
    with monkeypatch.context() as patch, pytest.raises(InputError, match="lacks audio"):
        patch.setattr(os, "putenv", lambda name, _: written.append(name))
        list(corpus.read("tfds:mnist"))
    assert (written, logging.getLogger("absl").level) == ([], logging.WARNING)
