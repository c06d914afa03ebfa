"""Fits the bundled aligner of English phonemes, with which a voice is cloned.

usage: english_aligner.py SPEECH    (which holds librispeech/train)
"""

import sys
from pathlib import Path

import numpy as np

import sonax
from sonax import corpus
from sonax.checkpoints.tensors import save_tensors
from sonax.models.aligner import PARTS, Aligner, Utterance
from sonax.tasks.audio.preparing import clip_cepstra
from sonax.tasks.text_to_audio.cloning import ALIGNER

UNHEARD = ("6272", "6848", "7312", "7367")


def main(speech):
    tokenizer = sonax.load().tokenizer
    sounds = [symbol.rstrip("012") if symbol.isupper() else "any" for symbol in tokenizer.symbols]
    rows = [row for row in corpus.read(Path(speech) / "librispeech" / "train") if row.speaker not in UNHEARD]
    names, utterances = ["", *sorted(set(sounds))], []
    for clip in corpus.load(rows[::2]):
        ids = [0 if tokenizer.silent[n] else names.index(sounds[n]) for n in tokenizer.encode(clip.row.text)]
        utterances.append(Utterance.of(clip_cepstra(clip), ids, [not name for name in names]))
    aligner = Aligner.fit([utterance for utterance in utterances if utterance.fits], len(names))
    states_V2D = np.stack([aligner.means_VD, aligner.variances_VD], axis=1)
    parts = np.split(states_V2D[1 + PARTS :], len(names) - 1)
    save_tensors(ALIGNER, {"silence": states_V2D[:1], **dict(zip(names[1:], parts, strict=True))})


if __name__ == "__main__":
    sonax.setup()
    main(*sys.argv[1:])
