import pytest

from sonax.segmenting.script import Break, Script
from sonax.text.cues import read_cues
from sonax.text.letters import LetterTokenizer
from sonax.text.subtitles import Segment

LETTERS = LetterTokenizer(["<pad>", " ", *"'ABCDEFGHIJKLMNOPQRSTUVWXYZ"], "und")


def spoken(script):
    symbols = [*LETTERS.symbols, "?"]
    spans = zip(script.starts_W, script.starts_W[1:], strict=False)
    return ["".join(symbols[index] for index in script.ids_L[first:stop]).lower() for first, stop in spans]


def test_words_keep_their_spelling_and_marks():
    script = Script("“Mr. Müller paid $5,” she said—and\nleft .\n\n* * *\n\n( Don't ! )", LETTERS, "en")
    assert script.words == ["“Mr. ", "Müller ", "paid ", "$5,” ", "she ", "said—", "and ", "left . ", "( Don't ! "]
    assert spoken(script) == ["mister", "muller", "paid", "fivedollars", "she", "said", "and", "left", "dont"]
    assert script.breaks_W[[2, 3, 5, 7]].tolist() == [Break.NONE, Break.CLAUSE, Break.CLAUSE, Break.SENTENCE]


def test_other_scripts_are_spelled_in_latin_letters_and_unread_digits_match_anything():
    script = Script("Да 7. 你好。再见", LETTERS, "und")
    assert spoken(script) == ["da", "??", "ni", "hao", "zai", "jian"]
    assert script.text(2, 6) == "你好。再见"


def test_cues_give_hints_and_places_to_cut():
    script = Script([Segment(1, 2, "one two"), Segment(5, 6, "three")], LETTERS, "en")
    assert script.hints_W.tolist() == [1, 1, 5]
    assert script.breaks_W.tolist() == [Break.NONE, Break.CLAUSE, Break.SENTENCE]


@pytest.mark.parametrize(
    "content",
    [
        "1\n00:00:01,000 --> 00:00:02,000\nIt was\n1984\n\n2\n00:00:02,000 --> 00:00:02,500\n\n"
        "3\n01:00:03,500 --> 01:00:04,000 X1:2\n{\\an8}- Yes.\n- [laughs] No.",
        "1\n00:00:01.0 --> 00:00:02.0\nIt was 1984\n2\n1:00:03.5 --> 1:00:04.0\n(sighs) Yes. No.\n",
        "WEBVTT\n\nSTYLE\n::cue {}\n\n00:01.000 --> 00:02.000 line:0\n<v Ann>It was&#32;1984\n\nNOTE unsaid\n\n"
        "last\n01:00:03.500 --> 01:00:04.000\n<c.red>Yes.</c> ♪ No.",
        "WEBVTT\n\n00:01.000 --> 00:02.000\n \nIt<00:01.500><c> was 1984</c>\n\n00:02.000 --> 00:02.010\nIt was 1984\n"
        " \n\n01:00:03.500 --> 01:00:04.000\n>> Yes. No.",
    ],
    ids=["srt", "careless", "vtt", "scrolling"],
)
def test_subtitles_give_only_what_is_said(content):
    assert read_cues(content.split("\n")) == [Segment(1, 2, "It was 1984"), Segment(3603.5, 3604, "Yes. No.")]
