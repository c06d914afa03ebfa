"""Runs the manual's `sh` and `python` blocks, a page at a time, and the notebook. Training is cut to two steps."""

import os
import re
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from typer.testing import CliRunner

import sonax
from sonax import cli, resources

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
SLOW = ("README", "changing-the-model", "corpus", "features", "recognition", "songs", "voices")
VOICE = ["model.decoder.layers=1", "model.text.stack.layers=1", "model.text.convolutions=0", "train.optimizer=adamw"]
SHORTCUTS = {
    "voice-small": VOICE,
    "song-small": VOICE,
    "research/examples/flow_head/recipe.yaml": [*VOICE, "audio.copies=1", "model.head_options.blocks=0"],
    "research/examples/speaker_id/recipe.yaml": [],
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


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


def run_commands(block):
    for line in block.splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "sonax":
            words = words[: words.index(">")] if ">" in words else words
            if words[0] == "train":
                words += ["train.steps=2", *SHORTCUTS[words[1]]]
            result = CliRunner().invoke(cli.app, words, catch_exceptions=False)
            assert result.exit_code == 0 and result.stdout_bytes, (words, result.output)


@pytest.fixture
def names(tiny_corpus, sample_clips, tmp_path, monkeypatch):
    """Enters a folder of the files that the manual mentions, and returns the variables that it takes as given."""
    monkeypatch.chdir(tmp_path)
    for corpus in "my-corpus", "my-dev-set":
        shutil.copytree(
            tiny_corpus.parent,
            corpus,
            ignore=lambda _, names: [n for n in names if n.endswith("l") and n != "all.jsonl"],
        )
    Path("my-dev-set/all.jsonl").write_text(tiny_corpus.read_text().splitlines()[0])
    Path("research").symlink_to(ROOT / "research")
    Path("lines.txt").write_text("Hello.\n")
    (clip := sample_clips[0]).save("clip.wav")

    def train_briefly(config, data, out, overrides=(), train=sonax.train, **options):
        return train(config, data, out, [*overrides, "train.steps=2", *SHORTCUTS.get(config, ())], **options)

    monkeypatch.setitem(vars(sonax), "train", train_briefly)
    codes_TK = np.arange(5)[:, None]
    return {
        "sonax": sonax,
        "samples": clip.samples,
        "rate": clip.rate,
        "clips": [clip.resample(16_000).samples],
        "texts": (resources.DATA / "sample" / "sentences.txt").read_text().splitlines(),
        "codes_TK": codes_TK,
        "pairs": [("Hello.", codes_TK)],
    }


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.stem in SLOW), id=page.name)
        for page in PAGES
        if blocks(page)
    ],
)
def test_blocks(page, names):
    for language, block in blocks(page):
        if language == "sh":
            run_commands(block)
        else:
            exec(compile(textwrap.dedent(block), page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (target, anchor)


@pytest.mark.slow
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
