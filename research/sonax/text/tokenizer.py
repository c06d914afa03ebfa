"""The interface that every text tokenizer implements."""

import abc
import functools
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from sonax import files
from sonax.errors import InputError
from sonax.files import PathLike, atomic, write_json
from sonax.text.config import TextConfig

KIND_FILE = "tokenizer_kind.json"
FORMAT = 1


class Tokenizer(abc.ABC):
    """An immutable mapping between text and ids in `range(size)`."""

    kind: str
    size: int

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("sonax."):
            cls.kind = f"{cls.__module__}:{cls.__qualname__}"

    @classmethod
    @abc.abstractmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        """Reads `config.vocab`, or if that is empty makes a vocabulary of `texts` and `symbols`."""

    @classmethod
    @abc.abstractmethod
    def load(cls, folder: Path) -> Self:
        """Restores the tokenizer whose `files` are in `folder`."""

    @abc.abstractmethod
    def files(self) -> dict[str, bytes]:
        """Everything that defines this tokenizer, by file name."""

    @abc.abstractmethod
    def encode(self, text: str) -> list[int]:
        """The ids of `text`, with whatever start and end ids this kind adds."""

    @abc.abstractmethod
    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, without control ids. What `encode` normalised away does not come back."""

    def unknown(self, text: str) -> list[str]:
        """The characters of `text` that have no id, once each, in order of appearance."""
        return []

    def find(self, symbol: str) -> int | None:
        """The id of a whole token such as `<lang:de>`, if there is one."""
        return None

    def token_id(self, symbol: str) -> int:
        """Like `find`, but a missing symbol is an error."""
        if (found := self.find(symbol)) is None:
            raise InputError(f"the {self.kind} vocabulary has no symbol {symbol!r}")
        return found

    def encode_batch(self, texts: Iterable[str]) -> list[list[int]]:
        return [self.encode(text) for text in texts]

    def save(self, folder: PathLike) -> None:
        """Writes all that `load_tokenizer` needs, so the folder can be moved."""
        write_files({files.path(folder) / name: content for name, content in self.files().items()})
        write_json(files.path(folder) / KIND_FILE, {"format": FORMAT, "kind": self.kind})

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the kind and vocabulary, which saving and loading preserve."""
        digest = hashlib.sha256(self.kind.encode())
        for _, content in sorted(self.files().items()):
            digest.update(content)
        return digest.hexdigest()[:16]


def write_files(contents: dict[Path, bytes]) -> None:
    for path, content in contents.items():
        with atomic(path) as scratch:
            scratch.write_bytes(content)


def checked(text: str) -> str:
    """Returns `text` unless it holds a lone surrogate, which native tokenizers fail on obscurely."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        row = text.count("\n", 0, error.start)
        line = text.split("\n")[row]
        raise InputError(
            f"line {row + 1} of the text, {line[:80]!r}, holds the lone surrogate {text[error.start]!r}"
        ) from None
    return text
