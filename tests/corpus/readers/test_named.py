"""A reader can be named: a built-in format, or a function from outside the package."""

import pytest

from sonax import corpus
from sonax.cli import data
from sonax.corpus.survey import DataConfig, Survey
from sonax.errors import InputError

OUTSIDE = """
from sonax.corpus import AudioRef, Row

def words(folder):
    for path in sorted(folder.glob("*.wav")):
        yield Row("", path.stem.upper(), str(path), AudioRef(str(path)))

def tuples(folder):
    yield "a.wav", "text"
"""


@pytest.fixture
def folder(tmp_path, monkeypatch, sample_clips):
    (tmp_path / "reader_lab.py").write_text(OUTSIDE)
    (tmp_path / "metadata.csv").write_text("yes|From the table.\n")
    (tmp_path / "yes.txt").write_text("From beside it.")
    sample_clips[0].save(tmp_path / "yes.wav")
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("reader", "text"), [("", "From the table."), ("sidecar", "From beside it."), ("reader_lab:words", "YES")]
)
def test_a_recipe_and_a_command_name_a_reader(folder, capsys, reader, text):
    assert [(row.id, row.text) for row in Survey([folder], [], DataConfig(reader=reader)).rows()] == [("yes", text)]
    data.inspect(str(folder), reader=reader)
    assert capsys.readouterr().out.startswith(f"yes\t{text}\t")


@pytest.mark.parametrize(
    ("reader", "cause"),
    [
        ("kadli", "did you mean 'kaldi'"),
        ("kaldi", "no corpus found.*Sought: Kaldi$"),
        ("reader_lab:missing", "cannot import the reader"),
        ("reader_lab:__name__", "must be a function"),
        ("reader_lab:tuples", r"reader_lab:tuples gave \('a.wav'"),
        (lambda _: [], "holds no rows"),
    ],
)
def test_a_wrong_reader_is_explained(folder, reader, cause):
    with pytest.raises(InputError, match=cause):
        list(corpus.read(folder, reader=reader))
