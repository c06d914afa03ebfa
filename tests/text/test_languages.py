import pytest

from sonax import config
from sonax.text import TextConfig, build_tokenizer, languages

WHISPERS = ["en", "zh", "de", "no", "nn", "jw", "tl", "he", "yue", "th", "pt"]


@pytest.mark.parametrize(
    ("given", "right"),
    [
        *[("English", "en"), ("EN", "en"), ("en_US", "en"), ("eng", "en"), ("Deutsch", "de"), ("thai", "th")],
        *[("nb-NO", "no"), ("Norwegian", "no"), ("nn-NO", "nn"), ("jv", "jw"), ("fil", "tl"), ("iw", "he")],
        *[("Mandarin", "zh"), ("cmn_hans_cn", "zh"), ("Cantonese", "yue"), ("Brazilian Portuguese", "pt")],
        *[("French", None), ("xx", None), ("", None), ("und", None), ("e n!", None)],
    ],
)
def test_a_language_under_any_of_its_names(given, right):
    assert languages.match(given, WHISPERS) == right


def test_one_variety_does_not_stand_in_for_another():
    assert languages.match("zh-TW", ["zh-CN"]) is None
    assert languages.match("de", ["German", "French"]) == "German"


@pytest.mark.parametrize("language", ["English", "en-GB"])
def test_a_recipe_may_name_english_in_any_way(language):
    tokenizer = build_tokenizer(TextConfig(language=language), ["two"])
    assert tokenizer.decode(tokenizer.encode("2")) == "two"


def test_norwegian_is_not_false():
    parsed = config.parse(TextConfig, config.parse_overrides(["language=no", "byte_fallback=no"]))
    assert (parsed.language, parsed.byte_fallback) == ("no", False)


def test_letters_that_english_replaces_are_unknown():
    tokenizer = build_tokenizer(TextConfig(language="en"), ["Müller’s Straße"])
    spelling = tokenizer.spell("Mu\u0308ller’s STRASSE Straße Ü")
    assert (tokenizer.decode(spelling.ids), spelling.unknown) == ("muller's strasse strasse u", ["ü", "ß"])
