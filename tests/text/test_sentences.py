import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonax.text.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. J. R. Smith of the U.S. Navy paid 2.50 for No. 5.", "He said no.", "So did I.", "Why?"],
        ['"Stop!" he said... and left.', '"Go."', "Bring pens, etc. and ink."],
        ["He left the U.S.", "He lives on Elm St.", "It opens at 9 a.m. Monday and shuts at 5 p.m.", "Bob knows."],
        ["I said no.", "5 people left on Jan. 5 with 2 lbs. of tea, etc.", "Ann stayed in room no. 5."],
        ["1. Mix it.", "2. Bake it."],
        ["it rained.", "we left!", "why?"],
        ["你好。", "「再见！」", "好吗？"],
    ],
)
def test_sentence_ends(sentences):
    assert [piece.text for piece in split_sentences(" ".join(sentences), 200)] == sentences


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("de", ["Am 3. Oktober kam z. B. Dr. Ott zum 2. Mal.", "Er wurde 30.", "Dann rief er: „Nein.“", "Gut."]),
        ("de", ["Ludwig XIV. von Frankreich aß Obst usw.", "Das war 1700.", "Paris liegt ca. 5 km weit."]),
        ("fr", ["M. Roy dit : « Oui. »", "Voir p. ex. Paris."]),
        ("es", ["La Sra. Ruiz tiene 3.", "¿Sí?"]),
        ("fi", ["se oli 3. kerta.", "hyvä."]),
        ("el", ["Τι;", "Ναι."]),
    ],
)
def test_sentence_ends_follow_the_language(language, sentences):
    assert [piece.text for piece in split_sentences(" ".join(sentences), 200, language)] == sentences


def test_pauses():
    assert split_sentences("Title\r\n \r\nOne\nline. Red, green and blue。末", 16) == [
        ("Title", "paragraph"),
        ("One line.", "sentence"),
        ("Red, green", "clause"),
        ("and blue。", "sentence"),
        ("末", "paragraph"),
    ]
    assert split_sentences(" \n\n ", 10) == []


def test_long_sentences_split_evenly_and_at_clauses_first():
    assert [len(piece.text) for piece in split_sentences("word " * 22, 100)] == [54, 54]
    first, _ = split_sentences("word " * 7 + "end, " + "word " * 14, 100)
    assert first.text.endswith("end,")


@given(st.text('aB1 \n.!?,"。，—-\u0301', max_size=120), st.integers(1, 30))
def test_nothing_is_lost_and_every_piece_fits(text, limit):
    pieces = [piece.text for piece in split_sentences(text, limit)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= limit and piece == piece.strip() for piece in pieces)


@pytest.mark.parametrize("unit", ["a", ".", "Mr. ", "\n ", ". ", '."'])
def test_200_kb_takes_under_three_seconds(unit):
    start = time.process_time()
    split_sentences(unit * (200_000 // len(unit)), 200)
    assert time.process_time() - start < 3
