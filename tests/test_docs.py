"""Runs the manual's `sh` blocks and the notebook. Training is cut to two steps of one layer."""

import contextlib
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from typer.testing import CliRunner

import sonax
from sonax import cli

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
VOICE = ["model.decoder.layers=1", "model.text.stack.layers=1", "model.text.convolutions=0", "train.optimizer=adamw"]
SHORTCUTS = {
    "voice-small": VOICE,
    "song-small": VOICE,
    "voice-finetune": ["train.freeze=['text.*', 'decoder.*']", "train.optimizer=adamw"],
    "joint-small": ["model.stack.layers=1", "train.optimizer=adamw"],
    "asr-small": ["model.encoder.stack.layers=1", "batching.max_shapes=1", "train.optimizer=adamw"],
    "whisper-finetune": ["batching.frames_per_batch=3000", "train.row_multiple=1"],
}
NOTEBOOK_SHORTCUTS = {
    "STEPS = 100": "STEPS = 2",
    'tour/data\\")': "tour/data\\\", ['audio.copies=1'])",
    ": 10}": ": 1, 'train.optimizer': 'adamw', 'train.freeze': ['text.*', 'decoder.*']}",
}


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        yield from (
            words for line in block.splitlines() if (words := shlex.split(line, comments=True))[:1] == ["sonax"]
        )


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=lambda page: page.name)
def test_commands(page, tiny_corpus, sample_clips, tmp_path):
    shutil.copytree(
        tiny_corpus.parent,
        tmp_path / "my-corpus",
        ignore=lambda _, names: [n for n in names if n.endswith("l") and n != "all.jsonl"],
    )
    sample_clips[0].save(tmp_path / "clip.wav")
    (tmp_path / "lines.txt").write_text("Hello.\n")
    with contextlib.chdir(tmp_path):
        for _, *words in commands(page):
            words = words[: words.index(">")] if ">" in words else words
            if words[0] == "train":
                words += ["train.steps=2", *SHORTCUTS[words[1]]]
            result = CliRunner().invoke(cli.app, words, catch_exceptions=False)
            assert result.exit_code == 0 and result.stdout_bytes, (words, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (target, anchor)


def test_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    text = (ROOT / "research" / "notebooks" / "tour.ipynb").read_text()
    for whole, cut in NOTEBOOK_SHORTCUTS.items():
        assert whole in text
        text = text.replace(whole, cut)
    notebook = nbclient.execute(nbformat.reads(text, 4), cwd=str(tmp_path), timeout=400)
    shown = str([cell.outputs for cell in notebook.cells if cell.cell_type == "code"])
    assert "<audio controls" in shown and "data:image" in shown and "welcome" in shown.lower()
    assert sonax.load(tmp_path / "tour" / "voice").speakers == ["synthetic-ljspeech"]
