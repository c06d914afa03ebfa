"""The table of tokenizer kinds, and the two ways to get one."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from sonax import files, parts
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.text.config import TextConfig
from sonax.text.tokenizer import FORMAT, KIND_FILE, Tokenizer

KINDS = {
    "characters": "sonax.text.spelling:SpellingTokenizer",
    "phonemes": "sonax.text.spelling:PhonemeTokenizer",
    "letters": "sonax.text.letters:LetterTokenizer",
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
        tokenizer = load_tokenizer(config.vocab, parts.packages([implementation.kind]), kind=implementation.kind)
    else:
        tokenizer = implementation.build(config, texts, list(dict.fromkeys(symbols)))
    if missing := [symbol for symbol in symbols if tokenizer.find(symbol) is None]:
        raise InputError(f"{config.vocab or config.kind}: the vocabulary lacks {', '.join(missing)}")
    return tokenizer


def load_tokenizer(folder: PathLike, trust: Collection[str] = (), *, kind: str = "") -> Tokenizer:
    """Restores what `Tokenizer.save` wrote, which must be of `kind` if given. An outside kind needs `trust`."""
    try:
        header = json.loads(((copy := files.local(folder)) / KIND_FILE).read_bytes())
        if header["format"] != FORMAT:
            raise InputError(f"it has format {header['format']}, and this sonax reads format {FORMAT}")
        if kind and kind != header["kind"]:
            raise InputError(f"it holds a {header['kind']} tokenizer, not a {kind} one")
        parts.check_trust("it", [header["kind"]], trust)
        return _implementation(header["kind"]).load(copy)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder}: cannot load a saved tokenizer: {error}") from error


def _implementation(kind: str) -> type[Tokenizer]:
    found = parts.resolve("tokenizer kind", kind, KINDS)
    if not (isinstance(found, type) and issubclass(found, Tokenizer)):
        raise InputError(f"{kind} must be a subclass of sonax.text.Tokenizer")
    return found


def load_tokenizers(folder: Path, fingerprints: Mapping[str, str], trust: Collection[str]) -> dict[str, Tokenizer]:
    """Those that a prepared folder or a model holds, by name."""
    tokenizers = {name: load_tokenizer(folder / name, trust) for name in fingerprints}
    for name, tokenizer in tokenizers.items():
        if tokenizer.fingerprint != fingerprints[name]:
            raise InputError(f"{folder / name} is not the tokenizer that this folder was made with")
    return tokenizers
