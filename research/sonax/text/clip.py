"""CLIP's byte-level BPE, as transformers applies it."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import tokenizers
from tokenizers import normalizers, pre_tokenizers

from sonax.errors import InputError
from sonax.files import read_lines
from sonax.text.backend import JsonTokenizer
from sonax.text.config import TextConfig
from sonax.text.vocabulary import locate

_START, _END = "<|startoftext|>", "<|endoftext|>"
_WORD_END = "</w>"
_MOST_MERGES = 48_894
_PIECE = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


class ClipTokenizer(JsonTokenizer):
    """Lower-cased text between a start and an end id. Nothing is cut or padded to CLIP's context of 77.

    Unlike in other kinds, a typed `<|startoftext|>` or `<|endoftext|>` is that token.
    """

    kind = "clip"

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        names = ("vocab.json", "tokenizer/vocab.json")
        backend = tokenizers.Tokenizer(_read_model(locate(config.vocab, *names, beside="merges.txt")))
        backend.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
        pieces = pre_tokenizers.Split(tokenizers.Regex(_PIECE), behavior="removed", invert=True)
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        backend.pre_tokenizer = pre_tokenizers.Sequence([pieces, as_bytes])
        backend.decoder = tokenizers.decoders.ByteLevel()
        backend.add_special_tokens([tokenizers.AddedToken(name, normalized=True) for name in (_START, _END)])
        return cls(backend.to_str().encode())

    def encode(self, text: str, *, start: bool = True, end: bool = True) -> list[int]:
        return self.encode_batch([text], start=start, end=end)[0]

    def encode_batch(self, texts: Iterable[str], *, start: bool = True, end: bool = True) -> list[list[int]]:
        head, tail = [self.token_id(_START)] * start, [self.token_id(_END)] * end
        return [head + ids + tail for ids in super().encode_batch(texts)]

    def encode_pair(self, prompt: str, negative: str = "") -> tuple[np.ndarray, np.ndarray]:
        """Two rows of ids, right-padded with 0, and a mask that tells padding from the real id 0, "!"."""
        rows = self.encode_batch([prompt, negative])
        lengths_B = np.array([len(row) for row in rows])
        mask_BT = np.arange(lengths_B.max()) < lengths_B[:, None]
        ids_BT = np.zeros(mask_BT.shape, np.int32)
        ids_BT[mask_BT] = rows[0] + rows[1]
        return ids_BT, mask_BT

    def decode(self, ids: Iterable[int]) -> str:
        controls = (self.token_id(_START), self.token_id(_END))
        text = self._backend.decode([index for index in map(int, ids) if index not in controls])
        return text.replace(_WORD_END, " ").strip()


def _read_model(path: Path) -> tokenizers.models.BPE:
    """Reads `vocab.json` and the `merges.txt` beside it."""
    try:
        vocab = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    if not isinstance(vocab, dict) or not {_START, _END} <= vocab.keys():
        raise InputError(f"{path}: not a CLIP vocabulary, which maps {_START} and {_END} to ids")
    merges, merges_path = [], path.with_name("merges.txt")
    for row, line in enumerate(read_lines(merges_path)[1 : 1 + _MOST_MERGES], start=2):
        left, _, right = line.partition(" ")
        if not (left in vocab and right in vocab and left + right in vocab):
            raise InputError(f"{merges_path}:{row}: {line!r} is not a merge of two entries of {path.name}")
        merges.append((left, right))
    return tokenizers.models.BPE(vocab, merges, end_of_word_suffix=_WORD_END)
