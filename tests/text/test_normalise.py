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
    "1½ cups, 3/4 full": "one and a half cups, three quarters full",
    "5 km, 1 ft, 20°C": "five kilometers, one foot, twenty degrees Celsius",
    "Call 555-0134": "Call five five five, zero one three four",
    "Mrs. Lee, Jr. of St. Paul": "missus Lee, junior of saint Paul",
    "on Main St. today": "on Main Street today",
    "pens, etc. and ink, etc.": "pens, et cetera and ink, et cetera.",
    "No. 5 said no. Then left.": "number five said no. Then left.",
    "J. Doe of the U.S. has a GPU": "jay Doe of the you ess has a gee pee you",
    "THE XQZ RAN": "THE XQZ RAN",
    "“Café”—it’s well‑known…": '"Cafe", it\'s well known...',
    "a $5 bill, $5-$10, £2m/year": "a five dollar bill, five to ten dollars, two million pounds per year",
    "¥500, 20 EUR, 50p": "five hundred yen, twenty euros, fifty pence",
    "25/12/2020 or 5 Sept. 1999": "December twenty fifth, twenty twenty or the fifth of September nineteen ninety nine",
    "Mon-Fri, 9-5pm, May 4-6": "Monday to Friday, nine to five pee em, May fourth to sixth",
    "The sun set. Sun Tzu sat.": "The sun set. Sun Tzu sat.",
    "on 3/15, by 3/4": "on March fifteenth, by three quarters",
    "1:02:03, 2h 15m, 16:9": "one hour two minutes three seconds, two hours fifteen minutes, sixteen to nine",
    "1/2 tsp, 9.8 m/s², 5 sq ft": "half a teaspoon, nine point eight meters per second squared, five square feet",
    "a 10-km race, 5 in a row, 5'1\"": "a ten kilometer race, five in a row, five feet one inch",
    "1500 people in 1500": "one thousand five hundred people in fifteen hundred",
    "2 x 3 = 6, 2 x 4, 2^10": "two times three equals six, two by four, two to the power of ten",
    "+44 20 7946 0958": "plus four four, two zero, seven nine four six, zero nine five eight",
    "Dial 911, ext. 204": "Dial nine one one, extension two zero four",
    "221B Oak Dr., Austin, TX": "two twenty one bee Oak drive, Austin, Texas",
    "Visit St. Paul, Dr. Oak, MD": "Visit saint Paul, doctor Oak, MD",
    "Henry VIII, World War I, MCMXCIV": "Henry the eighth, World War one, nineteen ninety four",
    "I told Charles I was in DC": "I told Charles I was in DC",
    "See bbc.co.uk/news.": "See bee bee see dot co dot you kay slash news.",
    "1/2 an hour, expires 09/27": "half an hour, expires September twenty seven",
    "v2.1 of notes.txt": "version two point one of notes dot tee ex tee",
    "He left the U.S. He is back.": "He left the you ess. He is back.",
}
OTHERS = [
    ("und", "„Dr.  Mu\u0308ller“\n hat 3 €", '"Dr. Müller" hat 3 €'),
    (
        "de",
        "Am 3. Oktober 1990 kam z. B. Dr. Ott.",
        "Am dritten Oktober neunzehnhundertneunzig kam zum Beispiel Doktor Ott.",
    ),
    ("de", "der 1. Tag, in der 2. Liga, ein 3. Kind", "der erste Tag, in der zweiten Liga, ein drittes Kind"),
    ("de", "vom 3.-5. Mai, Bonn, 1.2.2003", "vom dritten bis fünften Mai, Bonn, erster Februar zweitausenddrei"),
    ("German", "1.500,20 €, 1 Mio. $", "eintausendfünfhundert Euro zwanzig, eine Million Dollar"),
    ("de-AT", "1 Uhr, 14:30 Uhr, 2:1", "ein Uhr, vierzehn Uhr dreißig, zwei zu eins"),
    ("de", "1 h, -2,5 °C, 2½ Jahre", "eine Stunde, minus zwei Komma fünf Grad Celsius, zweieinhalb Jahre"),
    ("de", "Unter Karl V. kam Paul II. um.", "Unter Karl dem Fünften kam Paul der Zweite um."),
    ("de", "Er wurde 30. Dann 3-mal usw.", "Er wurde dreißig. Dann dreimal und so weiter."),
    (
        "fr",
        "M. Roy, le 1er mai, 1 200 km, 3,5 %",
        "monsieur Roy, le premier mai, mille deux cents kilomètres, trois virgule cinq pour cent",
    ),
    ("es", "21 años, 1 casa, el 3.º", "veintiún años, una casa, el tercero"),
    (
        "ru",
        "21 %, 5 км, в 1984 году",
        "двадцать один процент, пять километров, в тысяча девятьсот восемьдесят четвертом году",
    ),
    ("zh", "1984年有25%，共1,200个", "一九八四年有百分之二十五，共一千二百个"),
    ("hi", "१२ लोग", "बारह लोग"),
]


@pytest.mark.parametrize(("text", "spoken"), CASES.items())
def test_english(text, spoken):
    assert normalise(text) == spoken


@pytest.mark.parametrize(("language", "text", "spoken"), OTHERS)
def test_other_languages(language, text, spoken):
    assert normalise(text, language) == spoken


@pytest.mark.parametrize("language", ["en", "de", "fr", "ru"])
@given(st.lists(st.sampled_from([*"0123456789.,:/-$€% 'x²(", "00", "st", "am", "km", "May ", "s"]), max_size=15))
def test_no_digit_survives(language, parts):
    assert not any(character.isdecimal() for character in normalise("".join(parts), language))


@pytest.mark.parametrize("unit", ["7", "1,", "1.", "A", "a.", "-", "$", '."'])
def test_long_runs_take_under_three_seconds(unit):
    start = time.process_time()
    normalise(unit * 30_000)
    assert time.process_time() - start < 3
