import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax.text.normalise import normalise

CASES = {
    "0, 13, 40 and 115": "zero, thirteen, forty and one hundred fifteen",
    "2,500,017": "two million five hundred thousand seventeen",
    "1,999": "one thousand nine hundred ninety nine",
    "3,000,000,000,000": "three trillion",
    "0.50, .5 and -8": "zero point five zero, zero point five and minus eight",
    "agent 007 on mp3": "agent zero zero seven on mp three",
    "In 1805, 1900 and 2005.": "In eighteen oh five, nineteen hundred and two thousand five.",
    "1914–1918": "nineteen fourteen to nineteen eighteen",
    "the 1990s and '80s": "the nineteen nineties and eighties",
    "$1, $0.99, £2.01, 5€": "one dollar, ninety nine cents, two pounds one penny, five euros",
    "$1.5 million or $20k": "one point five million dollars or twenty thousand dollars",
    "$1999.00": "one thousand nine hundred ninety nine dollars",
    "4.5% of R&D": "four point five percent of R and D",
    "1st, 12th, 20th, 103rd": "first, twelfth, twentieth, one hundred third",
    "3:05 p.m. or 7am or 12:00": "three oh five pee em or seven ay em or twelve o'clock",
    "Jan. 5 or 2020-03-04": "January fifth or March fourth, twenty twenty",
    "1½ cups, 3/4 full": "one and one half cups, three quarters full",
    "5 km, 1 ft, 20°C": "five kilometers, one foot, twenty degrees Celsius",
    "Call 555-0134": "Call five five five, zero one three four",
    "Mrs. Lee, Jr. of St. Paul": "missus Lee, junior of saint Paul",
    "on Main St. today": "on Main Street today",
    "pens, etc. and ink, etc.": "pens, et cetera and ink, et cetera.",
    "No. 5 said no. Then left.": "number five said no. Then left.",
    "J. Doe of the U.S. has a GPU": "jay Doe of the you ess has a gee pee you",
    "THE XQZ RAN": "THE XQZ RAN",
    "“Café”—it’s well‑known…": '"Cafe", it\'s well known...',
}


@pytest.mark.parametrize(("text", "spoken"), CASES.items())
def test_english(text, spoken):
    assert normalise(text) == spoken


def test_other_languages_keep_accents_digits_and_abbreviations():
    assert normalise("„Dr.  Mu\u0308ller“\n hat 3 €", "de") == '"Dr. Müller" hat 3 €'


@given(st.lists(st.sampled_from([*"0123456789.,:/-$€% '", "00", "st", "am", "km", "May ", "s"]), max_size=15))
def test_no_digit_survives(parts):
    assert not any(character.isdigit() for character in normalise("".join(parts)))


@pytest.mark.parametrize("unit", ["7", "1,", "1.", "A", "a.", "-", "$", '."'])
def test_long_runs_take_under_three_seconds(unit):
    start = time.process_time()
    normalise(unit * 30_000)
    assert time.process_time() - start < 3
