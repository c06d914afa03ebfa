"""SentencePiece with fairseq's ids and dictionary."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from google.protobuf.message import DecodeError
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from sonax import files
from sonax.errors import InputError
from sonax.files import PathLike, read_lines
from sonax.text.config import TextConfig
from sonax.text.tokenizer import Tokenizer, checked, write_files
from sonax.text.vocabulary import check_trained_size, locate, training_texts

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")
BOS, PAD, EOS, UNK = range(4)
_PREFIX = "sentencepiece"
# The trainer skips longer sentences, so they are given to it in slices.
_LONGEST_SENTENCE = 4000


class SentencePieceTokenizer(Tokenizer):
    """Ids are `<s>` 0, `<pad>` 1, `</s>` 2, `<unk>` 3, then the dictionary's pieces. `encode` adds none.

    The dictionary is `PREFIX.txt` beside `PREFIX.model`, or without that file the model's other pieces in
    order. Special and user symbols that are typed in a text stay text.
    """

    kind = "sentencepiece"

    def __init__(self, model: bytes, dictionary: Sequence[str] | None = None):
        self._model = model
        self._processor = _processor_without_user_symbols(model)
        own = [self._processor.id_to_piece(index) for index in range(len(self._processor))]
        if dictionary is None:
            dictionary = [piece for piece in own if piece not in SPECIALS]
        self.pieces = [*SPECIALS, *dictionary]
        self.size = len(self.pieces)
        self._ids = {piece: index for index, piece in enumerate(self.pieces)}
        self._from_model = [self._ids.get(piece, UNK) for piece in own]

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        if config.vocab:
            return cls._read(locate(config.vocab, "*.model", beside="*.txt"))
        tokenizer = cls(_train(config, texts, [symbol for symbol in symbols if symbol not in SPECIALS]))
        if config.algorithm != "char":
            check_trained_size(tokenizer.size, config.size)
        return tokenizer

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls._read(folder / f"{_PREFIX}.model")

    @classmethod
    def _read(cls, path: Path) -> Self:
        dictionary = _read_dictionary(text) if (text := path.with_suffix(".txt")).exists() else None
        try:
            return cls(path.read_bytes(), dictionary)
        except (DecodeError, RuntimeError) as error:
            raise InputError(f"{path}: not a SentencePiece model") from error

    def files(self, prefix: PathLike = _PREFIX) -> dict[str, bytes]:
        dictionary = "".join(f"{piece} 1\n" for piece in self.pieces[len(SPECIALS) :])
        return {f"{prefix}.model": self._model, f"{prefix}.txt": dictionary.encode()}

    def write(self, prefix: PathLike) -> None:
        """Writes `PREFIX.model` and `PREFIX.txt` as fairseq reads them."""
        write_files({files.path(name): content for name, content in self.files(prefix).items()})

    def encode(self, text: str) -> list[int]:
        return [self._from_model[index] for index in self._processor.encode(checked(text))]

    def decode(self, ids: Iterable[int]) -> str:
        pieces = (self.pieces[index] for index in ids if index >= UNK)
        return self._processor.decode([self._processor.piece_to_id(piece) for piece in pieces])

    def unknown(self, text: str) -> list[str]:
        if UNK not in self.encode(text):
            return []
        return [character for character in dict.fromkeys(text) if UNK in self.encode(character)]

    def find(self, symbol: str) -> int | None:
        return self._ids.get(symbol)


def _processor_without_user_symbols(model: bytes) -> SentencePieceProcessor:
    """Turns user symbols into control symbols, which no text encodes to."""
    proto = ModelProto.FromString(model)
    if not proto.pieces:
        raise DecodeError("no pieces")
    for piece in proto.pieces:
        if piece.type == piece.USER_DEFINED:
            piece.type = piece.CONTROL
    return SentencePieceProcessor(model_proto=proto.SerializeToString())


def _read_dictionary(path: Path) -> list[str]:
    pieces = dict.fromkeys(SPECIALS)
    for row, line in enumerate(read_lines(path), start=1):
        piece, _, count = line.rpartition(" ")
        if not piece or not count.isdigit():
            raise InputError(f"{path}:{row}: need a piece, a space and a count, got {line!r}")
        if piece in pieces:
            raise InputError(f"{path}:{row}: {piece!r} already has an id")
        pieces[piece] = None
    return list(pieces)[len(SPECIALS) :]


def _train(config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> bytes:
    sentences = [
        text[start : start + _LONGEST_SENTENCE]
        for text in training_texts(texts)
        for start in range(0, len(text), _LONGEST_SENTENCE)
    ]
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type=config.algorithm,
            vocab_size=config.size,
            hard_vocab_limit=False,
            use_all_vocab=config.algorithm == "char",
            character_coverage=1.0,
            byte_fallback=config.byte_fallback,
            user_defined_symbols=list(symbols),
            bos_id=BOS,
            pad_id=PAD,
            eos_id=EOS,
            unk_id=UNK,
            max_sentence_length=4 * _LONGEST_SENTENCE,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        if needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
            check_trained_size(int(needed[1]), config.size)
        raise InputError(f"SentencePiece cannot make {config.size} pieces of this corpus: {error}") from error
    return model.getvalue()
