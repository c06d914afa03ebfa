import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax.text import TextConfig, build_tokenizer, load_tokenizer

GERMAN = ["Die Kinder spielen heute draußen im Garten", "Wir haben 2 große Äpfel in der Küche"]
PHONEMES = build_tokenizer(TextConfig(kind="phonemes"), ["Hello, two cats.", "A big dog"])


def symbols(tokenizer, text, **options):
    return [tokenizer.symbols[index] for index in tokenizer.spell(text, **options).ids]


def test_the_table_holds_only_what_was_seen():
    tokenizer = build_tokenizer(TextConfig(), ["A cab, 1"])
    assert tokenizer.symbols == ["<boundary>", " ", ",", "a", "b", "c", "e", "n", "o"]
    assert tokenizer.silent == [True] * 3 + [False] * 6


def test_words_have_their_spans():
    assert symbols(PHONEMES, "Hello, 2!") == [
        "<boundary>",
        "HH",
        "AH0",
        "L",
        "OW1",
        ",",
        " ",
        "T",
        "UW1",
        ".",
        "<boundary>",
    ]
    assert PHONEMES.spell("Hello, 2!")[1:] == ([("hello", 1, 5), ("two", 7, 9)], ["!"])


def test_a_missing_stress_falls_to_another_and_a_missing_sound_to_letters():
    assert symbols(PHONEMES, "cut")[1:-1] == ["K", "AH0", "T"]
    assert symbols(PHONEMES, "she")[1:-1] == ["s", "h", "e"]


def test_words_are_spelled_in_letters_at_the_rate_asked():
    spelled = symbols(PHONEMES, "dog " * 1000, rng=np.random.default_rng(0), letters=0.2)
    assert 160 < spelled.count("d") < 240
    assert spelled.count("d") + spelled.count("D") == 1000


def test_unseen_characters_fall_back_or_are_left_out():
    tokenizer = build_tokenizer(TextConfig(language="fr"), ["fie é"])
    spelling = tokenizer.spell("ﬁè ☃ E\u0301☃e")
    assert (tokenizer.decode(spelling.ids), spelling.unknown) == ("fie é e", ["ﬁ", "è", "☃"])


def test_a_foreign_corpus_is_read_in_its_own_language(tmp_path):
    build_tokenizer(TextConfig(kind="phonemes"), GERMAN).save(tmp_path)
    tokenizer = load_tokenizer(tmp_path)
    assert (tokenizer.language, tokenizer.decode(tokenizer.encode("Die 3 Äpfel"))) == ("de", "die drei äpfel")


SPANISH = ["No me gusta la casa de mi madre", "Mañana vamos a comprar el pan en la tienda del barrio"]
FRENCH = ["Je ne sais pas si le chat est sur la table", "Nous allons demain chercher du pain au marché"]


@pytest.mark.parametrize(("texts", "language"), [(SPANISH, "es"), (FRENCH, "fr")])
def test_short_words_that_cmudict_holds_do_not_make_a_corpus_english(texts, language):
    assert build_tokenizer(TextConfig(), texts).language == language


def test_a_corpus_of_several_languages_keeps_its_digits(caplog):
    tokenizer = build_tokenizer(TextConfig(), [f"{text} {n}" for text in GERMAN + FRENCH for n in range(4)])
    assert (tokenizer.language, tokenizer.decode(tokenizer.encode("2"))) == ("und", "2")
    assert "text.language" in caplog.text


def test_a_romanised_corpus_keeps_its_tone_numbers():
    tokenizer = build_tokenizer(TextConfig(language="zh"), ["ni3 hao3"])
    assert tokenizer.decode(tokenizer.encode("hao3")) == "hao3"


def test_inline_phonemes_are_one_word():
    ids, words, _ = PHONEMES.spell("A {HH AH0 L OW1}, {cat|D AO1 G}")
    assert (PHONEMES.decode(ids), words[-1].text) == ("{AH0} {HH AH0 L OW1}, {D AO1 G}", "cat")


def test_extending_keeps_ids():
    extended = PHONEMES.extended(build_tokenizer(TextConfig(kind="phonemes"), ["she?"]))
    assert extended.symbols == [*PHONEMES.symbols, "?", "IY1", "SH"]
    assert symbols(extended, "she")[1:-1] == ["SH", "IY1"]


@given(st.text("abcdog 2,.'-é☃"))
def test_every_sounded_token_lies_in_one_word(text):
    ids, words, _ = PHONEMES.spell(text)
    covered = [position for word in words for position in range(word.start, word.stop)]
    assert covered == [position for position, index in enumerate(ids) if not PHONEMES.silent[index]]
    assert all(a.stop < b.start for a, b in zip(words, words[1:], strict=False))
    assert ids[0] == ids[-1] == 0
