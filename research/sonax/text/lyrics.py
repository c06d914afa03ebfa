"""ACE-Step's lyrics tokenizer: a language for each line, structure tags and a character-level BPE."""

import string
from collections.abc import Iterable, Sequence
from typing import Self

import tokenizers

from sonax.progress import log
from sonax.text.backend import FILE, JsonTokenizer
from sonax.text.cleaners import clean_lyrics
from sonax.text.config import TextConfig
from sonax.text.romanise import NATIVE_SCRIPT, romanise
from sonax.text.tokenizer import checked
from sonax.text.vocabulary import locate, training_texts

_CODES = ("en", "de", "fr", "ru", "es", "it", "pt", "cs", "pl", "tr", "nl", "ar", "ja", "hu", "ko", "hi")
LANGUAGES = {code: f"[{code}]" for code in _CODES} | {"zh": "[zh-cn]"}
STRUCTURE = (
    *("[start]", "[intro]", "[verse]", "[chorus]", "[bridge]", "[outro]"),
    *("[end]", "[inst]", "[solo]", "[hook]", "[pre-chorus]", "[break]"),
)
_UNKNOWN = "[UNK]"
_CONTROLS = ("[STOP]", _UNKNOWN, "[SPACE]", "[START]")


class LyricsTokenizer(JsonTokenizer):
    """`[START]`, then for each line its language token, its words and `[SPACE]`, which is also padding.

    A line is English unless it starts with a tag such as `[de]`. Lines tagged `[zh]`, `[ja]` or `[ko]` are
    romanised if the `cjk` extra is installed. Native script that is not romanised is warned of, once.
    """

    kind = "lyrics"

    def __init__(self, definition: bytes):
        super().__init__(definition)
        _, self._unknown, self._space, self._start = map(self.token_id, _CONTROLS)
        self._languages = {code: self.token_id(token) for code, token in LANGUAGES.items()}
        self._warned: set[str] = set()

    @classmethod
    def build(cls, config: TextConfig, texts: Iterable[str], symbols: Sequence[str]) -> Self:
        if config.vocab:
            return cls.read(locate(config.vocab, FILE, "vocab.json"))
        specials = [*_CONTROLS, *LANGUAGES.values(), *STRUCTURE]
        backend = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token=_UNKNOWN))
        backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        backend.add_special_tokens(specials)
        warned: set[str] = set()
        # Native script is never learned, or ids would silently depend on whether the extra is installed.
        lines = [NATIVE_SCRIPT.sub(" ", line) for text in training_texts(texts) for _, line in _lines(text, warned)]
        lines += string.ascii_lowercase
        return cls._trained(backend, lines, config.size, [*specials, *symbols])

    def encode_batch(self, texts: Iterable[str]) -> list[list[int]]:
        songs = [_lines(text, self._warned) for text in texts]
        # No token spans a space, so each distinct word is encoded once.
        words = list({word for song in songs for _, line in song for word in line.split(" ")})
        spelling = {word: [*ids, self._space] for word, ids in zip(words, super().encode_batch(words), strict=True)}
        rows = []
        for song in songs:
            ids = [self._start]
            for language, line in song:
                if language:
                    ids.append(self._languages[language])
                for word in line.split(" "):
                    ids += spelling[word]
            rows.append(ids)
        return rows

    def decode(self, ids: Iterable[int]) -> str:
        """The cleaned lyrics. Every line that is not English gets its tag; blank lines are lost."""
        added = self._backend.get_added_tokens_decoder().items()
        shown = {index: "" for index, token in added if token.content not in (_UNKNOWN, *STRUCTURE)}
        shown[self._space] = " "
        shown |= {index: "\n" if code == "en" else f"\n[{code}]" for code, index in self._languages.items()}
        text = "".join(shown.get(index, self._backend.id_to_token(index) or "") for index in map(int, ids))
        return "\n".join(line.rstrip() for line in text.strip().split("\n"))

    def unknown(self, text: str) -> list[str]:
        found = []
        for _, line in _lines(text, self._warned):
            row = self._backend.encode(line, add_special_tokens=False)
            spans = zip(row.ids, row.offsets, strict=True)
            found += [line[start:stop] for index, (start, stop) in spans if index == self._unknown]
        return list(dict.fromkeys(found))


def _lines(text: str, warned: set[str]) -> tuple[tuple[str, str], ...]:
    """Each line's language, if it is not blank, and cleaned text. Tuples cost the garbage collector nothing."""
    return tuple([_line(line.strip(), warned) for line in checked(text).split("\n")]) if text else ()


def _line(line: str, warned: set[str]) -> tuple[str, str]:
    if not line:
        return "", ""
    language = "en"
    if line[0] == "[" and line[3:4] == "]" and line[1:3].lower() in LANGUAGES:
        language, line = line[1:3].lower(), line[4:]
    if not line.isascii():
        remedy = "start each line with its language, [zh], [ja] or [ko], or romanise it yourself"
        try:
            line = romanise(line, language)
        except ImportError:
            remedy = 'to have it romanised, run: pip install "sonax[cjk]"'
        if (native := NATIVE_SCRIPT.search(line)) and remedy not in warned:
            warned.add(remedy)
            log.warning(f"Chinese, Japanese or Korean script such as {native[0][:20]!r} becomes [UNK]; {remedy}")
    if line.startswith("[") and "]" in line:
        language = "en"
    return language, clean_lyrics(line, language)
