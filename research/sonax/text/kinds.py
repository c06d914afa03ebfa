"""The table of tokenizer kinds, and the two ways to get one."""

import json
import pkgutil
from collections.abc import Iterable, Sequence

from sonax import files
from sonax.errors import InputError, unknown
from sonax.files import PathLike
from sonax.text.config import TextConfig
from sonax.text.tokenizer import FORMAT, KIND_FILE, Tokenizer

KINDS = {
    "characters": "sonax.text.spelling:SpellingTokenizer",
    "phonemes": "sonax.text.spelling:PhonemeTokenizer",
    "charfile": "sonax.text.charfile:CharfileTokenizer",
    "sentencepiece": "sonax.text.pieces:SentencePieceTokenizer",
    "t5": "sonax.text.t5:T5Tokenizer",
    "bpe": "sonax.text.bpe:BpeTokenizer",
    "lyrics": "sonax.text.lyrics:LyricsTokenizer",
    "clip": "sonax.text.clip:ClipTokenizer",
}


def build_tokenizer(config: TextConfig, texts: Iterable[str] = (), *, symbols: Sequence[str] = ()) -> Tokenizer:
    """Reads the vocabulary that `config` names, or if it names none makes one from `texts`.

    `symbols` are extra whole tokens such as `<lang:de>`, which `token_id` looks up.
    A vocabulary that is read must already hold them. A saved tokenizer's folder is a valid `config.vocab`.

    >>> build_tokenizer(TextConfig(kind="characters"), ["a cab"]).encode("Cab")
    [0, 4, 2, 3, 0]
    """
    implementation = _implementation(config.kind)
    if config.vocab and (files.path(config.vocab) / KIND_FILE).exists():
        tokenizer = load_tokenizer(config.vocab)
        if tokenizer.kind != config.kind:
            raise InputError(f"{config.vocab} holds a {tokenizer.kind} tokenizer, not a {config.kind} one")
    else:
        tokenizer = implementation.build(config, texts, list(dict.fromkeys(symbols)))
    if missing := [symbol for symbol in symbols if tokenizer.find(symbol) is None]:
        raise InputError(f"{config.vocab}: the vocabulary lacks {', '.join(missing)}")
    return tokenizer


def load_tokenizer(folder: PathLike) -> Tokenizer:
    """Restores what `Tokenizer.save` wrote."""
    try:
        header = json.loads(((copy := files.local(folder)) / KIND_FILE).read_bytes())
        if header["format"] != FORMAT:
            raise InputError(f"it has format {header['format']}, and this sonax reads format {FORMAT}")
        return _implementation(header["kind"]).load(copy)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder}: cannot load a saved tokenizer: {error}") from error


def _implementation(kind: str) -> type[Tokenizer]:
    if kind not in KINDS:
        raise unknown("tokenizer kind", kind, KINDS)
    return pkgutil.resolve_name(KINDS[kind])
