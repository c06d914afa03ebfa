"""What the kinds that run on the `tokenizers` library share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import tokenizers

from sonax.errors import InputError
from sonax.text.tokenizer import Tokenizer, checked
from sonax.text.vocabulary import check_trained_size

FILE = "tokenizer.json"


class JsonTokenizer(Tokenizer):
    """A tokenizer defined by one `tokenizers` JSON file, whose padding and truncation are ignored."""

    def __init__(self, definition: bytes):
        self._definition = definition
        self._backend = tokenizers.Tokenizer.from_buffer(definition)
        self._backend.no_padding()
        self._backend.no_truncation()
        self.size = max(self._backend.get_vocab().values()) + 1

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{path}: not a tokenizers JSON file for the kind {cls.kind!r}: {error}") from error

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.read(folder / FILE)

    @classmethod
    def _trained(cls, backend: tokenizers.Tokenizer, texts: Sequence[str], size: int, specials: Sequence[str]) -> Self:
        """Fits `backend`'s BPE to `texts`. The `specials` take the first ids."""
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=size, special_tokens=list(dict.fromkeys(specials)), show_progress=False
        )
        backend.train_from_iterator(texts, trainer)
        check_trained_size(backend.get_vocab_size(), size)
        return cls(backend.to_str().encode())

    def files(self) -> dict[str, bytes]:
        return {FILE: self._definition}

    def encode(self, text: str) -> list[int]:
        return self.encode_batch([text])[0]

    def encode_batch(self, texts: Iterable[str]) -> list[list[int]]:
        """Encodes on all cores, and adds no start or end id."""
        rows = self._backend.encode_batch_fast([checked(text) for text in texts], add_special_tokens=False)
        return [row.ids for row in rows]

    def find(self, symbol: str) -> int | None:
        return self._backend.token_to_id(symbol)
