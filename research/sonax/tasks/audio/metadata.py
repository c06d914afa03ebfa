"""What an audio model takes from its data besides weights: the codec, the speakers and their pace."""

import collections
import contextlib

import numpy as np

from sonax import config as recipes
from sonax.codecs import Codec, load_codec
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.tasks.base import Task
from sonax.tasks.vocabularies import token_reader
from sonax.text import Tokenizer
from sonax.tokens.codes import CodeSpace

_CLIPS_PER_VOICE = 200


def code_space(metadata: recipes.Tree) -> CodeSpace:
    return recipes.parse(CodeSpace, metadata["codes"])


def matching_codec(task: Task) -> Codec:
    codec = load_codec(name := task.config.codec.name, task.config.codec.codebooks)
    if codec.space.fingerprint != task.metadata["codes"]["fingerprint"]:
        raise InputError(f"{name} is no longer the codec that these codes were made with")
    return codec


def by_speaker(data: Prepared, examples: np.ndarray) -> dict[str, list[int]]:
    """Each speaker's examples, from the most heard speaker down."""
    groups = collections.defaultdict(list)
    for example in examples.tolist():
        groups[data.labels[example].speaker].append(example)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def check_codes(data: Prepared, init: Task, *, any_depth: bool = False) -> None:
    """Refuses codes that `init` cannot read. With `any_depth`, they may have more or fewer codebooks."""
    ours, theirs = code_space(data.metadata), code_space(init.metadata)
    if ours != theirs and any_depth and len(ours.spaces) == len(theirs.spaces):
        with contextlib.suppress(InputError):
            ours = load_codec(data.index["recipe"]["codec"]["name"], theirs.codebooks).space
    if ours != theirs:
        raise InputError(
            f"{data.folder} holds another codec's codes than the model reads; prepare it with "
            f"codec.name={init.config.codec.name} codec.codebooks={theirs.codebooks}"
        )


def gather(data: Prepared, tokenizer: Tokenizer, *, voices: bool) -> recipes.Tree:
    if not len(train := data.split("train")):
        raise InputError(f"{data.folder} has no training rows")
    pace_N = data.lengths["codes"][train] / np.maximum(token_reader(data, tokenizer)[1][train], 1)
    speakers = {}
    for name, examples in by_speaker(data, train).items() if voices else ():
        sample = examples[:: -(-len(examples) // _CLIPS_PER_VOICE)]
        mean_E = np.mean([data.get("voice", example)[0] for example in sample], axis=0, dtype=np.float64)
        speakers[name] = mean_E.round(3).tolist()
    return {
        "codes": data.metadata["codes"],
        "speakers": speakers,
        "frames_per_token": [pace_N.min(), pace_N.max()],
    }
