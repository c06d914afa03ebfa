"""Every stored thing is keyed by what made it, checked before any write, and replaces only what sonax wrote."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import DEFAULT, Mock

import numpy as np
import pytest
import soundfile

import sonax
from sonax import files
from sonax.corpus import prepare as sharding
from sonax.corpus.store import Prepared
from sonax.runs import speak
from sonax.runs.fairseq import to_fairseq
from sonax.training import loop


@pytest.fixture
def corpus(tiny_corpus, tmp_path):
    return shutil.copytree(tiny_corpus.parent, tmp_path / "corpus") / tiny_corpus.name


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused(folder, message, action, *arguments, **options):
    before = contents(folder)
    with pytest.raises(sonax.InputError, match=message):
        action(*arguments, **options)
    assert contents(folder) == before


def reverse(path):
    samples, rate = soundfile.read(path)
    soundfile.write(path, samples[::-1], rate)


def test_a_mended_corpus_is_prepared_as_a_new_one_would_be(tiny, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_ROWS", 4)
    recipe, changes = tiny.recipe("voice"), [*tiny.codec("voice"), "data.dev_share=0"]
    whole = corpus.read_text()
    corpus.write_text(whole + whole.replace('{"audio', '{"id": "again", "audio'))
    reverse(corpus.parent / "0.wav")
    sonax.prepare(recipe, corpus, tmp_path / "data", changes)
    corpus.write_text(whole)
    reverse(corpus.parent / "0.wav")
    again, fresh = (sonax.prepare(recipe, corpus, tmp_path / name, changes) for name in ("data", "fresh"))
    assert Prepared(again).index == Prepared(fresh).index and contents(again).keys() == contents(fresh).keys()


def test_prepare_follows_a_moved_corpus_but_keeps_its_data_from_any_other(tiny, corpus, tmp_path):
    recipe, out = tiny.recipe("asr"), tmp_path / "data"
    index = Prepared(sonax.prepare(recipe, corpus, out)).index
    moved = corpus.parent.rename(tmp_path / "moved") / corpus.name
    assert Prepared(sonax.prepare(recipe, moved, out)).index == index

    other = shutil.copytree(moved.parent, tmp_path / "other speaker")
    shutil.copy(other / "12.wav", other / "0.wav")
    refused(out, "holds other data", sonax.prepare, recipe, other / corpus.name, out)
    for path in moved.parent.glob("*.wav"):
        path.unlink()
    refused(out, "stays as it is", sonax.prepare, recipe, moved, out)


def test_a_failed_prepare_does_not_reserve_its_folder_and_a_strange_request_is_kept(tiny, tiny_corpus, tmp_path):
    with pytest.raises(sonax.InputError, match="no such file"):
        sonax.prepare(tiny.recipe("asr"), tiny_corpus, tmp_path, ["text.kind=bpe", "text.vocab=mistyped"])
    assert len(Prepared(sonax.prepare(tiny.recipe("asr"), tiny_corpus, tmp_path))) == 13
    (tmp_path / "request.json").write_text("GET /")
    refused(tmp_path, "not empty", sonax.prepare, tiny.recipe("asr"), tiny_corpus, tmp_path)


@pytest.mark.slow
def test_a_finished_model_outlives_its_checkpoints(tiny, tmp_path, monkeypatch):
    run = shutil.copytree(tiny.run("joint"), tmp_path / "run")
    arguments = (tiny.recipe("joint"), tiny.data("joint"), run)
    monkeypatch.setattr(loop, "train", lambda *_: pytest.fail("trained again"))
    shutil.rmtree(run / "checkpoints" / "6")
    before = contents(run)
    assert contents(sonax.train(*arguments)) == before
    refused(run, "finished at step 6", sonax.train, *arguments, ["train.steps=4"])
    shutil.rmtree(run / "checkpoints" / "3")
    refused(run, "finished run without checkpoints", sonax.train, *arguments)
    (run / "checkpoints").rmdir()
    refused(run, "is a run", sonax.export, tiny.run("joint"), run, force=True)


@pytest.mark.slow
def test_a_run_resumes_on_a_copy_of_its_corpus_and_a_refusal_changes_nothing(tiny, corpus, tmp_path, monkeypatch):
    run, recipe = shutil.copytree(tiny.run("asr"), tmp_path / "run"), tiny.recipe("asr")
    sonax.prepare(recipe, corpus, run / "data")
    copy = shutil.copytree(corpus.parent, tmp_path / "copy", copy_function=shutil.copy) / corpus.name
    resumed = []
    monkeypatch.setattr(loop, "train", lambda *_: resumed.append(1) or {"weight": np.ones(1)})
    sonax.train(recipe, copy, run)
    with monkeypatch.context() as patch:
        patch.setattr(sharding, "_encode", lambda *_: pytest.fail("prepared again"))
        sonax.train(recipe, copy.parent.rename(tmp_path / "moved") / corpus.name, run)
    assert len(resumed) == 2
    refused(run, "learning_rate", sonax.train, recipe, corpus, run, ["train.learning_rate=0.1"])
    reverse(corpus.parent / "0.wav")
    refused(run, "fingerprint.*--data .*data", sonax.train, recipe, corpus, run)


def test_another_initial_model_of_the_same_name_is_noticed(tiny, tmp_path, monkeypatch):
    def train(job, config, mesh, run, watch):
        (run / "checkpoints" / "6").mkdir(parents=True, exist_ok=True)
        return job.given

    first, second = (sonax.export(tiny.run("asr"), tmp_path / d / "model", dtype=d) for d in ("float32", "float16"))
    monkeypatch.setattr(loop, "train", train)
    arguments = (tiny.recipe("asr"), tiny.data("asr"), tmp_path / "run")
    sonax.train(*arguments, init=first)
    sonax.train(*arguments, init=first.rename(tmp_path / "renamed"))
    refused(tmp_path / "run", "--init", sonax.train, *arguments, init=second)


@pytest.mark.parametrize("moves", range(5))
def test_a_killed_export_is_finished_by_the_next(tiny, tmp_path, monkeypatch, moves):
    run, move = tiny.run("asr"), shutil.move
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", Mock(wraps=move, side_effect=[*[DEFAULT] * moves, KeyboardInterrupt]))
        sonax.export(run, tmp_path / "a" / "model", dtype="float16")
    (tmp_path / "a" / "model" / ".partial-left").mkdir()
    (tmp_path / "a" / "model" / ".partial-left" / "model.safetensors").write_text("half")
    assert contents(sonax.export(run, tmp_path / "a" / "model")) == contents(sonax.export(run, tmp_path / "model"))


@pytest.mark.slow
def test_a_forced_export_replaces_only_an_export(tiny, tmp_path):
    out = sonax.export(tiny.run("song"), tmp_path / "a" / "model")
    fresh = contents(sonax.export(tiny.run("asr"), tmp_path / "model"))
    assert contents(sonax.export(tiny.run("asr"), out, force=True)) == fresh
    (out / "README.md").write_bytes(card := fresh["README.md"] + b"\n## Licence\n")
    assert contents(sonax.export(tiny.run("asr"), out, force=True)) == fresh | {"README.md": card}
    (out / "sonax.json").unlink()
    (out / "model.safetensors").write_text("someone else's")
    refused(out, "sonax did not write it", sonax.export, tiny.run("asr"), out, force=True)


@pytest.mark.parametrize("name", ["index.html", "summary.json", "utterances.jsonl"])
def test_an_evaluation_replaces_only_an_evaluation(tiny, tiny_corpus, tmp_path, name):
    arguments = (tiny.run("asr"), tiny_corpus, tmp_path)
    sonax.evaluate(*arguments, ids="^1$")
    sonax.evaluate(*arguments, ids="^2$", options={"ctc_weight": 1})
    settings = json.loads((tmp_path / "summary.json").read_text())["settings"]
    assert settings == {"ids": "^2$", "options": {"ctc_weight": 1}}
    (tmp_path / name).write_text('{"mine": true}')
    refused(tmp_path, f"{name} exists", sonax.evaluate, *arguments, ids="^1$")


@pytest.mark.slow
def test_a_shorter_text_leaves_no_lines_of_a_longer_one(tiny, tmp_path):
    voice, lines, out = sonax.load(tiny.run("voice")), tmp_path / "lines.txt", tmp_path / "out"
    for name in ("0001.wav", "0002.wav", "0004.wav", "00001.wav", "2024.wav", "hello.wav"):
        sonax.Audio(np.zeros(10, np.float32), 8000).save(out / name)
    soundfile.write(out / "0005.wav", np.zeros(10), 8000)

    def say(text):
        lines.write_text(text)
        return list(speak.to_files(voice, speak.line_jobs(lines, out), {"attempts": 1}))

    refused(out, "nothing to say", say, "we\n...\n")
    say("we\n")
    assert sorted(contents(out)) == ["0001.wav", "0005.wav", "2024.wav", "hello.wav"]


def test_fairseq_output_replaces_its_own_files_and_no_others(tiny_corpus, tmp_path):
    changes = ["text.size=40", "overwrite=true"]
    (tmp_path / "train.tsv").write_text("mine")
    refused(tmp_path, "train.tsv exists", to_fairseq, [tiny_corpus], tmp_path, changes)
    (tmp_path / "train.tsv").rename(tmp_path / "mine.tsv")
    to_fairseq([tiny_corpus], tmp_path, [*changes, "cmvn=global"])
    before = contents(tmp_path).keys()
    to_fairseq([tiny_corpus], tmp_path, [*changes, "content=audio", "data.dev_share=0"])
    assert before ^ contents(tmp_path).keys() == {"dev.tsv", "gcmvn.npz", "fbank80.zip", "flac.zip"}


def test_threads_may_save_one_path_however_long_its_name(tmp_path):
    target, together = tmp_path / f"{'a' * 250}.txt", threading.Barrier(2, timeout=10)

    def save(letter):
        with files.atomic(target) as scratch:
            scratch.write_text(letter * 9)
            together.wait()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(save, "ab"))
    assert contents(tmp_path) in ({target.name: b"a" * 9}, {target.name: b"b" * 9})


@pytest.mark.slow
def test_an_ascii_locale_changes_nothing(command, tiny, tiny_corpus, tmp_path):
    plain = {"env": {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, "encoding": "utf-8"}
    shutil.copy(tiny_corpus.parent / "0.wav", tmp_path / "süß.wav")
    (tmp_path / "ü.jsonl").write_text('{"audio_filepath": "süß.wav", "text": "Grüße"}', encoding="utf-8")
    assert json.loads(command("inspect", tmp_path / "ü.jsonl", "--json", **plain).stdout)["text"] == "Grüße"
    arguments = ("generate", "-", "--model", tiny.run("voice"), "-o", tmp_path / "é.wav", "--json")
    said = json.loads(command(*arguments, input="\ufeffwe “the”", **plain).stdout)
    assert (said["text"], said["path"]) == ("we “the”", str(tmp_path / "é.wav"))
