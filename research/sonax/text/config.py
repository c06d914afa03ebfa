"""The `text` section of a recipe."""

import dataclasses

from sonax.errors import InputError, unknown

_ALGORITHMS = ("bpe", "unigram", "char")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextConfig:
    """Which tokenizer to use, and where its vocabulary comes from.

    Attributes:
        kind: A key of `sonax.text.KINDS`, or `package.module:Name` for a `Tokenizer` of your own.
        vocab: A file, a folder or a hub id. Empty means that it is made from the corpus.
        size: The most entries that a trained subword vocabulary may have.
        language: For `characters` and `phonemes`: the language, under any of its names, in which numbers and
            abbreviations are spelled out. "auto" takes it from the corpus, and "und" leaves them as they are.
        algorithm: For `sentencepiece`: "bpe", "unigram" or "char".
        byte_fallback: For `sentencepiece`: spell unseen characters as UTF-8 bytes, which takes 256 entries.
    """

    kind: str = "characters"
    vocab: str = ""
    size: int = 1000
    language: str = "auto"
    algorithm: str = "bpe"
    byte_fallback: bool = False

    def __post_init__(self) -> None:
        if self.size < 1:
            raise InputError(f"text.size must be positive, got {self.size}")
        if self.algorithm not in _ALGORITHMS:
            raise unknown("text.algorithm", self.algorithm, _ALGORITHMS)
