"""Any `tokenizers` file, such as Whisper's, or a BPE trained on the corpus."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import tokenizers

from sonax.errors import InputError
from sonax.resources import fetch
from sonax.text.backend import FILE, JsonTokenizer
from sonax.text.config import TextConfig
from sonax.text.vocabulary import locate, training_texts

_SPECIALS = ("<UNK>", "<PAD>", "<BOS>", "<EOS>", "<AUDIO_START>")
_PARTS = ("vocab.json", "merges.txt", "added_tokens.json")  # what older models have in place of one file
NEEDED = [f"{FILE}|{part}" for part in _PARTS]


class BpeTokenizer(JsonTokenizer):
    """The ids of the text alone, without any that the file's template would add.

    Control tokens are the special ones and added ones in angle brackets, such as Whisper's timestamps.
    `decode` skips them, and they stay text when typed.

    A trained vocabulary is case-sensitive and starts `<UNK>`, `<PAD>`, `<BOS>`, `<EOS>`, `<AUDIO_START>`.
    """

    kind = "bpe"

    def __init__(self, definition: bytes):
        super().__init__(definition)
        self._backend.encode_special_tokens = True
        added = self._backend.get_added_tokens_decoder()
        # No vocabulary holds this noncharacter, so all that it can give is the unknown id.
        self._unknown = {token.id for token in self._backend.model.tokenize("\uffff")} & added.keys()
        self._controls = {
            index: token.content
            for index, token in added.items()
            if token.special or re.fullmatch("<.+>", token.content)
        }
        self._never_text = self._controls.keys() - self._unknown

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        if config.vocab:
            found = fetch(config.vocab, [FILE, *_PARTS], needs=NEEDED)
            if not (found / FILE).exists() and all((found / part).exists() for part in _PARTS[:2]):
                return cls(_from_parts(found).to_str().encode())
            return cls.read(locate(config.vocab, FILE))
        backend = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token=_SPECIALS[0]))
        backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="always")
        backend.decoder = tokenizers.decoders.Metaspace(prepend_scheme="always")
        return cls._trained(backend, training_texts(texts), config.size, [*_SPECIALS, *symbols])

    def encode_batch(self, texts: Iterable[str]) -> list[list[int]]:
        rows = super().encode_batch(texts)
        return [ids if self._never_text.isdisjoint(ids) else self._without_controls(ids) for ids in rows]

    def decode(self, ids: Iterable[int]) -> str:
        return self._backend.decode([index for index in map(int, ids) if index not in self._controls])

    def control(self, index: int) -> str:
        """The spelling of a control token."""
        return self._controls[index]

    def unknown(self, text: str) -> list[str]:
        characters = list(dict.fromkeys(text))
        rows = zip(characters, self.encode_batch(characters), strict=True)
        return [
            character
            for character, ids in rows
            if self._unknown.intersection(ids) or not (character.isspace() or self.decode(ids).strip())
        ]

    def _without_controls(self, ids: list[int]) -> list[int]:
        """Spells out control tokens, which merges can assemble from a text that holds their spelling."""
        spelled = []
        for index in ids:
            if index in self._never_text:
                letters = self._controls[index]
                spelled += [token.id for letter in letters for token in self._backend.model.tokenize(letter)]
            else:
                spelled.append(index)
        return spelled


def _from_parts(folder: Path) -> tokenizers.Tokenizer:
    """A byte-level BPE, as GPT-2's and Whisper's are."""
    vocab_file, merges_file, added_file = (folder / part for part in _PARTS)
    try:
        vocab, merges = tokenizers.models.BPE.read_file(str(vocab_file), str(merges_file))
        added = json.loads(added_file.read_bytes()) if added_file.exists() else {}
        backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocab | added, merges))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{folder}: cannot read {', '.join(_PARTS)}: {error}") from error
    if not vocab.keys() >= set(tokenizers.pre_tokenizers.ByteLevel.alphabet()) or "a</w>" in vocab:
        raise InputError(f"{vocab_file} is not a byte-level vocabulary like Whisper's; give a {FILE}")
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    backend.add_tokens(list(added))
    backend.add_special_tokens([token for token in sorted(vocab | added) if re.fullmatch(r"<\|.+\|>", token)])
    return backend
