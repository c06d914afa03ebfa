import itertools

from hypothesis import given
from hypothesis import strategies as st

from sonax.text.subtitles import Segment, cues, srt, vtt

SEGMENTS = [Segment(-0.1, 59.9996, " a\r\n\r\nb "), Segment(60, 61, " "), Segment(3725.5, 3725.5, "<i> & -->")]


def test_srt():
    assert srt(SEGMENTS) == (
        "1\n00:00:00,000 --> 00:01:00,000\na\nb\n\n2\n01:02:05,500 --> 01:02:05,501\n<\u2060i> & --\u2060>\n\n"
    )


def test_vtt():
    assert vtt(SEGMENTS) == (
        "WEBVTT\n\n00:00:00.000 --> 00:01:00.000\na\nb\n\n01:02:05.500 --> 01:02:05.501\n&lt;i&gt; &amp; --&gt;\n\n"
    )


def spoken(words, each=0.3):
    return [Segment(n * each, (n + 1) * each, word) for n, word in enumerate(words)]


@given(
    st.lists(st.tuples(st.text("ab,.世", min_size=1, max_size=60), st.floats(0.02, 3), st.floats(0, 2)), max_size=30)
)
def test_cues_hold_every_character_in_two_short_lines_and_never_overlap(items):
    edges = list(itertools.accumulate(seconds for _, length, pause in items for seconds in (pause, length)))
    words = list(map(Segment, edges[::2], edges[1::2], (text for text, _, _ in items)))
    found = list(cues(words))
    assert "".join("".join(cue.text for cue in found).split()) == "".join(word.text for word in words)
    assert all(len(lines := cue.text.split("\n")) <= 2 and max(map(len, lines)) <= 42 for cue in found)
    assert all(0 < cue.end - cue.start < 7.001 for cue in found)
    assert all(first.end <= second.start for first, second in itertools.pairwise(found))
    assert [cue.start for cue in found[:1]] == [word.start for word in words[:1]]


def test_cues_break_at_sentences_and_phrases_but_not_after_a_title_or_an_article():
    text = "Mr. Crow came. He sat down at the long kitchen table with the others, and nobody said a word about the pig."
    assert [cue.text for cue in cues(spoken(text.split()))] == [
        "Mr. Crow came.",
        "He sat down at the long kitchen table\nwith the others,",
        "and nobody said a word about the pig.",
    ]


def test_a_script_without_spaces_gets_none():
    assert [cue.text for cue in cues(spoken(["你好，", "世", "界。"]))] == ["你好，世界。"]
