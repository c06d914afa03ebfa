"""The SentencePiece tokenizers of T5, Flan-T5 and UMT5."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open
from sentencepiece import SentencePieceProcessor

from sonax import files
from sonax.errors import InputError
from sonax.text.config import TextConfig
from sonax.text.tokenizer import Tokenizer, checked
from sonax.text.vocabulary import locate
from sonax.text.weights import parse_weights

END = 1
_FILE = "spiece.model"
_TENSOR = "spiece_model"


class T5Tokenizer(Tokenizer):
    """The model's own ids, closed by the end id 1. There is no start id, and padding is 0."""

    kind = "t5"

    def __init__(self, model: bytes):
        self._model = model
        self._processor = SentencePieceProcessor()
        self._processor.LoadFromSerializedProto(model)
        self.size = len(self._processor)

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        # Weights are searched only in a local folder: from the hub they would be a large download.
        weights = ["*.safetensors"] if files.path(config.vocab).is_dir() else []
        return cls._read(locate(config.vocab, _FILE, f"tokenizer/{_FILE}", *weights))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls._read(folder / _FILE)

    @classmethod
    def _read(cls, path: Path) -> Self:
        try:
            tokenizer = cls(_embedded_model(path) if path.suffix == ".safetensors" else path.read_bytes())
        except (RuntimeError, SafetensorError) as error:
            raise InputError(f"{path}: not a SentencePiece model, or safetensors that hold one") from error
        if tokenizer._processor.eos_id() != END:
            raise InputError(f"{path}: its end id is not T5's, {END}; try the kind 'sentencepiece'")
        return tokenizer

    def files(self) -> dict[str, bytes]:
        return {_FILE: self._model}

    def encode(self, text: str) -> list[int]:
        """Brackets are ordinary text here; `encode_weighted` reads them as weights."""
        return [*self._processor.encode(checked(text)), END]

    def encode_weighted(self, text: str) -> tuple[list[int], list[float]]:
        """The ids of a prompt such as "pop, (warm:1.3)", and a weight for each. The end id weighs 1."""
        ids: list[int] = []
        weights: list[float] = []
        for segment, weight in parse_weights(checked(text)):
            pieces = self._processor.encode(segment)
            ids += pieces
            weights += [weight] * len(pieces)
        return [*ids, END], [*weights, 1.0]

    def decode(self, ids: Iterable[int]) -> str:
        return self._processor.decode([int(index) for index in ids])

    def unknown(self, text: str) -> list[str]:
        unknown = self._processor.unk_id()
        return [character for character in dict.fromkeys(text) if unknown in self.encode(character)]

    def find(self, symbol: str) -> int | None:
        index = self._processor.piece_to_id(symbol)
        return index if self._processor.id_to_piece(index) == symbol else None


def _embedded_model(path: Path) -> bytes:
    with safe_open(path, framework="numpy") as tensors:
        for name in tensors.keys():  # noqa: SIM118 (not a dict)
            if name.rpartition(".")[2] == _TENSOR:
                return tensors.get_tensor(name).tobytes()
    raise InputError(f"{path}: there is no tensor named {_TENSOR}")
