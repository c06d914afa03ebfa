"""Languages, however people name them: `en`, `eng`, `en_US`, `English`."""

import contextlib
import functools
from collections.abc import Collection

import langcodes

_UMBRELLAS = {"nb": "no", "nn": "no"}  # which Unicode's tables leave out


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
