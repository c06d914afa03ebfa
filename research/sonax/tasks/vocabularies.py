"""Reconciles the tokenizers of prepared data with those of a model that is being fine-tuned."""

import functools
from collections.abc import Callable

import numpy as np

from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.tasks.base import Task
from sonax.text import Tokenizer
from sonax.text.spelling import SpellingTokenizer

ARRAYS = {"text": "tokens", "tags": "tags"}  # where each stream's ids are stored


def starting_tokenizers(data: Prepared, init: Task | None) -> dict[str, Tokenizer]:
    """A model keeps its own tokenizers. A table of letters or phonemes grows by the data's new symbols."""
    theirs = data.tokenizers
    if init is None:
        return dict(theirs)
    tokenizers = dict(init.tokenizers)
    for name, ours in tokenizers.items():
        if isinstance(ours, SpellingTokenizer):
            if not isinstance(other := theirs.get(name), SpellingTokenizer) or other.kind != ours.kind:
                raise InputError(f"the model reads {ours.kind}; prepare the data with {name}.kind={ours.kind}")
            tokenizers[name] = ours.extended(other)
    return tokenizers


def grown(table_VD: np.ndarray, size: int, fresh: int | None = None) -> np.ndarray:
    """An embedding table with rows for new symbols after the first `fresh`, drawn like the old ones."""
    table_VD = np.asarray(table_VD, np.float32)
    shape = (max(size - len(table_VD), 0), table_VD.shape[1])
    new_VD = np.random.default_rng(0).normal(0, table_VD.std(), shape).astype(np.float32)
    return np.insert(table_VD, len(table_VD) if fresh is None else fresh, new_VD, axis=0)


def token_reader(
    data: Prepared, tokenizer: Tokenizer, stream: str = "text"
) -> tuple[Callable[[int], np.ndarray], np.ndarray]:
    """A function from an example's number to its ids under `tokenizer`, and every example's count of them."""
    stored, array = data.tokenizers.get(stream), ARRAYS[stream]
    if stored is not None and stored.fingerprint == tokenizer.fingerprint:
        return functools.partial(data.get, array), data.lengths[array]
    if isinstance(stored, SpellingTokenizer) and isinstance(tokenizer, SpellingTokenizer):
        ids_V = np.array([tokenizer.token_id(symbol) for symbol in stored.symbols], np.int32)
        return lambda example: ids_V[data.get(array, example)], data.lengths[array]
    encoded = [
        np.array(ids, np.int32) for ids in tokenizer.encode_batch(getattr(label, stream) for label in data.labels)
    ]
    return encoded.__getitem__, np.array(list(map(len, encoded)))
