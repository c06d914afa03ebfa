"""Languages, however people name them: `en`, `eng`, `en_US`, `English`."""

import collections
import contextlib
import functools
from collections.abc import Collection, Iterable

import langcodes

_UMBRELLAS = {"nb": "no", "nn": "no"}  # which Unicode's tables leave out
_AGREEING = 0.85  # the share of a corpus that must be in one language
_SAMPLES, _SAMPLE_TEXTS = 50, 4


def code(language: str) -> str:
    """The standard code, without script or region. A name that is no language comes back as it is.

    >>> code("English"), code("deu"), code("zh_CN"), code("Elvish")
    ('en', 'de', 'zh', 'Elvish')
    """
    return next((tag for tag in reversed(_tags(language)) if "-" not in tag), language)


def match(language: str, known: Collection[str]) -> str | None:
    """The one of `known` that means `language`, or else covers it, or else is its only variety.

    >>> match("nb-NO", ["nn", "no"]), match("Chinese", ["de", "zh-CN"]), match("zh", ["zh-CN", "zh-TW"])
    ('no', 'zh-CN', None)
    """
    return language if language in known else _match(language, tuple(known))


def prevailing(names: Iterable[str]) -> str:
    """The language that nearly all of these names mean, under the commonest of its names, or else "und".

    >>> prevailing(["de-CH", "de-CH", "German"]), prevailing(["de", "fr"])
    ('de-CH', 'und')
    """
    counts = collections.Counter(names)
    for name, _ in counts.most_common(1):
        if sum(count for other, count in counts.items() if code(other) == code(name)) >= _AGREEING * counts.total():
            return name
    return "und"


def detect(texts: Iterable[str]) -> str:
    """The language that nearly all of these texts are in, or else "und". A few at a time are judged together."""
    from py3langid import langid

    identifier, texts = langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE), sorted(texts)
    starts = range(0, max(len(texts) - _SAMPLE_TEXTS, 0) + 1, max(len(texts) // _SAMPLES, _SAMPLE_TEXTS))
    return prevailing(identifier.classify(" ".join(texts[start : start + _SAMPLE_TEXTS]))[0] for start in starts)


@functools.lru_cache(1024)
def _match(language: str, known: tuple[str, ...]) -> str | None:
    tags = _tags(language)
    for tag in (*tags, _UMBRELLAS.get(code(language))):
        if same := [name for name in known if _tags(name)[0] == tag]:
            return same[0]
    varieties = [name for name in known if tags[0] in _tags(name)]
    return varieties[0] if len(varieties) == 1 else None


@functools.lru_cache(1024)
def _tags(language: str) -> list[str]:
    """Its standard tags, from the narrowest to the broadest."""
    with contextlib.suppress(LookupError, ValueError):
        tag = language if langcodes.tag_is_valid(language) else langcodes.find(language).to_tag()
        return [each for each in langcodes.get(tag).broader_tags() if not each.startswith("und")] or [language]
    return [language]
