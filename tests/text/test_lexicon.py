import pytest

from sonax.text.letter_to_sound import guess
from sonax.text.lexicon import lookup, pronounce


def test_lookup_gives_the_first_entry_without_its_comment():
    assert lookup("a") == ("AH0",)
    assert lookup("aalborg") == ("AO1", "L", "B", "AO0", "R", "G")
    assert lookup("ж") == pronounce("ж") == lookup("blorf") == ()


@pytest.mark.parametrize(
    ("word", "sounds"),
    [("blorf", "B L AO1 R F"), ("snape", "S N EY1 P"), ("phlimmation", "F L IH0 M EY1 SH AH0 N")],
)
def test_an_unknown_word_follows_the_rules_of_spelling(word, sounds):
    assert " ".join(guess(word)) == sounds


@pytest.mark.parametrize(
    ("word", "sounds"),
    [
        ("yak's", "Y AE1 K S"),
        ("quiche's", "K IY1 SH IH0 Z"),
        ("yakked", "Y AE1 K T"),
        ("sofaed", "S OW1 F AH0 D"),
        ("carroted", "K AE1 R AH0 T IH0 D"),
        ("cheesing", "CH IY1 Z IH0 NG"),
        ("catting", "K AE1 T IH0 NG"),
        ("grumpily", "G R AH1 M P IY0 L IY0"),
        ("unsalt", "AH0 N S AO1 L T"),
        ("frogspoon", "F R AA1 G S P UW2 N"),
    ],
)
def test_derived_words(word, sounds):
    assert not lookup(word)
    assert " ".join(pronounce(word)) == sounds
