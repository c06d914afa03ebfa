import io
import json
import sys

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import sonax
from sonax import cli
from sonax.audio.io import read_audio


@pytest.fixture
def call():
    """A command in this process, which is quicker than one of its own."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(cli.app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def imports(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time")}


def test_the_starter_voice_speaks_without_tensorflow_or_noise(command, tmp_path):
    done = command(
        "generate", "The kitchen clock had stopped.", "-o", tmp_path / "a.wav", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert "jax" in imports(done) and not imports(done) & {"tensorflow", "torch", "orbax"}
    assert all(line.startswith("import time") for line in done.stderr.splitlines())
    assert done.stdout.split("\t")[::2] == [str(tmp_path / "a.wav"), "end\n"]
    heard = sonax.load("openai/whisper-tiny").transcribe(tmp_path / "a.wav", language="en").text.lower()
    assert "kitchen clock" in heard


def test_help_imports_nothing_heavy(command):
    assert not imports(command("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})) & {"jax", "numpy", "tensorflow"}


def test_a_mistake_is_one_message(command, tmp_path):
    done = command("prepare", "voice-smal", "x.jsonl", "--out", tmp_path, status=1)
    assert (done.stdout, done.stderr) == ("", "sonax: unknown recipe 'voice-smal'; did you mean 'voice-small'?\n")
    assert "--seed" in command("generate", "a", "--sed", "1", status=2).stderr


@pytest.mark.slow
def test_without_the_hub_cached_models_load_and_a_missing_one_gets_one_message(command, tmp_path):
    sonax.load_codec("kyutai/mimi")
    unreachable = {"HF_ENDPOINT": "http://127.0.0.1:9"}
    command("generate", "Hello.", "-o", tmp_path / "a.wav", env=unreachable)
    done = command(
        "generate", "Hello.", "-o", tmp_path / "a.wav", "--model", "nobody/nothing", env=unreachable, status=1
    )
    assert done.stderr.count("\n") == 1 and "nobody/nothing" in done.stderr


@pytest.mark.slow
def test_streamed_audio_equals_the_file(call, tmp_path):
    text = "The river ran past the old mill, and on through the fields of barley, until it reached a town "
    text += "where nobody had ever heard of the miller or his family. Then it stopped for the rest of the year."
    call("generate", text, "-o", tmp_path / "a.wav", "--no-rounded")
    streamed, rate = soundfile.read(io.BytesIO(call("generate", text, "-o", "-", "--no-rounded").stdout_bytes))
    assert rate == 24_000 and len(streamed) > 10 * rate
    np.testing.assert_allclose(streamed, read_audio(tmp_path / "a.wav").samples, atol=1e-3)
    usual, _ = soundfile.read(io.BytesIO(call("generate", text, "-o", "-").stdout_bytes))
    assert (usual - streamed).std() < 0.02 * streamed.std()


def test_lines_as_people_save_them_and_files_that_are_not_ours(call, tiny, tmp_path):
    (tmp_path / "lines.txt").write_bytes(b"\xef\xbb\xbfthe baker\r\n\r\nwe thank\r\n")
    arguments = (
        "generate",
        "--model",
        tiny.run("voice"),
        "--file",
        tmp_path / "lines.txt",
        "-o",
        tmp_path / "out",
        "--json",
    )
    for _ in range(2):  # our own files may be replaced
        rows = list(map(json.loads, call(*arguments).stdout.splitlines()))
        assert [(row["path"][-8:], row["text"]) for row in rows] == [
            ("0001.wav", "the baker"),
            ("0002.wav", "we thank"),
        ]
    soundfile.write(tmp_path / "out" / "0002.wav", np.zeros(5), 8000)
    with pytest.raises(sonax.InputError, match="0002.wav exists"):
        call(*arguments)
    assert len(read_audio(tmp_path / "out" / "0002.wav").samples) == 5
    (tmp_path / "lines.txt").write_text("the\n\n☃\n")
    with pytest.raises(sonax.InputError, match="lines.txt:3: there is nothing to say"):
        call(*arguments, "--force")


def test_transcribe_goes_on_past_a_bad_file_and_says_so(call, golden, sample_clips, tmp_path):
    sample_clips[0].save(tmp_path / "in" / "b" / "good.flac")
    (tmp_path / "in" / "a.wav").write_bytes(b"")
    arguments = ("transcribe", tmp_path / "in", "--model", golden / "speech2text")
    text = str(np.load(golden / "speech2text" / "expected.npz")["text"]).strip()
    assert call(*arguments, status=1).stdout == f"{tmp_path / 'in' / 'b' / 'good.flac'}\t{text}\n"
    assert [bool(json.loads(line)["error"]) for line in call(*arguments, "--json", status=1).stdout.splitlines()] == [
        True,
        False,
    ]
    call(*arguments, "--format", "vtt", "--out", tmp_path / "out", status=1)
    assert (tmp_path / "out" / "b" / "good.vtt").read_text().startswith("WEBVTT\n\n00:00:0")
    with pytest.raises(sonax.InputError, match="good.vtt exists"):
        call(*arguments, "--format", "vtt", "--out", tmp_path / "out")


def test_inspect_prints_a_line_per_row(call, tiny_corpus):
    rows = [json.loads(line) for line in call("inspect", tiny_corpus, "--json").stdout.splitlines()]
    assert len(rows) == 13 and rows[0] == {"id": "0", "text": "The baker", "speaker": "a", "seconds": 0.4167}


def test_inspect_names_a_wrong_duration(call, shared):
    assert "the manifest says 25 s" in call("inspect", shared / "cases/corpus/wrong-duration.jsonl").stdout


def test_a_cue_starts_when_the_sound_of_a_video_does(call, golden, shared):
    printed = call("transcribe", shared / "cases/audio/late-audio.mkv", "--model", golden / "speech2text", "--json")
    assert json.loads(printed.stdout)["segments"][0]["start"] == pytest.approx(5, abs=0.05)


def test_doctor_names_the_fix(command, monkeypatch, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError('broken on purpose')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    printed = command("doctor", status=1).stdout
    assert "broken on purpose\n    -> pip install -U tensorflow" in printed and printed.count("FIX") == 1
    assert sys.version.split()[0] in printed
