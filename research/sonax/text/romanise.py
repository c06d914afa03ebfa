"""Chinese, Japanese and Korean in Latin letters, through the packages of the `cjk` extra."""

import functools
from typing import Any

import regex

from sonax.text.rules import spaced

NATIVE_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ーｰﾞﾟ]+")


def romanise(text: str, language: str) -> str:
    """Gives tone-numbered pinyin for "zh", Hepburn for "ja" and the Revised Romanization for "ko".

    Other languages and scripts pass unchanged. Raises `ImportError` if a package that is needed is missing.
    """
    if language not in ("zh", "ja", "ko"):
        return text
    return NATIVE_SCRIPT.sub(lambda run: spaced(run, _latin(run[0], language)), text)


def _latin(native: str, language: str) -> str:
    if language == "zh":
        import pypinyin

        return " ".join(pypinyin.lazy_pinyin(native, style=pypinyin.Style.TONE3, neutral_tone_with_five=True))
    if language == "ko":
        import koroman

        return koroman.romanize(native)
    return _japanese_analyser().romaji(native, capitalize=False)


@functools.cache
def _japanese_analyser() -> Any:
    import cutlet
    import unidic_lite

    dictionary = f'-d "{unidic_lite.DICDIR}"'
    return cutlet.Cutlet(use_foreign_spelling=False, ensure_ascii=False, mecab_args=dictionary)
